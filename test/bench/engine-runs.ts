import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { parseOptions } from "../../src/options.ts"
import { resumeRun, startRun } from "../../src/runs/launch.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"
import { timed } from "./measure.ts"

/** For each way of running `steps` instant steps: its seconds, and how far the peak of memory has risen by its end. */
export async function measureEngine(steps: number) {
  const directory = mkdtempSync(join(tmpdir(), "bench-"))
  process.env.XDG_DATA_HOME = join(directory, "data")
  const agent = (prompt: string) => prompt.padEnd(2000, ".")
  const limits = { steps }
  const setting = { directory, options: parseOptions({ limits }), host: simulatedHost({ agent }) }
  const fanOut = `await mapParallel([...Array(${steps}).keys()], (n) => agent('step ' + n))`
  const script = await parseScript(fanOut)
  const ways = {
    "`simulate`, fan-out": () => simulate(fanOut, { agent, limits }),
    "`simulate`, chain": () =>
      simulate(`for (let n = 0; n < ${steps}; n++) await agent('step ' + n)`, { agent, limits }),
    "fan-out with a journal on disk": async () => (await startRun(script, undefined, setting)).done,
    "its resume": async () => (await resumeRun({}, setting)).done,
  }
  await simulate("await agent('warm')")
  const before = process.resourceUsage().maxRSS
  const figures: Record<string, { time: number; megabytes: number }> = {}
  for (const [name, run] of Object.entries(ways)) {
    const time = await timed(async () => {
      if ((await run()).status !== "completed") throw new Error(`${name} did not complete`)
    })
    figures[name] = { time, megabytes: (process.resourceUsage().maxRSS - before) / 1024 }
  }
  rmSync(directory, { recursive: true })
  return figures
}
