import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { AnswerStore } from "../../src/opencode/cache/store.ts"
import { parseCommand } from "../../src/opencode/chat/command-line.ts"
import type { Rule } from "../../src/opencode/driver.ts"
import { toolCall } from "../../src/opencode/wire/tool-call.ts"
import { toReport } from "../../src/report/report.ts"
import { reportText } from "../../src/report/text.ts"
import { changeFiles, LOOKS, picker, START } from "./changes.ts"
import { aMoment, cacheOf, DEFAULT_RULES, Folder, type Playing } from "./harness.ts"

const META = "export const meta = { cache: true }\n"
const ONE = "return agent('Task', { label: 'one', cache: true })"
const stepsFor = (labels: string[], options = "") =>
  `${META}return parallel(${JSON.stringify(labels)}.map((label) => () => agent('Task', { label, ${options} })))`

/** Its workers give a new answer each time. */
function counting(files: Record<string, string> = {}): Folder {
  const folder = new Folder(files)
  let answers = 0
  folder.worker = () => `Answer ${++answers}.`
  return folder
}

describe("a cached answer is never stale", () => {
  const seeds = Array.from({ length: Number(process.env.SEEDS ?? 6) }, (_, seed) => seed + 1)
  const steps = LOOKS.map(([how, what]) => ({ label: `${how} ${what}`, files: how === "attach" ? [what] : [] }))
  const source = `${META}return parallel(${JSON.stringify(steps)}.map((options) => () => agent('Task', options)))`

  it.each(seeds)("seed %i", async (seed) => {
    const pick = picker(seed)
    const folder = new Folder(START)
    const textOf = (name: string) =>
      existsSync(join(folder.root, name)) && readFileSync(join(folder.root, name), "utf8")
    folder.worker = ({ step, prompt, use }) => {
      const [how = "", what] = step.label.split(" ")
      const seen = how === "attach" ? prompt : use(how, how === "read" ? { filePath: what } : { pattern: what })
      return JSON.stringify([folder.model, folder.agentPrompt, textOf("AGENTS.md"), seen])
    }
    const denial = (pattern: string): Rule => ({ permission: "read", pattern, action: "deny" })
    const settings = [
      () => ({ model: pick(["one", "two"]) }),
      () => ({ agentPrompt: pick(["Be brief.", "Be thorough."]) }),
      () => ({ rules: [...DEFAULT_RULES, denial(pick(["src/a.js", "lib/*", "other"]))] }),
    ]
    const history: unknown[] = []
    let hits = 0
    await folder.run(source)
    for (let round = 0; round < 8; round++) {
      const setting = pick([true, false, false, false]) && pick(settings)()
      Object.assign(folder, setting)
      history.push(setting || changeFiles(folder.root, pick))
      const cached = await folder.run(source)
      const fresh = await folder.run(source.replace(META, ""))
      expect(cached.state.result, JSON.stringify(history)).toEqual(fresh.state.result)
      hits += cacheOf(cached).filter((cache) => cache === "hit").length
    }
    expect(hits).toBeGreaterThan(8)
  })
})

