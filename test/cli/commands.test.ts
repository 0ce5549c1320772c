import { spawnSync } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { afterAll, expect, test, vi } from "vitest"
import { parseOptions } from "../../src/options.ts"
import { startRun } from "../../src/runs/launch.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { RunStore } from "../../src/runs/store.ts"
import { loadScript } from "../../src/script/load.ts"
import { loadOneOff } from "../../src/script/one-off.ts"

const CLI = resolve("bin/opencode-workflow.js")
const directory = realpathSync(mkdtempSync(join(tmpdir(), "cli 项目-")))
const folder = join(directory, ".opencode/workflows")
/** With no `opencode` on PATH. */
const env = { HOME: join(directory, "home"), XDG_DATA_HOME: join(directory, "data"), PATH: "/usr/bin:/bin" }

mkdirSync(folder, { recursive: true })
vi.stubEnv("XDG_DATA_HOME", env.XDG_DATA_HOME)
afterAll(() => rmSync(directory, { recursive: true }))

function save(name: string, body: string): string {
  const path = join(folder, `${name}.js`)
  writeFileSync(path, `export const meta = { name: "${name}", description: "About ${name}" }\n${body}`)
  return path
}

const options = { cwd: directory, env, encoding: "utf8", maxBuffer: 1e8 } as const
const cli = (...args: string[]) => spawnSync(process.execPath, [CLI, ...args], options)
const json = (...args: string[]) => JSON.parse(cli(...args, "--json").stdout)

async function record(path: string): Promise<string> {
  const setting = { directory, host: simulatedHost({}), options: parseOptions({}) }
  const run = await startRun(await loadScript(path, directory), undefined, setting)
  await run.done
  return run.id
}

const good = save(
  "good",
  `await agent("look", { label: "one" })\nreturn await agent("tell " + args?.who, { label: "two" })`,
)
const bad = save("bad", `await paralel([])`)

test("list names the workflows", () => {
  expect(cli("list").stdout).toContain("- good: About good (project)\n")
  expect(json("list")).toContainEqual(expect.objectContaining({ name: "good", path: good }))
})

test("check passes a good script, and shows where a bad one is wrong", () => {
  expect(cli("check", "good")).toMatchObject({ status: 0, stdout: expect.stringContaining(`${good}: ok\nSteps: `) })
  const { status, stdout, stderr } = cli("check", "bad", "good", "--json")
  expect([status, stderr]).toEqual([2, expect.stringContaining(`${bad}:2:7`)])
  expect(JSON.parse(stdout)).toMatchObject({ ok: false, diagnostics: [{ position: { line: 2, column: 7 } }] })
})

test("plan gives a tree, JSON or a flowchart", () => {
  expect(cli("plan", "good").stdout).toMatch(/^good: About good\n├─ .*one/)
  expect(json("plan", "good").nodes[0]).toMatchObject({ type: "agent", label: "one", position: { line: 2 } })
  expect(cli("plan", "good", "--mermaid").stdout).toMatch(/^flowchart TD\n/)
})

test.each([
  [["run", "good"], "no `opencode` on PATH"],
  [["run", "bad"], "parallel"],
  [["run", "god"], 'Did you mean "good"?'],
  [["run", "good", "--args", "{who"], "not JSON"],
  [["run", "good", "--max-steps", "1.5"], "whole number"],
  [["run"], "missing required argument"],
  [["show", "--format", "sarif"], "cannot be used with"],
  [["show", "nonesuch"], "no run"],
])("%j exits with 2, and says why on stderr and as JSON", (args, why) => {
  const { status, stdout, stderr } = cli(...args, "--json")
  expect([status, stderr, JSON.parse(stdout).error]).toEqual([
    2,
    expect.stringContaining(why),
    expect.stringContaining(why),
  ])
})

test("a dry run shows the prompts and runs no command", () => {
  save("dry", `await sh("touch touched")\nreturn await agent("tell " + args.who, { label: "two" })`)
  const { status, stdout } = cli("run", "dry", "--dry-run", "--args", '{"who":"Li"}')
  expect([status, stdout]).toEqual([0, expect.stringContaining("2. two (agent)\n    tell Li\n")])
  expect(() => readFileSync(join(directory, "touched"))).toThrow("ENOENT")
})

test("args can follow the script, as words or JSON, but not beside --args", () => {
  save("echo", "return { got: args }")
  const got = (...words: string[]) => json("run", "echo", ...words, "--dry-run").result.got
  expect([got("lib/", "有 SQL 吗?"), got('{"a":1}')]).toEqual(["lib/ 有 SQL 吗?", { a: 1 }])
  expect(cli("run", "echo", "a", "--args", "1")).toMatchObject({ status: 2, stderr: expect.stringContaining("either") })
  rmSync(join(folder, "echo.js"))
})

