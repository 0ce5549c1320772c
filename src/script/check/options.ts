import type { AnyNode } from "acorn"
import { closest } from "../../util/text.ts"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { literalOf, UNKNOWN } from "../parse/literal.ts"
import type { Reader } from "../parse/reader.ts"
import { schemaProblem } from "../schema/dialect.ts"
import { AGENT_OPTIONS } from "../step-options.ts"
import type { Reach } from "./reach.ts"

/** Unknown options and invalid schemas of `agent()` calls. */
export function* checkOptions(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  const named = new Set<string>()
  const schemas = new Map<AnyNode, AnyNode[]>()
  for (const call of reader.all("CallExpression")) {
    const options = call.arguments[1]
    if (!options || reader.globalCalledBy(call) !== "agent") continue
    const { values, sure } = reader.propertiesOf(options)
    for (const [name, value] of values) {
      const schema = name === "schema" && sure.has(name) ? reader.resolve(value) : undefined
      if (schema && !schemas.get(schema)?.push(call)) schemas.set(schema, [call])
      if (AGENT_OPTIONS.includes(name) || named.has(name)) continue
      named.add(name)
      const position = reader.positionOf(reader.parentOf(value) ?? value)
      yield warning(diagnose("unknown-option", position, name, closest(name, AGENT_OPTIONS), AGENT_OPTIONS))
    }
  }
  for (const [node, calls] of schemas) {
    const schema = literalOf(reader, node)
    const problem = schema && schema !== UNKNOWN ? schemaProblem(schema) : undefined
    if (!problem) continue
    const diagnostic = diagnose("bad-schema", reader.positionOf(node), problem)
    yield calls.some((call) => reach.isCertain(call)) ? diagnostic : warning(diagnostic)
  }
}
