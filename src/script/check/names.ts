import type { AnyNode, Identifier } from "acorn"
import { append } from "../../util/lists.ts"
import { closest } from "../../util/text.ts"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { GLOBALS, MACHINE_GLOBALS, STEP_GLOBALS } from "../globals.ts"
import { MAX_DIAGNOSTICS } from "../parse/limits.ts"
import type { Reader } from "../parse/reader.ts"
import type { Reach } from "./reach.ts"

/** Shorter names, such as `sh` and `ask`, are one slip away from too many words. */
const CALLED_GLOBALS = [...STEP_GLOBALS, "phase"].filter((name) => name.length > 3)
const MAX_NAME = 100

/** Names that nothing defines, each reported once. */
export function* checkNames(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  const uses = new Map<string, Identifier[]>()
  for (const use of reader.globals) {
    if (GLOBALS.has(use.name) || use.name === "arguments") continue
    append(uses, use.name, use)
  }
  const isTested = (use: AnyNode) => {
    const parent = reader.parentOf(use)
    return parent?.type === "UnaryExpression" && parent.operator === "typeof"
  }
  const isCalled = (use: AnyNode) => reader.globalCalledBy(reader.parentOf(use)) !== undefined
  const mayDefineGlobals = reader.globals.some(({ name }) => name === "globalThis" || name === "eval")

  for (const [name, all] of [...uses].slice(0, 2 * MAX_DIAGNOSTICS)) {
    const real = all.filter((use) => !isTested(use))
    const slip = closest(name.slice(0, MAX_NAME), CALLED_GLOBALS)
    const isGuarded = real.length < all.length || mayDefineGlobals
    const fatal = isGuarded
      ? undefined
      : real.find((use) => reach.isCertain(use) || (slip && isCalled(use) && !reach.isInTry(use)))
    const use = fatal ?? real[0]
    if (!use) continue
    const position = reader.positionOf(use)
    const diagnostic = MACHINE_GLOBALS.has(name)
      ? diagnose("no-access", position, name)
      : diagnose(
          "unknown-name",
          position,
          name,
          closest(name.slice(0, MAX_NAME), [...reader.namesVisibleAt(use), ...GLOBALS]),
        )
    yield fatal ? diagnostic : warning(diagnostic)
  }
}
