import { readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { vi } from "vitest"
import type { Rule } from "../../src/opencode/driver.ts"
import { infoOf } from "../../src/opencode/files/info.ts"
import { requestsFor } from "../../src/opencode/permissions/permit.ts"
import { parseOptions } from "../../src/options.ts"
import { toReport } from "../../src/report/report.ts"
import { startRun } from "../../src/runs/launch.ts"
import { runShell } from "../../src/runs/shell.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"
import type { SimulateOptions } from "../../src/types.ts"
import { DEFAULT_RULES } from "../cache/harness.ts"
import { NO_CONFIG, type Repo } from "../git/repo.ts"

const pathOf = (name: string) => resolve(`workflows/${name}.js`)

export const simulated = (name: string, given: SimulateOptions) =>
  simulate(readFileSync(pathOf(name), "utf8"), { path: pathOf(name), ...given })

type Workers = NonNullable<SimulateOptions["agent"]>

/** For `simulated`: the project has these checks, and `rest` plays every other worker. */
export const withChecks =
  (checks: { tests: string[]; others?: string[]; setup?: string }, rest: Workers): Workers =>
  (prompt, options, ...more) =>
    ["find the checks", "look further"].includes(options.label ?? "") ? checks : rest(prompt, options, ...more)

/** For `simulated`: commands really run in this folder. */
export const shellIn = (cwd: string) => (command: string) =>
  runShell(command, { cwd, env: NO_CONFIG }, new AbortController().signal)

/** For `simulated`: the real files of this folder, under OpenCode's default rules and these denials. */
export const filesIn =
  (home: string, denied: string[] = []) =>
  (path: string) => {
    const read = (action: Rule["action"]) => (pattern: string) => ({ permission: "read", pattern, action })
    const rules = [...DEFAULT_RULES, read("ask")("*.env.*"), ...denied.map(read("deny"))]
    return infoOf(path, { version: 1, home, rules })
  }

/** Only the workers are made up. With `isPlanning`, anything that the user would be asked about is refused. */
export async function onRealMachine(
  repo: Repo,
  source: string,
  given: SimulateOptions & { isPlanning?: boolean } = {},
) {
  vi.stubEnv("XDG_DATA_HOME", join(repo.base, "data"))
  const rules: Rule[] = [{ permission: "*", pattern: "*", action: "allow" }]
  if (given.isPlanning) rules.push({ permission: "edit", pattern: "*", action: "deny" })
  const host = simulatedHost({ fileInfo: filesIn(repo.root), ...given })
  host.permit = async (command) => {
    if (requestsFor(command, rules, repo.root, given.isPlanning).length > 0)
      throw new Error(`Asked: ${command.command}`)
  }
  const script = await parseScript(source, given.path && resolve(given.path))
  const run = await startRun(script, given.args, { host, directory: repo.root, options: parseOptions({}) })
  return toReport(await run.done)
}

/**
 * A test runner, `suite [--only NAME] [--skip NAME]`, that numbers its failures as Mocha does. A test that panics ends it,
 * as in Go. Git lists no files, and any other program is missing.
 */
export function fakeSuite(tests: Record<string, boolean | "panics">) {
  const ran: string[] = []
  function exitOf(command: string) {
    const [program, option, named] = command.split(" ")
    if (program !== "suite") return { exitCode: 127, stderr: `${program}: command not found` }
    const failures: string[] = []
    for (const [name, outcome] of Object.entries(tests)) {
      if (outcome === true || (option && (option === "--only") !== (name === named))) continue
      failures.push(`${failures.length + 1}) ${name}`)
      if (outcome === "panics") break
    }
    return { exitCode: failures.length > 0 ? 1 : 0, stdout: failures.join("\n") }
  }
  return {
    ran,
    sh(command: string) {
      if (/^(git|test) /.test(command)) return { exitCode: 1 }
      ran.push(command)
      return exitOf(command)
    },
    /** A contract whose `work` changes how tests end. */
    contract(spec: unknown, work: typeof tests) {
      Object.assign(tests, work)
      const passed = parseContract(spec).test_command.every((command) => exitOf(command).exitCode === 0)
      return { passed, status: passed ? "passed" : "stuck" }
    },
  }
}
