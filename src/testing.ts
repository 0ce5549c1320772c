import { resolve } from "node:path"
import { Run } from "./engine/run.ts"
import { parseOptions } from "./options.ts"
import { toReport } from "./report/report.ts"
import { prepareRun } from "./runs/prepare.ts"
import { simulation } from "./runs/simulate.ts"
import { parseScript } from "./script/load.ts"
import type { Report, SimulateOptions } from "./types.ts"

export async function simulate(source: string, given: SimulateOptions = {}): Promise<Report> {
  const script = await parseScript(source, given.path && resolve(given.path))
  const place = { directory: process.cwd(), options: parseOptions({ limits: given.limits }) }
  const run = new Run(simulation(await prepareRun(script, given.args, place), "simulated", given))
  return toReport(await run.done)
}
