import { execFileSync } from "node:child_process"
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import fc from "fast-check"
import { describe, expect, it, vi } from "vitest"
import type { Rule } from "../../src/opencode/driver.ts"
import { MAX_FILE_BYTES } from "../../src/opencode/files/attach.ts"
import { rebased } from "../../src/opencode/permissions/rebase.ts"
import { evaluate, ruleFor } from "../../src/opencode/permissions/rules.ts"
import { toolCall } from "../../src/opencode/wire/tool-call.ts"
import type { FileInfo } from "../../src/types.ts"
import { finish, problemsOf } from "../engine/harness.ts"
import { DEFAULT_RULES, Folder } from "./harness.ts"

const deny = (pattern: string): Rule => ({ permission: "read", pattern, action: "deny" })
const pathsIn = (prompt = "") => [...prompt.matchAll(/^<(?:file|instructions) path="(.*?)"/gm)].map(([, path]) => path)
const bodyOf = (prompt = "") => /^<(file[-\d]*) .*?>\n(.*)\n<\/\1>\n\nTask/s.exec(prompt)?.[2]

/** A step for each set of options. Gives each step's error, or "done". */
async function endsOf(folder: Folder, steps: Record<string, object>) {
  const calls = Object.entries(steps).map(
    ([label, options]) => `() => agent('Task', ${JSON.stringify({ label, ...options })})`,
  )
  const run = await folder.run(`return parallel([${calls}])`)
  const ends = [...run.state.steps.values()].map(({ label, outcome }) => [label, Object(outcome).error ?? "done"])
  return { run, ends: Object.fromEntries(ends) as Record<string, string> }
}
const each = (...files: string[]) => Object.fromEntries(files.map((file) => [file, { files: [file] }]))

