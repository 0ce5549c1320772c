import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { RunEvent } from "../../src/engine/events.ts"
import { Run } from "../../src/engine/run.ts"
import { textOf } from "../../src/git/files.ts"
import { RunFiles } from "../../src/git/snapshots/run-files.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareResume, prepareRun } from "../../src/runs/prepare.ts"
import { simulation } from "../../src/runs/simulate.ts"
import { parseScript } from "../../src/script/load.ts"
import { deferred } from "../../src/util/abort.ts"
import { called, finish, hang, start } from "../engine/harness.ts"
import type { Repo } from "../git/repo.ts"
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
async function carryOut(
  { root: directory, runFolder }: Repo,
  source: string,
  after?: readonly RunEvent[],
  options = {},
) {
  const place = { directory, options: parseOptions(options) }
  const script = await parseScript(source)
  const prepared = await (after ? prepareResume([...after], {}, place) : prepareRun(script, undefined, place))
  const shell = (command: string) => execFileSync("sh", ["-c", command], { cwd: directory, encoding: "utf8" })
  const setup = simulation(prepared, "test", { sh: shell })
  const reopened: string[] = []
  const firstEnd = deferred()
  setup.machine.files = new RunFiles(directory, runFolder)
  setup.host.createWorker = async ({ prompt, label }, watch) => ({
    open: async () => `session of ${label}`,
    reopen: async () => (reopened.push(label) > 0 ? { kind: "answer", text: "ok<done/>" } : undefined),
    close: async () => {},
    lastTurn: async () => ({ kind: "answer", text: "ok<done/>" }),
    async send(_text, signal) {
      const [, tool, filePath = "", old = "", text = ""] = /^(read|edit) ([^|]+)\|?([^|]*)\|?(.*)/s.exec(prompt) ?? []
      const call = tool ? called(tool, { filePath }) : called("bash", { command: prompt })
      if (!prompt.endsWith("# late")) watch.called({ ...call, status: "running" })
      const file = join(directory, filePath)
      if (tool === "edit") writeFileSync(file, textOf(file).replace(old, text))
      if (!tool) shell(prompt)
      if (!after && prompt.endsWith("# late")) await firstEnd.promise
      watch.called(call)
      if (after || !prompt.endsWith("# stop")) return { kind: "answer", text: "ok<done/>" }
      queueMicrotask(() => run.stop("Enough."))
      return hang(signal)
    },
  })
  const run = new Run(setup)
  run.subscribe(({ type }) => type === "step.finished" && firstEnd.resolve())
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

  it.each([
    ["true", []],
    ["git checkout .", ALL],
    ["git stash -u", ALL],
    ["git stash; git stash pop", []],
    ["sed -i '$d' math.js", ALL.slice(1)],
    ["git clean -fq", ALL.slice(2)],
    ["git add .; git commit -m kept", []],
    ["git checkout -b side; git add .; git commit -m aside; git checkout -", ALL],
    ["mv half.js halve.js", ALL.slice(2)],
  ])("with `%s`, runs %j again", async (command, again) => {
    const repo = useRepo(FILES)
    const first = await carryOut(repo, source)
    repo.sh(command)
    const second = await carryOut(repo, source, first.events)
    expect(second.ran).toEqual(again)
    if (again.length > 0) expect(second.notes).toContain(`their edits were gone from the files: "${again[0]}" (`)
    if (again.length > 0) expect((await carryOut(repo, source, second.events)).ran).toEqual([])
  })

  it.each([
    "sed -i 's/a + b/a - b/' math.js",
    "git checkout .; echo '// mine' >> math.js",
    "sed -i 's/$/\\r/' math.js",
    "chmod +x math.js",
    "rm math.js",
  ])("takes `%s` as the user's decision, and names the file", async (command) => {
    const repo = useRepo(FILES)
    const { events } = await carryOut(repo, source)
    repo.sh(command)
    const mine = textOf(join(repo.root, "math.js"))
    const { ran, notes } = await carryOut(repo, source, events)
    expect([ran, textOf(join(repo.root, "math.js"))]).toEqual([[], mine])
    expect(notes).toContain('"extend" (math.js). To run one again, resume with --from')
  })

  it.each([
    ["an edit on top of the user's own", "echo mine > other.js", "edit other.js|mine|ours", "echo mine > other.js"],
    [
      "an edit of a file whose line ends git converts",
      "git config core.autocrlf true; rm other.js; git checkout .",
      "edit other.js|one|two",
      "git checkout .",
    ],
    ["a deletion", "true", "rm '说明 1.md'", "git checkout ."],
    ["a commit", "true", "echo two > other.js; git commit -qam two", "git reset --hard HEAD~"],
    ["a binary file", "true", "head -c 99 /dev/zero > other.js", "git checkout ."],
    ["a commit whose files stay", "echo two > other.js", "git commit -qam two", "git reset --soft HEAD~"],
    ["a file's mode", "true", "chmod +x other.js", "git checkout ."],
    ["a new ignored file", "echo new > .gitignore", "edit new||text", "rm new"],
    ["a new file, outside git", "rm -rf .git", "edit new||text", "rm new"],
  ])("sees that %s is undone", async (_name, before, work, undo) => {
    const repo = useRepo(FILES)
    repo.sh(before)
    const source = `await agent(${JSON.stringify(work)}, { label: 'work' }); await agent('read math.js', { label: 'next' })`
    const { events } = await carryOut(repo, source)
    expect((await carryOut(repo, source, events)).ran).toEqual([])
    repo.sh(undo)
    expect((await carryOut(repo, source, events)).ran).toEqual(["work", "next"])
  })

  it.each([
    ["a repository inside the project", "git -C lib init -q; git -C lib add ."],
    ["an ignored folder", "echo lib/ > .gitignore"],
  ])("sees that an edit is undone in %s, whose files HEAD does not have", async (_name, before) => {
    const repo = useRepo(FILES)
    repo.sh(`mkdir lib; cp math.js lib; ${before}`)
    const source = "await agent('read lib/math.js'); await agent('edit lib/math.js|a - b|a + b', { label: 'fix' })"
    const { events } = await carryOut(repo, source)
    expect((await carryOut(repo, source, events)).ran).toEqual([])
    repo.sh("cp math.js lib")
    expect((await carryOut(repo, source, events)).ran).toEqual(["fix"])
  })

  it("gives an edit to its step, though the look for another step's edit found it first", async () => {
    const repo = useRepo(FILES)
    const source = "await parallel([agent('edit other.js|one|# late', { label: 'late' }), agent('edit math.js|-|+')])"
    const { events } = await carryOut(repo, source)
    repo.sh("git checkout other.js")
    expect((await carryOut(repo, source, events)).ran).toEqual(["late"])
  })

  it("leaves alone an ignored file that one step wrote and a later command deleted", async () => {
    const repo = useRepo({ ".gitignore": "scratch\n" })
    const source = "await agent('edit scratch||text'); await sh('rm scratch')"
    const { events } = await carryOut(repo, source)
    expect(await carryOut(repo, source, events)).toMatchObject({ ran: [], notes: "" })
  })

  it("reuses the steps of a run whose edits an earlier release recorded, and says so", async () => {
    const repo = useRepo(FILES)
    const edit = { path: "math.js", before: "9f2c1b7d04e6a358", after: "51d0c8e2aa7b6f93", added: [7], removed: [] }
    const stored = (await carryOut(repo, source)).events.map((event) => {
      if (event.type === "step.finished") return { ...event, seen: undefined, read: { "math.js": edit.before } }
      return event.type === "file.changed" ? { type: "file.edited", at: event.at, steps: event.steps, edit } : event
    })
    const { ran, notes } = await carryOut(
      repo,
      source,
      stored.map((event) => RunEvent.parse(event)),
    )
    expect([ran, notes]).toEqual([[], expect.stringMatching(/^An earlier release recorded edits of this run/)])
  })

  it("leaves alone what a later step took back, and the lanes whose files stand", async () => {
    const repo = useRepo(FILES)
    const source = `await sh('echo x > scratch'); await agent('rm scratch')
      await pipeline(['math.js', 'other.js', '说明 1.md'], (file) => agent("echo more >> '" + file + "'", { label: file }),
        (_, file) => agent('read ' + file))`
    const { events } = await carryOut(repo, source)
    repo.sh("git checkout other.js")
    expect((await carryOut(repo, source, events)).ran).toEqual(["other.js", "read other.js"])
  })

  it("runs only the lane whose edit of a shared file came last and is reverted, and both once the file is reset", async () => {
    const repo = useRepo(FILES)
    const source = `await parallel([agent('edit math.js|a - b|a + b', { label: 'fix' }),
      agent('edit math.js|round.js|exact.js', { label: 'import' })])`
    const first = await carryOut(repo, source, undefined, { concurrency: 1 })
    repo.sh("sed -i 's/exact/round/' math.js")
    const second = await carryOut(repo, source, first.events)
    expect(second.ran).toEqual(["import"])
    repo.sh("git checkout .")
    expect((await carryOut(repo, source, second.events)).ran).toEqual(["fix", "import"])
  })

  it.each([
    "git commit -q --amend -m other",
    "echo 3 > other.js; git commit -qa --amend -m 3",
    "git revert -n HEAD; git commit -qm no",
  ])("keeps a step's commit after `%s`", async (command) => {
    const repo = useRepo(FILES)
    repo.sh("echo two > other.js")
    const source = "await agent('git commit -qam two')"
    const { events } = await carryOut(repo, source)
    repo.sh(command)
    expect((await carryOut(repo, source, events)).ran).toEqual([])
  })

  it("runs the check again even if the step that lost its edits now makes none", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('test -e .git/once || echo two > other.js; touch .git/once', { label: 'work' }); await sh('true')`
    const { events } = await carryOut(repo, source)
    repo.sh("git checkout .")
    expect((await carryOut(repo, source, events)).ran).toEqual(["work", "true"])
  })

  it("goes on in an interrupted session only while its edits stand", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('echo two > other.js # stop', { label: 'work' })`
    const { events } = await carryOut(repo, source)
    expect((await carryOut(repo, source, events)).reopened).toEqual(["work"])
    repo.sh("git checkout .")
    expect((await carryOut(repo, source, events)).reopened).toEqual([])
    expect(readFileSync(join(repo.root, "other.js"), "utf8")).toBe("two\n")
  })

  it("reuses a step that only read a file, and names it unless the run itself made the change", async () => {
    const repo = useRepo(FILES)
    const source = `await agent('read math.js'); await agent('read 说明 1.md'); await agent('edit math.js|-|+')`
    const { events } = await carryOut(repo, source)
    repo.sh("echo more >> '说明 1.md'; touch math.js")
    const { ran, notes } = await carryOut(repo, source, events)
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
