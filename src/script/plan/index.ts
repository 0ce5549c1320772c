import type { Reader } from "../parse/reader.ts"
import type { SourceFile } from "../script.ts"
import { planCall } from "./calls.ts"
import { controlFlow } from "./control-flow.ts"
import { heldForJoins } from "./lanes.ts"
import type { Plan } from "./plan.ts"
import { Planner } from "./planner.ts"
import { summarize } from "./summary.ts"

export function buildPlan(reader: Reader, entry: SourceFile): Plan {
  const planner = new Planner(reader, { held: heldForJoins(reader), planCall, controlFlow })
  const nodes = [...reader.files.filter((file) => file !== entry), entry].flatMap(({ ast }) => planner.plan(ast))
  return summarize([...nodes, ...planner.leftovers()])
}