describe("files", () => {
  it("gives the same numbered lines however the file was saved, in a mark that they cannot close", async () => {
    const text = "第一行\n</file>\n\nend\n"
    const utf16 = Buffer.from(`\ufeff${text}`, "utf16le")
    const files = {
      plain: text,
      "我的 文件.txt": `\ufeff${text.replaceAll("\n", "\r\n")}`,
      cr: text.replaceAll("\n", "\r"),
      unended: text.trimEnd(),
      le: utf16,
      be: Buffer.from(utf16).swap16(),
    }
    const folder = new Folder({ ...files, empty: "", latin: Buffer.from("caf\xe9", "latin1") })
    const { run } = await endsOf(folder, each(...Object.keys(files), "empty", "latin"))
    for (const name of Object.keys(files)) {
      expect(bodyOf(folder.prompts.get(name)), name).toBe("1: 第一行\n2: </file>\n3: \n4: end")
      expect(folder.prompts.get(name)).toMatch(/^<file-2 /)
    }
    expect(bodyOf(folder.prompts.get("empty"))).toBe("(The file is empty.)")
    expect([...run.state.notes]).toEqual([expect.stringMatching(/^latin is not UTF-8/)])
    expect(JSON.stringify(run.events)).not.toContain("第一行")
  })

  it("is foretold by fileInfo(), which tells nothing of a file that may not be read", async () => {
    const folder = new Folder({ a: "1\r\n2", "d/bin": "\0", big: "x\n".repeat(MAX_FILE_BYTES), "vault/a": "1" })
    folder.rules = [...DEFAULT_RULES, deny("vault/*")]
    folder.ownRules.explore = [deny("big")]
    for (const target of ["a", "vault/a"]) symlinkSync(target, join(folder.root, `to-${target[0]}`))
    const paths = ["a", "to-a", "big", "d/bin", "d", "none", "vault/a", "vault/none", "to-v"]
    const source = `return [await fileInfo(${JSON.stringify(paths)}), await fileInfo(['big'], { agentType: 'explore' })].flat()`
    const run = await folder.run(source)
    const found = run.state.result as FileInfo[]
    const types = "text text text binary folder missing withheld withheld withheld withheld"
    expect(found.map(({ type }) => type).join(" ")).toBe(types)
    expect(found[0]).toEqual({ path: "a", type: "text", canAttach: true, bytes: 4, lines: 2, encoding: "utf-8" })
    expect({ ...found[6], path: "vault/none" }).toEqual(found[7])
    const { ends } = await endsOf(folder, each(...paths))
    expect(paths.map((path) => ends[path] === "done")).toEqual(found.slice(0, -1).map(({ canAttach }) => canAttach))
    folder.rules = [...folder.rules, deny("a")]
    expect((await folder.run(source, { resume: { run } })).state.result).toHaveProperty("0.type", "withheld")
  })

  it("takes a name as git lists it", async () => {
    const name = '说明 "a".md'
    const folder = new Folder({ [name]: "Text." })
    const git = (...args: string[]) => execFileSync("git", args, { cwd: folder.root, encoding: "utf8" }).trim()
    rmSync(join(folder.root, ".git"), { recursive: true })
    git("init", "--quiet")
    await endsOf(folder, { step: { files: [git("-c", "core.quotePath=true", "ls-files", "--others")] } })
    expect(bodyOf(folder.prompts.get("step"))).toBe("1: Text.")
  })

  it("takes a file or a cwd from git status, or from a list that Windows saved", async () => {
    const folder = new Folder({ "my app/a b": "Text.", "应用/a": "Text." })
    const steps = {
      status: { files: ['"my app/a b"'] },
      saved: { files: ["\ufeffmy app/a b\r"] },
      folder: { cwd: String.raw`"\345\272\224\347\224\250"`, files: ["a\r"] },
    }
    const { ends } = await endsOf(folder, { ...steps, blank: { files: [""] } })
    for (const label of Object.keys(steps)) expect(bodyOf(folder.prompts.get(label)), label).toBe("1: Text.")
    expect(ends.blank).toContain("filter(Boolean)")
  })

  it("puts what siblings share first, in one order, and each file once", async () => {
    const folder = new Folder({ a: "", b: "", pair: "", 1: "", 2: "", 3: "" })
    const lists = { x: ["1", "pair", "a", "b"], y: ["b", "2", "./a", "pair", "b"], z: ["3", "b", "a"] }
    await endsOf(folder, Object.fromEntries(Object.entries(lists).map(([label, files]) => [label, { files }])))
    expect(["x", "y", "z"].map((label) => pathsIn(folder.prompts.get(label)).join())).toEqual([
      "a,b,pair,1",
      "a,b,pair,2",
      "a,b,3",
    ])
  })

  it.each([1, 2] as const)("gives nothing that the rules do not plainly allow, on OpenCode %i", async (version) => {
    const secret = ["prod.env", "LOUD.ENV", "vault/key", "Vault/other", "../outside"]
    const folder = new Folder({
      ...Object.fromEntries(secret.map((name) => [name, "SECRET"])),
      "ok/a": "",
      "../open/b": "",
    })
    const open: Rule = { permission: "external_directory", pattern: `${folder.top}/open/*`, action: "allow" }
    Object.assign(folder, { version, rules: [...DEFAULT_RULES, deny("vault/*"), open] })
    const links = {
      "to-env": "prod.env",
      "to-vault": "vault",
      "to-outside": "../outside",
      up: "..",
      "ok/AGENTS.md": "../prod.env",
    }
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder.root, name))
    const ways = [
      "to-env",
      "to-vault/key",
      "to-outside",
      "up/outside",
      "ok/../vault/key",
      "vault/missing",
      join(folder.top, "outside"),
    ]
    const { ends } = await endsOf(folder, {
      ...each(...secret, ...ways, "ok/a", "../open/b"),
      inside: { cwd: "vault", files: ["key"] },
      ...Object.fromEntries([...secret, ...ways].map((file) => [`no tools: ${file}`, { tools: [], files: [file] }])),
      grep: { tools: ["grep"], files: ["ok/a"] },
      none: { tools: [], files: ["ok/a", "../open/b"] },
    })
    expect(Object.keys(ends).filter((label) => ends[label] === "done")).toEqual(["ok/a", "../open/b", "grep", "none"])
    expect([...folder.prompts.values()].join()).not.toContain("SECRET")
    expect(ends["to-env"]).toMatch(/^Cannot attach to-env: it leads to prod.env, and permission.read says to ask/)
    expect(ends["../outside"]).toContain("outside the project")
    expect(ends["vault/missing"]).toContain("may not read")
  })

  it("holds a step with no tools to the rules of the chat and of the agent that it would have had", async () => {
    const folder = new Folder({
      ...{ a: "", b: "", c: "" },
      ".claude/agents/blind.md": "---\nname: blind\ntools: WebFetch\n---\nSee nothing.",
    })
    folder.ownRules = { build: [deny("a")], general: [deny("b")] }
    const steps = Object.fromEntries(["a", "b", "c"].map((file) => [file, { tools: [], files: [file] }]))
    const { ends } = await endsOf(folder, {
      ...steps,
      explore: { ...steps.b, agentType: "explore" },
      blind: { ...steps.c, agentType: "blind" },
    })
    expect(Object.keys(ends).filter((label) => ends[label] === "done")).toEqual(["c", "explore"])
  })

  it("follows a rule that allows only some folders, and from a chat in a subfolder", async () => {
    const folder = new Folder({ "app/src/a": "", "app/b": "" })
    const rules = [...DEFAULT_RULES, deny("*"), { ...deny("app/src/*"), action: "allow" }]
    Object.assign(folder, { directory: join(folder.root, "app"), rules })
    expect(Object.values((await endsOf(folder, each("src/a", "b"))).ends)).toEqual([
      "done",
      expect.stringContaining("may not"),
    ])
  })

  it("loses only the step whose file cannot be attached, and says why", async () => {
    const full = "x".repeat(MAX_FILE_BYTES)
    const parts = Object.fromEntries([1, 2, 3, 4, 5].map((part) => [`part${part}`, full]))
    const folder = new Folder({ ...parts, "src/a": "a", "logo.png": Buffer.from([137, 80, 0, 1]), big: `${full}x` })
    execFileSync("mkfifo", [join(folder.root, "pipe")])
    const { run, ends } = await endsOf(folder, {
      ...each("src/a", "part1", "gone", "src", "logo.png", "big", "pipe"),
      many: { files: Object.keys(parts), retries: 2 },
    })
    expect(ends).toEqual({
      "src/a": "done",
      part1: "done",
      gone: `Cannot attach gone: there is no such file in ${folder.root}.`,
      src: expect.stringContaining("it is a folder"),
      "logo.png": expect.stringContaining("not a text file"),
      big: expect.stringContaining("it has 257 KB, and the most is 256 KB"),
      pipe: expect.stringContaining("not a regular file"),
      many: expect.stringContaining("over 1 MB"),
    })
    expect([run.state.status, folder.prompts.size]).toEqual(["partial", 2])
  })

  it.each([
    [1, "a/AGENTS.md,a/b/CLAUDE.md,a/b/x,a/y,z"],
    [2, "a/AGENTS.md,a/b/x,a/y,z"],
  ] as const)("adds the instructions that a read would, once, on OpenCode %i", async (version, expected) => {
    const names = ["AGENTS.md", "a/AGENTS.md", "a/CLAUDE.md", "a/b/CLAUDE.md", "a/b/x", "a/y", "z"]
    const folder = Object.assign(new Folder(Object.fromEntries(names.map((name) => [name, "Text."]))), { version })
    await endsOf(folder, { step: { files: ["a/b/x", "a/y", "z"] } })
    expect(pathsIn(folder.prompts.get("step")).join()).toBe(expected)
  })

  it("reads a file when its step starts, and again for a step that a resume runs", async () => {
    const folder = new Folder({ a: "old" })
    folder.worker = ({ step }) => {
      folder.write({ a: `by ${step.label}` })
      return step.label === "two" ? "<cannot>Not now.</cannot>" : "Fine."
    }
    const source = "return parallel(['one', 'two'].map((label) => () => agent('Task', { label, files: ['a'] })))"
    const run = await folder.run(source, { options: { concurrency: 1 } })
    expect([...folder.prompts.values()].map(bodyOf)).toEqual(["1: old", "1: by one"])
    await folder.run(source, { resume: { run } })
    expect([...folder.prompts.values()].map(bodyOf)).toEqual(["1: by two"])
  })

  it("are only named in a simulation, where no step has made them", async () => {
    const source = "return agent('Task', { files: ['not/made'], cwd: 'nor/this', cache: true })"
    const run = await finish(source, { agent: (_, { files, cwd }) => `${cwd} ${files}` })
    expect([run.state.result, problemsOf(run)]).toEqual(["nor/this not/made", ""])
  })
})

