// The entry of the guest: the code that runs inside QuickJS before a script does. It may import nothing of Node's.
import { HARMLESS_FIELDS, HTML_METHODS } from "../../script/globals.ts"
import { conditionGlobals } from "./conditions.ts"
import { createCore, type Outside } from "./core.ts"
import { HOOKS } from "./hooks.ts"
import { createLineage } from "./lineage.ts"
import { parallelGlobals } from "./parallel.ts"
import { createRaces } from "./races.ts"
import { sortGlobals } from "./sort.ts"
import { stepGlobals } from "./steps.ts"
import { createTexts } from "./texts.ts"
import { timeGlobals } from "./time.ts"
import { valueGlobals } from "./values.ts"
import { webGlobals } from "./web.ts"

/** Defines a script's globals, and gives the function that takes the engine's inputs. */
export function install(send: Outside["send"], callHost: Outside["callHost"]): (input: string) => void {
  const lineage = createLineage()
  const races = createRaces(lineage)
  const texts = createTexts(HARMLESS_FIELDS, HTML_METHODS)
  const core = createCore({ send, callHost, load: (module) => import(module) }, lineage, races, texts)
  const all = [valueGlobals, sortGlobals, timeGlobals, webGlobals, stepGlobals, parallelGlobals, conditionGlobals]
  for (const globals of all) Object.assign(globalThis, globals(core, lineage, races))
  Object.defineProperties(globalThis, {
    [HOOKS.lineage]: { value: lineage },
    [HOOKS.races]: { value: races },
    [HOOKS.texts]: { value: texts },
  })
  return core.receive
}
