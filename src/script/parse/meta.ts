import type { AnyNode } from "acorn"
import * as z from "zod/mini"
import { Limits } from "../../options.ts"
import { closest } from "../../util/text.ts"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { stemOf } from "../find/files.ts"
import { isRecord, schemaProblem } from "../schema/dialect.ts"
import type { Meta, SourceFile } from "../script.ts"
import { literalOf, UNKNOWN } from "./literal.ts"
import type { Reader } from "./reader.ts"

const Phase = z.union(
  [
    z.pipe(
      z.string(),
      z.transform((title) => ({ title })),
    ),
    z.object({ title: z.string(), detail: z.catch(z.optional(z.string()), undefined) }),
  ],
  "expected a title, or { title, detail }",
)

/** Not so a description of each argument in prose, even if one of them is called `type` or `items`. */
function isSchema(value: Record<string, unknown>): boolean {
  const keys = Object.keys(value)
  const isWordy = keys.some((key) => typeof value[key] === "string" && !TEXT_KEY.test(key))
  return (
    value.type === "object" ||
    isRecord(value.properties) ||
    (!isWordy && !isRecord(value.type) && keys.some((key) => SCHEMA_KEY.test(key)))
  )
}
const SCHEMA_KEY = /^(type|properties|items|required|enum|const|default|(all|any|one)Of|\$ref)$/
const TEXT_KEY = /^(type|const|default|title|description|pattern|format|\$\w+)$/

const FIELDS = {
  name: z.string().check(z.trim(), z.minLength(1)),
  description: z.string(),
  whenToUse: z.string(),
  phases: z.array(Phase),
  args: z.record(z.string(), z.unknown()).check(z.refine(isSchema, "expected a JSON Schema")),
  limits: z.object(Limits.shape),
  cache: z.boolean(),
}

/** These are only shown, so a script runs even if they cannot be read. */
const COSMETIC = ["description", "whenToUse", "phases"]

export function metaNodeOf(reader: Reader, entry: SourceFile): AnyNode | undefined {
  if (!reader.exportsOf(entry.ast).has("meta")) return undefined
  return reader.topLevel(entry.ast, "meta")?.value ?? reader.exportsOf(entry.ast).get("meta")?.()
}

/** A field that is missing or wrong gets its default. */
export function readMeta(reader: Reader, entry: SourceFile): { meta: Meta; diagnostics: Diagnostic[] } {
  const meta: Meta = { name: stemOf(entry.path), description: "", phases: [] }
  const node = metaNodeOf(reader, entry)
  if (!node) return { meta, diagnostics: [] }
  if (reader.resolve(node).type !== "ObjectExpression") {
    return { meta, diagnostics: [diagnose("bad-meta", reader.positionOf(node), "meta", "is not a literal object")] }
  }
  const diagnostics: Diagnostic[] = []
  for (const [field, shape] of Object.entries(FIELDS)) {
    const given = reader.propertiesOf(node).values.get(field)
    const value = literalOf(reader, given)
    if (!given || value === undefined || value === null) continue
    const position = reader.positionOf(given)
    const parsed = shape.safeParse(value)
    const [issue] = parsed.error?.issues ?? []
    if (issue) {
      const problem = value === UNKNOWN ? "is not a literal" : `is wrong (${issue.message})`
      const diagnostic = diagnose("bad-meta", position, ["meta", field, ...issue.path].join("."), problem)
      // Claude Code ignores `args`, so its scripts may describe theirs there in prose.
      const isProse = field === "args" && value !== UNKNOWN
      diagnostics.push(COSMETIC.includes(field) || isProse ? warning(diagnostic) : diagnostic)
      continue
    }
    const problem = field === "args" ? schemaProblem(value) : undefined
    if (!problem) Object.assign(meta, { [field]: parsed.data })
    else diagnostics.push(diagnose("bad-schema", position, problem))
  }
  return { meta, diagnostics: [...diagnostics, ...unknownLimits(reader, node)] }
}

function unknownLimits(reader: Reader, metaNode: AnyNode): Diagnostic[] {
  const limits = reader.propertiesOf(metaNode).values.get("limits")
  const known = Object.keys(Limits.shape)
  return [...(limits ? reader.propertiesOf(limits).values : [])].flatMap(([name, value]) => {
    if (known.includes(name)) return []
    const problem = `is ignored: the limits are ${known.join(", ")}`
    const diagnostic = diagnose("bad-meta", reader.positionOf(value), `meta.limits.${name}`, problem)
    // A misspelt limit would let a run spend what its author meant to forbid.
    return closest(name, known) ? diagnostic : warning(diagnostic)
  })
}