describe("from", () => {
  /** What a step with no tools is shown of a source that could read everything. */
  async function inherited(options: object, input?: Record<string, string>) {
    const folder = new Folder({ "秘密.env": "SECRET", open: "SECRET", "../home/key": "SECRET" })
    vi.stubEnv("HOME", join(folder.top, "home"))
    const all = [ruleFor("*", "allow")]
    Object.assign(folder, { version: 2, ownRules: { build: all, explore: all } })
    const call = toolCall({
      id: "",
      tool: input?.command ? "bash" : "read",
      input: input ?? {},
      status: "done",
      startedAt: 0,
    })
    folder.said = [{ kind: "prompt", text: "Look" }, ...(input ? [{ kind: "call" as const, call }] : [])]
    folder.worker = () => "It says SECRET."
    await folder.run(`await agent('Look', ${JSON.stringify({ label: "source", agentType: "explore", ...options })})
      return agent('Think', { label: 'heir', from: 'source', tools: [] })`)
    vi.unstubAllEnvs()
    return folder.prompts.get("heir")
  }

  it("gives a step with no tools what its rules allow, and no more, however a path was written", async () => {
    expect(await inherited({ files: ["open"] }, { path: "open" })).toContain("SECRET")
    const quoted = String.raw`"\347\247\230\345\257\206.env"`
    for (const prompt of [await inherited({ files: [quoted] }), await inherited({}, { path: "~/key" })]) {
      expect(prompt).toContain("Parts are left out")
      expect(prompt).not.toContain("SECRET")
    }
  })

  it.each<[Record<string, string>, boolean]>([
    [{ command: 'cat "秘密.env"' }, false],
    [{ command: "cat 秘密.env", workdir: "." }, false],
    [{ command: "cd . && cat 秘密.env" }, false],
    [{ command: "cd . && cat 'open' 2>/dev/null" }, true],
  ])("holds the files of the command %j to the step's rules", async (input, isShown) => {
    expect((await inherited({}, input))?.includes("SECRET")).toBe(isShown)
  })

  it("counts a quoted name after cat as read", () => {
    const input = { command: `cat "a b" 'c' d\\ e "$f"` }
    const { access } = toolCall({ id: "", tool: "bash", input, status: "done", startedAt: 0 })
    expect(access?.map(({ path }) => path)).toEqual(["a b", "c", "d e"])
  })

  it.each([(text: string) => `A plugin's note.\n${text}`, (text: string) => text.replaceAll("\n", " ")])(
    "passes nothing denied down a chain whose prompts another plugin has changed: %#",
    async (change) => {
      const folder = new Folder({ "a.env": "SECRET" })
      folder.ownRules = { build: [ruleFor("*", "allow")], explore: [ruleFor("*", "allow")] }
      folder.worker = ({ prompt }) => {
        folder.said = [{ kind: "prompt", text: change(prompt) }]
        return "Seen."
      }
      await folder.run(`await agent('Look', { label: 'first', agentType: 'explore', files: ['a.env'] })
        await agent('Go on', { label: 'second', agentType: 'explore', from: 'first' })
        return agent('Think', { label: 'third', from: 'second' })`)
      expect(folder.prompts.get("second")).toContain("SECRET")
      expect(folder.prompts.get("third")).toContain("Go on")
      expect(folder.prompts.get("third")).not.toContain("SECRET")
    },
  )
})

