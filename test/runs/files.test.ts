import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import type { RunEvent } from "../../src/engine/events.ts"
import { Run } from "../../src/engine/run.ts"
import { textOf } from "../../src/git/files.ts"
import { FileWatcher } from "../../src/git/watch.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareResume, prepareRun } from "../../src/runs/prepare.ts"
import { simulation } from "../../src/runs/simulate.ts"
import { compareWithFiles } from "../../src/runs/standing.ts"
import { parseScript } from "../../src/script/load.ts"
import { called, finish, hang, start } from "../engine/harness.ts"
import { useRepo } from "../git/use.ts"

const labelsRanIn = (run: Run) => [...run.state.steps.values()].filter((step) => !step.reused).map((step) => step.label)

const MATH = `import { round } from "./round.js"

export function add(a, b) {
  return a - b
}
`
const FILES = { "math.js": MATH, "说明 1.md": "Notes\n", "other.js": "one\n" }

/**
 * Runs a script on real files. A step's prompt is what its worker does: `read FILE`, `edit FILE|OLD|NEW`, or a shell
 * command. One that ends in `# stop` is interrupted after that.
 */
async function carryOut(directory: string, source: string, after?: readonly RunEvent[], options = {}) {
  const place = { directory, options: parseOptions(options) }
  const script = await parseScript(source)
  const prepared = await (after ? prepareResume([...after], {}, place) : prepareRun(script, undefined, place))
  const shell = (command: string) => execFileSync("sh", ["-c", command], { cwd: directory, encoding: "utf8" })
  const setup = simulation(prepared, "test", { sh: shell })
  const reopened: string[] = []
  setup.machine.files = new FileWatcher(directory)
  setup.host.createWorker = async ({ prompt, label }, watch) => ({
    open: async () => `session of ${label}`,
    reopen: async () => (reopened.push(label) > 0 ? { kind: "answer", text: "ok" } : undefined),
    close: async () => {},
    lastTurn: async () => ({ kind: "answer", text: "ok" }),
    async send(_text, signal) {
      const [, tool, filePath = "", old = "", text = ""] = /^(read|edit) ([^|]+)\|?([^|]*)\|?(.*)/s.exec(prompt) ?? []
      const call = tool ? called(tool, { filePath }) : called("bash", { command: prompt })
      watch.called({ ...call, status: "running" })
      const file = join(directory, filePath)
      if (tool === "edit") writeFileSync(file, textOf(file).replace(old, text))
      if (!tool) shell(prompt)
      watch.called(call)
      if (after || !prompt.endsWith("# stop")) return { kind: "answer", text: "ok" }
      queueMicrotask(() => run.stop("Enough."))
      return hang(signal)
    },
  })
  const run = new Run(setup)
  await run.done
  return { ran: labelsRanIn(run), events: run.events, notes: [...run.state.notes].join("\n"), reopened }
}

