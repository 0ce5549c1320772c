import { readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { vi } from "vitest"
import type { Rule } from "../../src/opencode/driver.ts"
import { requestsFor } from "../../src/opencode/permissions/permit.ts"
import { parseOptions } from "../../src/options.ts"
import { toReport } from "../../src/report/report.ts"
import { startRun } from "../../src/runs/launch.ts"
import { runShell } from "../../src/runs/shell.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"
import type { SimulateOptions } from "../../src/types.ts"
import { NO_CONFIG, type Repo } from "../git/repo.ts"

const pathOf = (name: string) => resolve(`workflows/${name}.js`)

export const simulated = (name: string, given: SimulateOptions) =>
  simulate(readFileSync(pathOf(name), "utf8"), { path: pathOf(name), ...given })

/** For `simulated`: commands really run in this folder. */
export const shellIn = (cwd: string) => (command: string) =>
  runShell(command, { cwd, env: NO_CONFIG }, new AbortController().signal)

/** Only the workers are made up. With `isPlanning`, anything that the user would be asked about is refused. */
export async function onRealMachine(
  repo: Repo,
  source: string,
  given: SimulateOptions & { isPlanning?: boolean } = {},
) {
  vi.stubEnv("XDG_DATA_HOME", join(repo.base, "data"))
  const rules: Rule[] = [{ permission: "*", pattern: "*", action: "allow" }]
  if (given.isPlanning) rules.push({ permission: "edit", pattern: "*", action: "deny" })
  const host = simulatedHost(given)
  host.permit = async (command) => {
    if (requestsFor(command, rules, repo.root, given.isPlanning).length > 0)
      throw new Error(`Asked: ${command.command}`)
  }
  const script = await parseScript(source, given.path && resolve(given.path))
  const run = await startRun(script, given.args, { host, directory: repo.root, options: parseOptions({}) })
  return toReport(await run.done)
}