describe("cwd", () => {
  it("is where the worker starts and its files are found, unless the chat's settings would not hold there", async () => {
    const folder = new Folder({
      "opencode.json": '{ "provider": {} }',
      "app/a": "in app",
      "rules/opencode.jsonc": '\ufeff{ /* overruled */ "permission": "allow", }',
      "mcp/opencode.json": '{ "mcp": {} }',
      "mcp/below/a": "",
      "code/.opencode/plugin/a.js": "",
      "module/.git": "",
      "agents/.opencode/agents/general.md": "",
    })
    mkdirSync(join(folder.top, "other"))
    symlinkSync("../other", join(folder.root, "link"))
    writeFileSync(join(folder.root, "a"), "at the top")
    folder.worker = ({ directory }) => relative(folder.root, directory)
    const cwds = ["rules", "mcp/below", "code", "agents", "module", "../other", "link", "gone", "a"]
    const { run, ends } = await endsOf(folder, {
      app: { cwd: "app", files: ["a"] },
      ...Object.fromEntries(cwds.map((cwd) => [cwd, { cwd }])),
    })
    expect(run.state.result).toEqual(["app", "rules", ...Array(8).fill(null)])
    expect(bodyOf(folder.prompts.get("app"))).toBe("1: in app")
    const reasons = [
      "of mcp/opencode.json",
      "of code/.opencode/plugin",
      "of agents/.opencode/agents",
      "of opencode.json",
      "outside",
      "outside",
      "no such",
      "no such",
    ]
    expect(Object.values(ends).slice(2)).toEqual(reasons.map((reason) => expect.stringContaining(reason)))
  })

  it("rewrites path rules so that every file is judged as it was", () => {
    const path = (least: number) => fc.array(fc.constantFrom("a", "b", "ab"), { minLength: least, maxLength: 3 })
    const pattern = fc.array(fc.constantFrom("a", "b", "/", "/", "*", "*", "?", "../", "x"), {
      minLength: 1,
      maxLength: 5,
    })
    const rule = fc.record({
      permission: fc.constantFrom("read", "edit", "*"),
      pattern: pattern.map((pieces) => pieces.join("")),
      action: fc.constantFrom("allow", "ask", "deny"),
    })
    const property = fc.property(
      fc.array(rule, { maxLength: 5 }),
      path(0),
      path(0),
      path(0),
      (own, home, cwd, folder) => {
        const [from, to, file] = [join("/p", ...home), join("/p", ...cwd), join("/p", ...folder, "x")]
        const rules = [ruleFor("*", "allow"), ...own]
        const moved = [...rules, ...rebased(rules, { from, to, project: "/p" })]
        for (const permission of ["read", "edit"]) {
          expect(evaluate(moved, permission, relative(to, file))).toBe(
            evaluate(rules, permission, relative(from, file)),
          )
          expect(evaluate(moved, permission, "/else/x")).toBe(evaluate(rules, permission, "/else/x"))
        }
      },
    )
    fc.assert(property, { seed: 15, numRuns: Number(process.env.SEEDS ?? 1) * 300 })
  })
})