test("a one-off script or contract comes from stdin", () => {
  const piped = (input: string) => spawnSync(process.execPath, [CLI, "run", "-", "--dry-run"], { ...options, input })
  expect(piped('\uFEFFreturn await contract({\r\n  mission: "a",\r\n  test_command: "b" })').stdout).toContain(
    "1. a (contract)",
  )
  expect(piped("mission: Call agent(x)\ntest_command: b").stdout).toContain("1. Call agent(x) (contract)")
  expect(piped('if (args) await agent("a", { shema: {} })')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("shema"),
  })
})

test("a one-off run is saved under the name given, and a step of it can be shown", async () => {
  const text = `export const meta = { name: 'draft' }\nreturn await agent("look", { label: "安全 check" })`
  const setting = { directory, host: simulatedHost({ agent: () => "none" }), options: parseOptions({}) }
  const run = await startRun(await loadOneOff({ text, extension: ".js" }, directory), undefined, setting)
  await run.done
  expect(json("show", "--step", "安全")).toMatchObject([{ prompt: "look", answer: "none", calls: [] }])
  for (const name of ["../up", "GOOD", "goal"]) expect(cli("save", name).status).toBe(2)
  expect(readFileSync(json("save", "kept").path, "utf8")).toBe(`${text.replace("'draft'", '"kept"')}\n`)
  rmSync(new RunStore(directory).folder(run.id), { recursive: true })
})

test("a big result reaches a slow pipe whole, and a pipe that closes early is no error", () => {
  save("big", `return "长".repeat(1e6)`)
  const piped = (reader: string) =>
    spawnSync(
      "bash",
      ["-o", "pipefail", "-c", `"$0" "$1" run big --dry-run --json | ${reader}`, process.execPath, CLI],
      options,
    )
  expect(JSON.parse(piped("(sleep 0.5; cat)").stdout).result).toHaveLength(1e6)
  expect(piped("head -c 1")).toMatchObject({ status: 0, stdout: "{", stderr: "" })
})

test("stored runs can be listed, shown, simulated for a resume and pruned", async () => {
  const [older, newer] = [await record(good), await record(good)]
  expect(json("runs")).toMatchObject([{ runId: newer, status: "completed" }, { runId: older }])
  expect(cli("show", older).stdout).toMatch(/✓ one[\s\S]*✓ two[\s\S]*Result:\n\(the answer of "two"\)\n$/)
  writeFileSync(join(directory, "old.html"), "", { mode: 0o644 })
  for (const page of ["页 面.html", "old.html"]) {
    expect(cli("show", "--html", page).status).toBe(0)
    expect(statSync(join(directory, page)).mode & 0o777).toBe(0o600)
  }
  expect(readFileSync(join(directory, "页 面.html"), "utf8")).toContain(newer)
  expect(json("resume", "--dry-run", "--from", "two").steps).toMatchObject([{ reused: true }, { reused: false }])
  expect(json("prune")).toEqual({ pruned: [] })
  expect(json("prune", "--keep", "1")).toEqual({ pruned: [older] })
})

test("show gives a stored run in each format, and adds to the job summary", async () => {
  await record(save("found", `return { findings: [{ file: "a.js", line: 2, title: "##[error]", detail: "::a::" }] }`))
  const markdown = cli("show", "--format", "markdown").stdout
  expect(markdown).toMatch(/^# found: completed\n[\s\S]*\n\\::a::\n$/)
  const sarif = cli("show", "--format", "sarif").stdout
  expect(JSON.parse(sarif).runs[0].results[0].message.text).toBe("##[error]\n\n::a::")
  expect(markdown + sarif).not.toContain("##[")
  const summary = join(directory, "summary.md")
  writeFileSync(summary, "Earlier")
  const github = (GITHUB_STEP_SUMMARY: string) =>
    spawnSync(process.execPath, [CLI, "show", "--format", "github"], {
      ...options,
      env: { ...env, GITHUB_STEP_SUMMARY, GITHUB_ACTIONS: "true" },
    })
  const stdout = expect.stringContaining("\n::warning file=a.js,line=2,")
  expect(github(summary)).toMatchObject({ status: 0, stdout, stderr: "" })
  expect(readFileSync(summary, "utf8")).toMatch(/^Earlier\n\n# found: completed\n/)
  expect(github(directory)).toMatchObject({ status: 1, stdout, stderr: expect.stringContaining("not be written") })
})

test("under GitHub Actions, a text result is no command in the log, and is unaltered in a file", async () => {
  await record(save("text", 'return "::error::forged"'))
  const { stdout } = spawnSync("bash", ["-c", '"$0" "$1" show; "$0" "$1" show > out.txt', process.execPath, CLI], {
    ...options,
    env: { ...env, GITHUB_ACTIONS: "true" },
  })
  expect(stdout).toMatch(/\nResult:\n\\::error::forged\n$/)
  expect(readFileSync(join(directory, "out.txt"), "utf8")).toMatch(/\nResult:\n::error::forged\n$/)
})