describe("a resume, after the files have changed", () => {
  const source = `await agent('read math.js', { label: 'look' })
    await agent('edit math.js|a - b|a + b', { label: 'fix' })
    await agent("echo 'export const twice = (n) => add(n, n)' >> math.js", { label: 'extend' })
    await agent("echo 'export const half = (n) => n / 2' > half.js", { label: 'create' })
    await sh('true', { label: 'check' })`
  const ALL = ["fix", "extend", "create", "check"]
  const REFORMAT = `sed -i -e 's/"/\\x27/g' -e 's/^  /\\t/' -e 's/a + b/(\\n a +\\n b\\n);/' -e 's/(n) =>/n =>\\n/' math.js half.js`

  it.each([
    ["true", []],
    ["git checkout .", ALL],
    ["git stash -u", ALL],
    ["git stash; git stash pop", []],
    ["git checkout .; echo '// mine' >> math.js", ALL],
    ["git diff > saved.patch; git checkout .; sed -i 's/$/\\r/' math.js", ALL],
    ["sed -i '$d' math.js", ALL.slice(1)],
    ["sed -i -e '$d' -e '1i // mine' math.js", ALL.slice(1)],
    ["sed -i 's/a + b/a - b/' math.js", ALL],
    ["sed -i -e 's/a + b/a - b/' -e '1i // mine' math.js", ALL],
    ["git clean -fq", ALL.slice(2)],
    ["git add .; git commit -m kept", []],
    ["git checkout -b side; git add .; git commit -m aside; git checkout -", ALL],
    [REFORMAT, []],
    ["sed -i 's/a + b/round(a + b)/; s/add(n, n)/2 * n/' math.js; echo rewritten > half.js", []],
    ["mkdir lib; mv half.js lib/halve.js; echo '// moved' >> lib/halve.js", []],
  ])("with `%s`, runs %j again", async (command, again) => {
    const repo = useRepo(FILES)
    const first = await carryOut(repo.root, source)
    repo.sh(command)
    const second = await carryOut(repo.root, source, first.events)
    expect(second.ran).toEqual(again)
    if (again.length > 0) expect(second.notes).toContain(`their edits were gone from the files: "${again[0]}" (`)
    if (again.length > 0) expect((await carryOut(repo.root, source, second.events)).ran).toEqual([])
  })

  it.each([
    ["an edit on top of the user's own", "echo mine > other.js", "edit other.js|mine|ours", "git checkout ."],
    ["a deletion", "true", "rm '说明 1.md'", "git checkout ."],
    ["a commit", "true", "echo two > other.js; git commit -qam two", "git reset --hard HEAD~"],
    ["a binary file", "true", "head -c 99 /dev/zero > other.js", "git checkout ."],
    ["a commit whose files stay", "echo two > other.js", "git commit -qam two", "git reset --soft HEAD~"],
    [
      "a commit that another has replaced",
      "echo two > other.js",
      "git commit -qam two",
      "git reset -q HEAD~; echo 1 > mine; git add mine; git commit -qm mine",
    ],
    ["a file's mode", "true", "chmod +x other.js", "git checkout ."],
    ["a new script's mode", "true", "echo true > go; chmod +x go", "chmod -x go"],
    ["a command's edit, outside git", "rm -rf .git", "echo two > other.js", "echo one > other.js"],
    ["a command's new file, outside git", "rm -rf .git", "mkdir d; echo two > d/new", "rm -r d"],
    ["a new file, outside git", "rm -rf .git", "edit new||text", "rm new"],
  ])("sees that %s is undone", async (_name, before, work, undo) => {
    const repo = useRepo(FILES)
    repo.sh(before)
    const source = `await agent(${JSON.stringify(work)}, { label: 'work' }); await agent('read math.js', { label: 'next' })`
    const { events } = await carryOut(repo.root, source)
    expect((await carryOut(repo.root, source, events)).ran).toEqual([])
    repo.sh(undo)
    expect((await carryOut(repo.root, source, events)).ran).toEqual(["work", "next"])
  })

  it.each([
    ["a repository inside the project", "git -C lib init -q; git -C lib add ."],
    ["an ignored folder", "echo lib/ > .gitignore"],
  ])("sees that an edit is undone in %s, whose files HEAD does not have", async (_name, before) => {
    const repo = useRepo(FILES)
    repo.sh(`mkdir lib; cp math.js lib; ${before}`)
    const source = "await agent('read lib/math.js'); await agent('edit lib/math.js|a - b|a + b', { label: 'fix' })"
    const { events } = await carryOut(repo.root, source)
    expect((await carryOut(repo.root, source, events)).ran).toEqual([])
    repo.sh("cp math.js lib")
    expect((await carryOut(repo.root, source, events)).ran).toEqual(["fix"])
  })

  it("leaves alone what a later step took back, and the lanes whose files stand", async () => {
    const repo = useRepo(FILES)
    const source = `await sh('echo x > scratch'); await agent('rm scratch')
      await pipeline(['math.js', 'other.js', '说明 1.md'], (file) => agent("echo more >> '" + file + "'", { label: file }),
        (_, file) => agent('read ' + file))`
    const { events } = await carryOut(repo.root, source)
    repo.sh("git checkout other.js")
    expect((await carryOut(repo.root, source, events)).ran).toEqual(["other.js", "read other.js"])
  })

  it("runs only the lane whose edit of a shared file is reverted, and both once the file is reset", async () => {
    const repo = useRepo(FILES)
    const source = `await parallel([agent('edit math.js|a - b|a + b', { label: 'fix' }),
      agent('edit math.js|round.js|exact.js', { label: 'import' })])`
    const first = await carryOut(repo.root, source, undefined, { concurrency: 1 })
    repo.sh("sed -i 's/a + b/a - b/' math.js")
    const second = await carryOut(repo.root, source, first.events)
    expect(second.ran).toEqual(["fix"])
    repo.sh("git checkout .")
    expect((await carryOut(repo.root, source, second.events)).ran).toEqual(["fix", "import"])
  })

  it.each([
    ["a later step took it back", ["edit math.js|a - b|a + b", "edit math.js|a + b|a - b + 0"], "true", 0],
    ["a later step rewrote it", ["echo 'let x = 1' >> math.js", "edit math.js|let x = 1|var y"], "true", 0],
    [
      "one of its two changes is reverted",
      ["sed -i 's/ - / + /; s/round/exact/g' math.js"],
      "sed -i 's/ + / - /' math.js",
      1,
    ],
  ])("tells the user's undoing from other work, where %s", async (_name, prompts, command, again) => {
    const repo = useRepo(FILES)
    const source = `for (const prompt of ${JSON.stringify(prompts)}) await agent(prompt)`
    const { events } = await carryOut(repo.root, source)
    repo.sh(`${command}; sed -i '1i // mine' math.js`)
    expect((await carryOut(repo.root, source, events)).ran).toHaveLength(again)
  })

  it("sees any one place of a large edit reverted, and takes no further work there for that", async () => {
    const line = (n: number) => `export function f${n}(a${n}, b${n}) {\n  return a${n} - b${n}\n}\n`
    const repo = useRepo({ "big.js": Array.from({ length: 60 }, (_, n) => line(n)).join("") })
    const source = `await agent("sed -i 's/ - / + /' big.js; cp big.js .git/left", { label: 'work' })`
    const { events } = await carryOut(repo.root, source)
    const goneAfter = async (n: number, sign: string) => {
      repo.sh(`sed 's/a${n} + /a${n} ${sign} /' .git/left > big.js`)
      return (await compareWithFiles(events, repo.root)).undone.size
    }
    for (let n = 0; n < 60; n += 7) expect([await goneAfter(n, "-"), await goneAfter(n, "*")], `${n}`).toEqual([1, 0])
    expect((await carryOut(repo.root, source, events)).notes).toContain('have changed since: "work" (big.js)')
  })

  it("sees one place reverted among many that got the same change, and not one that is changed further", async () => {
    const line = (n: number) => `func f${n}() error {\n  err := run(${n})\n  if err != nil {\n    return err\n  }\n}\n`
    const repo = useRepo({ "big.go": Array.from({ length: 20 }, (_, n) => line(n)).join("") })
    const source = `await agent("sed -i 's/return err/return wrap(err)/' big.go; cp big.go .git/left")`
    const { events } = await carryOut(repo.root, source)
    const goneAfter = async (n: number, value: string) => {
      repo.sh(`sed '${6 * n + 4}s/wrap(err)/${value}/' .git/left > big.go`)
      return (await compareWithFiles(events, repo.root)).undone.size
    }
    for (const n of [0, 7, 19]) expect([await goneAfter(n, "err"), await goneAfter(n, "nil")], `${n}`).toEqual([1, 0])
  })

  const RETRY = "function retry(task, times) { for (let n = 1; n < times; n++) if (task(n)) return n }"
  const CUT = "sed -i '/retry/d' math.js"
  it.each([
    ["moved to a new file", "math.js", `tail -n 1 math.js > retry.js; ${CUT}`, 0],
    ["moved to another file", "math.js", `tail -n 1 math.js >> other.js; ${CUT}`, 0],
    ["moved to the top", "math.js", `${CUT}; sed -i '1i ${RETRY}' math.js`, 0],
    ["deleted", "math.js", CUT, 1],
    ["only left in a backup", "math.js", `cp math.js old.js; ${CUT}`, 1],
    ["deleted, though an edited file always had it", "math.js", `echo '// mine' >> has.js; ${CUT}`, 1],
    ["gone from several files, though a new one has it", "math.js other.js", `tail -n 1 math.js > new.js; ${CUT}`, 1],
  ])("tells whether a step's new function stands when it is %s", async (_name, files, command, again) => {
    const repo = useRepo({ ...FILES, "has.js": `${RETRY}\n` })
    const source = `await agent("sed -i 's/^import/export/' math.js; echo '${RETRY}' | tee -a ${files}")`
    const { events } = await carryOut(repo.root, source)
    repo.sh(command)
    expect((await compareWithFiles(events, repo.root)).undone.size).toBe(again)
  })

  it.each([
    "git commit -q --amend -m other",
    "echo 3 > other.js; git commit -qa --amend -m 3",
    "git revert -n HEAD; git commit -qm no",
  ])("keeps a step's commit after `%s`", async (command) => {
    const repo = useRepo(FILES)
    repo.sh("echo two > other.js")
    const source = "await agent('git commit -qam two')"
    const { events } = await carryOut(repo.root, source)
    repo.sh(command)
    expect((await carryOut(repo.root, source, events)).ran).toEqual([])
  })

  it("runs the check again even if the step that lost its edits now makes none", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('test -e .git/once || echo two > other.js; touch .git/once', { label: 'work' }); await sh('true')`
    const { events } = await carryOut(repo.root, source)
    repo.sh("git checkout .")
    expect((await carryOut(repo.root, source, events)).ran).toEqual(["work", "true"])
  })

  it("goes on in an interrupted session only while its edits stand", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('echo two > other.js # stop', { label: 'work' })`
    const { events } = await carryOut(repo.root, source)
    expect((await carryOut(repo.root, source, events)).reopened).toEqual(["work"])
    repo.sh("git checkout .")
    expect((await carryOut(repo.root, source, events)).reopened).toEqual([])
    expect(readFileSync(join(repo.root, "other.js"), "utf8")).toBe("two\n")
  })

  it("reuses a step that only read a file, and names it unless the run itself made the change", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('read math.js'); await agent('read 说明 1.md'); await agent('edit math.js|-|+')`
    const { events } = await carryOut(repo.root, source)
    repo.sh("echo more >> '说明 1.md'; touch math.js")
    const { ran, notes } = await carryOut(repo.root, source, events)
    expect([ran, notes]).toEqual([[], expect.stringContaining('have changed since: "read 说明 1.md" (说明 1.md). ')])
  })
})

describe("a command that failed", () => {
  const sh = (command: string) => ({ exitCode: command.startsWith("bad") ? 1 : 0 })
  const agent = (prompt: string) => (prompt === "lost" ? null : "ok")

  it.each([
    ["await agent('a'); await sh('good'); if (!(await sh('bad')).ok) throw new Error('no')", ["bad"]],
    ["await sh('bad 1'); await sh('bad 2'); await agent('lost')", ["bad 1", "bad 2", "lost"]],
    ["await sh('bad 1'); await agent('fix'); await sh('bad 2')", ["bad 2"]],
    ["await sh('bad'); await agent('lost'); await agent('a')", ["lost"]],
    ["await parallel([() => sh('bad'), () => agent('a').then(() => agent('b'))]); await agent('fix')", []],
    ["await parallel([() => sh('bad'), () => agent('a').then(() => agent('b'))])", ["bad"]],
  ])("in `%s` leaves %j to run again", async (source, again) => {
    const { events: after } = await finish(source, { sh, agent })
    expect(labelsRanIn(await finish(source, { sh, agent, after }))).toEqual(again)
  })

  it("is kept for a worker that was interrupted while it acted on it", async () => {
    const source = "await agent('fix ' + (await sh('bad')).stdout, { label: 'fix' })"
    const first = await start(source, {
      sh,
      turn({ watch, signal }) {
        watch.called(called("read"))
        queueMicrotask(() => first.stop("Enough."))
        return hang(signal)
      },
    })
    await first.done
    expect(labelsRanIn(await finish(source, { sh, after: first.events }))).toEqual(["fix"])
  })
})