describe("cache", () => {
  it("runs only the steps whose files changed, and tells the user", async () => {
    const folder = counting({ a: "1", b: "1", c: "1" })
    const source = stepsFor(["a", "b", "c"], "files: [label]")
    const first = await folder.run(source)
    folder.write({ a: "1", b: "2" })
    const second = await folder.run(source)
    const [a, , c] = first.state.result as string[]
    expect([second.state.result, [...folder.prompts.keys()]]).toEqual([[a, "Answer 4.", c], ["b"]])
    expect(toReport(second.state).steps.map(({ cachedFrom }) => cachedFrom)).toEqual(["run-1", undefined, "run-1"])
    expect(reportText(second.state)).toContain("2 of 3 cached steps were reused from earlier runs")

    rmSync(folder.answers, { recursive: true })
    const resumed = await folder.run(source, { resume: { run: second } })
    expect([resumed.state.result, folder.prompts.size]).toEqual([second.state.result, 0])
  })

  it("reuses a step whose files its siblings have put in another order", async () => {
    const folder = counting({ "src/AGENTS.md": "Rule.", "src/a": "", "src/b": "", "src/shared": "" })
    const source = (labels: string[]) => stepsFor(labels, "files: ['src/' + label, 'src/shared', 'src/AGENTS.md']")
    expect(cacheOf(await folder.run(source(["a", "b"])))).toEqual(["kept", "kept"])
    expect(cacheOf(await folder.run(source(["b"])))).toEqual(["hit"])
  })

  it("keeps identical steps apart, and leaves alone a step that opts out", async () => {
    const folder = counting()
    const source = `${META}return [await agent('Vote'), await agent('Vote'), await agent('Time', { cache: false })]`
    await folder.run(source)
    expect((await folder.run(source)).state.result).toEqual(["Answer 1.", "Answer 2.", "Answer 4."])
  })

  it("gives way to --fresh and to a redo, and forgets the answer that they replace", async () => {
    const folder = counting()
    await folder.run(ONE)
    expect((await folder.run(ONE, { fresh: true })).state.result).toBe("Answer 2.")
    const run = await folder.run(ONE)
    expect(run.state.result).toBe("Answer 2.")
    const redone = await folder.run(ONE, { resume: { run, from: ["one"], hint: "Wrong." } })
    expect([redone.state.result, cacheOf(redone)]).toEqual(["Answer 3.", ["it was given feedback"]])
    expect((await folder.run(ONE)).state.result).toBe("Answer 4.")
    const known = { isWorkflow: () => true, wasRun: () => false }
    expect(parseCommand("audit src --fresh", undefined, known)).toMatchObject({ args: "src", fresh: true })
  })

  it("keeps no answer that a judge took without the mark", async () => {
    const folder = new Folder({})
    folder.worker = ({ step }) =>
      step.kind === "judge" ? '{"message":"first"}' : { kind: "answer", text: "It leaks." }
    await folder.run(ONE)
    const run = await folder.run(ONE)
    expect([run.state.result, cacheOf(run)]).toEqual(["It leaks.", ["its worker did not mark it as its answer"]])
  })

  it("keeps no step that was lost or that it cannot vouch for, and says why", async () => {
    const folder = new Folder({ "a.env": "", a: "" })
    const tools = ["bash", "edit", "webfetch", "task", "github_search", "skill"]
    const others: Record<string, (playing: Playing) => string> = {
      lost: () => "<cannot>No.</cannot>",
      asked: ({ use }) => `Saw ${use("read", { filePath: "a.env" })}`,
      outside: ({ use }) => `Saw ${use("grep", { pattern: "zzz", path: ".." })}`,
      replaced: ({ use }) => `Saw ${use("glob", { pattern: "a" })}`,
    }
    folder.settings = { replacedTools: ["glob"] }
    folder.worker = (playing) => others[playing.step.label]?.(playing) ?? `Did ${playing.use(playing.step.label, {})}`
    const source = stepsFor([...tools, ...Object.keys(others)])
    await folder.run(source)
    const run = await folder.run(source)
    expect(cacheOf(run)).toEqual([
      ...tools.map((tool) => expect.stringContaining(`it used ${tool}`)),
      undefined,
      expect.stringContaining("a.env, which its rules do not plainly allow"),
      "a grep of its needed a permission",
      "it used glob, which a plugin has replaced",
    ])
    expect(existsSync(folder.answers)).toBe(false)
    expect(reportText(run.state)).toMatch(/Not kept for later runs, as it used bash.*: bash/)
    expect(cacheOf(await folder.run(stepsFor(["lone"], "isolation: 'worktree'")))).toEqual(["it ran in a worktree"])
    folder.said = [{ kind: "call", call: toolCall({ id: "", tool: "bash", input: {}, status: "done", startedAt: 0 }) }]
    folder.worker = () => "An answer."
    expect(cacheOf(await folder.run(ONE))).toEqual(["not all of its tool calls were seen in time"])
  })

  it.each([
    ["near the end of what is shown of a long line", `${"x".repeat(1950)} old`, `${"x".repeat(1950)} new`],
    ["in the spaces at a line's end", "x ", "x  "],
  ])("notices a change to a grep's match %s", async (_, before, after) => {
    const folder = new Folder({ a: before })
    folder.worker = ({ use }) => `Saw ${use("grep", { pattern: "x" }).length}`
    await folder.run(ONE)
    expect(cacheOf(await folder.run(ONE))).toEqual(["hit"])
    folder.write({ a: after })
    expect(cacheOf(await folder.run(ONE))).toEqual(["kept"])
  })

  it("reuses a step with files and no tools only while its files and the rules for them are the same", async () => {
    const folder = counting({ a: "1" })
    const again = () => folder.run(stepsFor(["step"], "files: ['a'], tools: []"))
    await again()
    expect(cacheOf(await again())).toEqual(["hit"])
    folder.write({ a: "2" })
    expect(cacheOf(await again())).toEqual(["kept"])
    folder.ownRules = { general: [{ permission: "read", pattern: "a", action: "deny" }] }
    expect((await again()).state.result).toEqual([null])
  })

  it("keeps no answer that a fallback gave", async () => {
    const folder = new Folder()
    let turns = 0
    folder.worker = () => (++turns === 1 ? { kind: "unavailable", cause: "quota", message: "No more" } : "An answer.")
    const run = await folder.run(ONE, { options: { fallback: ["p/two"] } })
    expect([run.state.result, ...cacheOf(run)]).toEqual(["An answer.", "p/two stood in for its model"])
    expect(cacheOf(await folder.run(ONE))).toEqual(["kept"])
  })

  const read = (filePath: string) => ["read", { filePath }] as const
  const swap = ({ root }: Folder) => {
    renameSync(join(root, "src"), join(root, "old"))
    renameSync(join(root, "lib"), join(root, "src"))
  }
  const remove = (name: string) => (folder: Folder) => rmSync(join(folder.root, name))
  it.each<[string, readonly [string, Record<string, unknown>], (folder: Folder) => unknown]>([
    ["a file that it read", read("src/a"), (folder) => folder.write({ "src/a": "new" })],
    ["a file that was missing", read("src/new"), (folder) => folder.write({ "src/new": "" })],
    ["a file that it read, by deletion", read("src/a"), remove("src/a")],
    ["the folder above", read("src/a"), swap],
    ["the instructions beside a file", read("src/a"), remove("src/AGENTS.md")],
    ["what it searched for", ["grep", { pattern: "old" }], remove("src/a")],
    ["what it listed", ["glob", { pattern: "*.js" }], (folder) => folder.write({ "new.js": "" })],
    ["an attached file", read("lib/a"), (folder) => folder.write({ given: "new" })],
    ["the project's instructions", read("lib/a"), (folder) => folder.write({ "AGENTS.md": "new" })],
    ["its agent", read("lib/a"), (folder) => Object.assign(folder, { agentPrompt: "new" })],
  ])("keeps no step if this changed while it ran: %s", async (_, [tool, input], change) => {
    const folder = new Folder({ "src/a": "old", "src/AGENTS.md": "", "lib/a": "other", "lib/AGENTS.md": "", given: "" })
    folder.worker = async ({ use }) => {
      await aMoment()
      const seen = use(tool, input)
      change(folder)
      return `Saw ${seen}`
    }
    const run = await folder.run(stepsFor(["step"], "files: ['given']"))
    expect(cacheOf(run)).toEqual([expect.stringMatching(/changed while it ran|other results|is not there/)])
  })

  it.each([1, 2] as const)("follows the instruction files that a config lists, on OpenCode %i", async (version) => {
    const instructions = ["docs/**/*.md", "../../style.txt"]
    const folder = counting({ "docs/a.md": "", "opencode.jsonc": `// Ours\n${JSON.stringify({ instructions })}` })
    Object.assign(folder, { version, settings: { instructions: version === 1 ? instructions : [] } })
    const cacheWith = async (files: Record<string, string>) => {
      folder.write(files)
      return cacheOf(await folder.run(ONE))[0]
    }
    await cacheWith({})
    expect(await cacheWith({ "docs/a.txt": "" })).toBe("hit")
    expect(await cacheWith({ "docs/deep/b.md": "" })).toBe("kept")
    expect(await cacheWith({ "../config/opencode/AGENTS.md": "" })).toBe("kept")
    folder.settings = { instructions: ["https://127.0.0.1/rules.md"] }
    expect(await cacheWith({})).toMatch(/^the instructions from https.* cannot be checked/)
  })

  it.each([
    ["rules/**/*.md", "shared/a.md"],
    ["rules/*/*.md", "shared/a.md"],
    ["rules/*/deep/**/*.md", "shared/deep/er/still/more/a.md"],
    ["Team (EU)/*.md", "Team (EU)/a.md"],
    ["规则 (新)/**/@(a|b).md", "规则 (新)/a.md"],
    ["docs/*.md", "docs/STYLE.MD"],
  ])("follows the instructions %s to %s, past links", async (pattern, file) => {
    const folder = counting({ "rules/own.txt": "", "shared/other.txt": "", [file]: "Rule 1" })
    symlinkSync("../shared", join(folder.root, "rules/team"))
    symlinkSync("..", join(folder.root, "rules/loop"))
    folder.settings = { instructions: [pattern] }
    await folder.run(ONE)
    expect(cacheOf(await folder.run(ONE))).toEqual(["hit"])
    folder.write({ [file]: "Rule 2" })
    expect(cacheOf(await folder.run(ONE))).toEqual(["kept"])
  })

  it("runs a step again once its cwd leads to another folder", async () => {
    const folder = new Folder({ "v1/a": "one", "v2/a": "two" })
    folder.worker = ({ use }) => use("read", { filePath: "a" })
    const answerIn = async (target: string) => {
      rmSync(join(folder.root, "current"), { force: true })
      symlinkSync(target, join(folder.root, "current"))
      const run = await folder.run(stepsFor(["step"], "cwd: 'current'"))
      return `${run.state.result} ${cacheOf(run)}`
    }
    expect([await answerIn("v1"), await answerIn("v2"), await answerIn("v1")]).toEqual([
      "one kept",
      "two kept",
      "one hit",
    ])
  })

  it("does not blame ripgrep for a search of a folder that is not there", async () => {
    const folder = new Folder({ "src/a": "" })
    folder.worker = ({ use }) => {
      const seen = use("grep", { pattern: "x", path: "src" })
      rmSync(join(folder.root, "src"), { recursive: true })
      return `Saw ${seen}`
    }
    expect(cacheOf(await folder.run(ONE))).toEqual(["it searched src, which is not there"])
  })

  it("reuses a step that goes on from another only while that one is reused, with its session", async () => {
    const folder = counting({ a: "1" })
    const source = (cache = true) =>
      `${META}await agent('Read', { label: 'base', files: ['a'], cache: ${cache} })\nreturn agent('Go on', { from: 'base' })`
    const again = async (cache?: boolean) => cacheOf(await folder.run(source(cache)))
    await again()
    expect(await again()).toEqual(["hit", "hit"])
    folder.write({ a: "2" })
    expect(await again()).toEqual(["kept", "kept"])
    folder.sessions.clear()
    expect(await again()).toEqual(["kept", "kept"])
    expect(await again(false)).toEqual([undefined, 'it goes on from "base", which was not kept'])
  })

  it("is private, safe for two runs at once, and takes a damaged entry for a miss", async () => {
    const folder = counting()
    const source = stepsFor(["a", "b", "c", "d", "e"])
    const runs = await Promise.all([folder.run(source), folder.run(source)])
    const files = readdirSync(folder.answers).map((name) => join(folder.answers, name))
    expect([folder.answers, ...files].map((path) => statSync(path).mode & 0o777)).toEqual([
      0o700,
      ...Array(5).fill(0o600),
    ])
    const reused = await folder.run(source)
    for (const [at, answer] of (reused.state.result as string[]).entries()) {
      expect(runs.map((run) => Object(run.state.result)[at])).toContain(answer)
    }
    const damages = [
      (text: string) => text.slice(0, -9),
      (text: string) => text.replace("Answer", "Anxwer"),
      () => "null",
      () => readFileSync(files[4] as string, "utf8"),
    ]
    for (const [at, damage] of damages.entries())
      writeFileSync(files[at] as string, damage(readFileSync(files[at] as string, "utf8")))
    expect(cacheOf(await folder.run(source)).sort()).toEqual(["hit", "kept", "kept", "kept", "kept"])

    rmSync(folder.answers, { recursive: true })
    writeFileSync(folder.answers, "")
    for (const fresh of [false, true]) {
      const unkept = await folder.run(ONE, { fresh })
      expect([unkept.state.status, ...cacheOf(unkept)]).toEqual(["completed", expect.stringContaining(folder.answers)])
    }
  })

  it("stays within its bounds, by dropping what has gone unused for longest", async () => {
    const { answers } = new Folder()
    const store = new AnswerStore<string>(answers, { bytes: 10_000, entries: 3, unusedMs: 3600_000 })
    const age = (key: string, seconds: number) => utimesSync(join(answers, key), 0, Date.now() / 1000 - seconds)
    for (const [at, key] of ["a", "b", "c"].entries()) await store.set(key, key).then(() => age(key, 30 - at))
    await store.get("a")
    await store.set("d", "d")
    expect(readdirSync(answers).sort()).toEqual(["a", "c", "d"])
    age("c", 4000)
    expect(await store.get("c")).toBeUndefined()
    await expect(store.set("e", "e".repeat(200))).rejects.toThrow("too large")
    const small = new AnswerStore<string>(answers, { bytes: 10_000, entries: 1000, unusedMs: 3600_000 })
    for (let key = 0; key < 80; key++) await small.set(`${key}`, "x".repeat(100))
    const bytes = readdirSync(answers).reduce((sum, name) => sum + statSync(join(answers, name)).size, 0)
    expect(bytes).toBeLessThan(10_400)
  })
})
