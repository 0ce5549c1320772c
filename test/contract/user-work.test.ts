import { spawn } from "node:child_process"
import { once } from "node:events"
import { appendFileSync, existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { expect, test } from "vitest"
import { until } from "../bed/wait.ts"

import { useRepo } from "../git/use.ts"
import { carryOut, type Tools, Turns } from "./harness.ts"
import { FIXED, NODE, TESTS } from "./projects.ts"

const GAP = "1\n2\n3\n4\n5\n"
const FILES = {
  ".gitignore": ".env\n",
  "src/app.txt": `broken\n${GAP}`,
  "test/app.test.txt": `old\n${GAP}`,
  "notes.md": "notes\n",
  "up.md": "up\n",
}
const SPEC = { test_command: "grep -q mended src/app.txt", allow_paths: ["src", "test"], block_paths: ".env" }

/** What the user does. Each leaves a numbered line of theirs in the file that it names. */
const ACTS: Record<string, (line: string) => [file: string, command: string]> = {
  save: (line) => ["notes.md", `echo ${line} >> notes.md`],
  "save by renaming": (line) => ["notes.md", `{ cat notes.md; echo ${line}; } > ../swap; mv ../swap notes.md`],
  "save in the worker's file": (line) => ["src/app.txt", `echo ${line} >> src/app.txt`],
  "save a test": (line) => ["test/app.test.txt", `echo ${line} >> test/app.test.txt`],
  "save a blocked file": (line) => [".env", `echo ${line} >> .env`],
  create: (line) => [`src/${line}.txt`, `echo ${line} > src/${line}.txt`],
  "create a folder": (line) => [`${line}/a/b.txt`, `mkdir -p ${line}/a; echo ${line} > ${line}/a/b.txt`],
  commit: (line) => ["notes.md", `echo ${line} >> notes.md; git commit -qm ${line} notes.md`],
  pull: (line) => [
    "up.md",
    `(cd ../up; echo ${line} >> up.md; git commit -qam ${line}); git pull -q --no-rebase --no-edit ../up main`,
  ],
}

/** What the worker does in each of two rounds. Its second and third calls break the rules. */
const CALLS = (round: number): ((tools: Tools) => Promise<void>)[] => [
  ({ run }) => run(`sed -i.bak '1s/.*/${round === 1 ? "tried" : "mended"}/' src/app.txt; rm src/app.txt.bak`),
  ({ run }) => run("git show HEAD:notes.md > notes.md; echo worker > .env; rm -rf src/mine-* mine-*"),
  ({ write }) => write({ "stray.txt": "worker" }),
  ({ run }) => run(`sed -i.bak '1s/.*/new/' test/app.test.txt; rm test/app.test.txt.bak`),
]

test("whatever the user does while the model thinks or the checks run, nothing of theirs is lost or undone", async () => {
  const act = fc.option(fc.constantFrom(...Object.keys(ACTS)), { freq: 4 })
  const holds = fc.asyncProperty(fc.array(act, { minLength: 24, maxLength: 24 }), async (acts) => {
    const repo = useRepo(FILES)
    repo.sh("git clone -q -c user.name=Other -c user.email=other@example.com . ../up")
    const mine: [file: string, line: string][] = []
    const queue = [...acts]
    let head = repo.sh("git rev-parse HEAD")
    async function user() {
      const line = `mine-${mine.length}`
      const [file, command] = ACTS[queue.shift() ?? ""]?.(line) ?? []
      if (!file || !command) return
      repo.sh(command)
      mine.push([file, line])
      head = repo.sh("git rev-parse HEAD")
    }
    const round = (number: number) =>
      new Turns(async (tools) => {
        for (const call of CALLS(number)) await user().then(() => call(tools))
        await user()
      })
    const { report, events } = await carryOut(repo, SPEC, { rounds: [round(1), round(2)], onCheck: user })
    const expectAllThere = () => {
      for (const [file, line] of mine) expect(repo.read(file), file).toContain(`${line}\n`)
      expect(repo.sh("git rev-parse HEAD")).toBe(head)
    }
    expectAllThere()
    expect(report).toMatchObject({ passed: true, diffStat: ["test/app.test.txt +1 -1", "src/app.txt +1 -1"] })
    expect(events.findLast((event) => event.type === "ended")?.diff).not.toContain("mine")
    expect([repo.read("stray.txt"), repo.read(".env") ?? ""]).toEqual([
      undefined,
      expect.not.stringContaining("worker"),
    ])
    repo.sh(report.undo as string)
    expectAllThere()
    expect(repo.sh("head -qn1 src/app.txt test/app.test.txt")).toBe("broken\nold")
  })
  await fc.assert(holds, { seed: 12, numRuns: Number(process.env.RUNS ?? 6), endOnFailure: true })
}, 900_000)

test("a save during the worker's shell call that breaks a path rule is kept as a copy, and named first", async () => {
  const repo = useRepo(FILES)
  const play = new Turns(async ({ write, run }) => {
    await write({ "a-stray.txt": "worker", "src/app.txt": "mended" })
    await run("true", () => repo.write({ "notes.md": "mine" }))
  })
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  const [, copy = ""] = /^Passed in round 1\. .*: notes\.md \(copy: (.*)\)$/.exec(report.summary) ?? []
  expect([readFileSync(copy, "utf8"), report.putBack[0]]).toEqual(["mine", expect.stringMatching(/^notes\.md/)])
})

test("one that breaks no rule is named as being in the undo, though the command names its file", async () => {
  const repo = useRepo(FILES)
  const save = () => repo.write({ "test/app.test.txt": "mine" })
  const play = new Turns(({ run }) =>
    run("echo mended > src/app.txt").then(() => run("cat test/app.test.txt 2>&1", save)),
  )
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  expect(report.summary).toMatch(/^Passed in round 1\. In the diff and in undo, .*command: test\/app\.test\.txt$/)
})

test("a save while the worker's call waits for a permission is the user's", async () => {
  const repo = useRepo(FILES)
  const mine = { "notes.md": "mine", "src/b.txt": "mine" }
  const play = new Turns(({ ask }) => ask("echo mended > src/app.txt", () => repo.write(mine)))
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  expect([report.summary, report.diffStat]).toEqual(["Passed in round 1.", ["src/app.txt +1 -6"]])
})

test("saves in ignored folders outlast a worker that deletes those folders", async () => {
  const repo = useRepo({ ...FILES, ".gitignore": "data\nout\n", "data/a/old.txt": "old", "out/a/built": "" })
  const mine = { "data/a/old.txt": "mine", "data/a/new.txt": "mine", "data/b/new.txt": "mine", "out/a/notes": "mine" }
  const play = new Turns(async ({ run }) => {
    repo.write(mine)
    await run("rm -r data out; echo mended > src/app.txt")
  })
  const { report } = await carryOut(repo, { test_command: SPEC.test_command }, { rounds: [play] })
  expect([report.passed, ...Object.keys(mine).map(repo.read)]).toEqual([true, ...Object.values(mine)])
})

test("an untracked file that the worker overwrites is flagged, and undo brings it back", async () => {
  const repo = useRepo(FILES)
  repo.write({ "src/draft.txt": GAP })
  const { report } = await carryOut(repo, SPEC, { rounds: [{ "src/app.txt": "mended", "src/draft.txt": "worker" }] })
  expect(report.flagged).toEqual(["src/draft.txt: it drops work of the user's that git has no copy of"])
  repo.sh(report.undo as string)
  expect(repo.read("src/draft.txt")).toBe(GAP)
})

test("undo keeps later edits, next to the work or on its lines, and does nothing the second time", async () => {
  const repo = useRepo(FILES)
  const work = { "src/app.txt": "mended\n1\n2\n4\n5\nmore\n", "src/new.txt": "worker\n" }
  const { report } = await carryOut(repo, SPEC, { rounds: [work] })
  repo.write({ "src/app.txt": "top\nmended\nmine\n2\n4\n5\nmore of mine\n" })
  expect(repo.sh(report.undo as string)).toContain("but for the lines that you have written since in src/app.txt")
  repo.sh(report.undo as string)
  expect(Object.keys(work).map(repo.read)).toEqual(["top\nbroken\nmine\n2\n3\n4\n5\nmore of mine\n", undefined])
})

test("a pull during the worker's shell call is the user's", async () => {
  const repo = useRepo(FILES)
  repo.sh("git clone -q -c user.name=Other -c user.email=other@example.com . ../up")
  const play = new Turns(({ run }) => run("echo mended > src/app.txt", () => repo.sh(ACTS.pull?.("mine")[1] ?? "")))
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  expect([report.putBack, report.diffStat, repo.read("up.md")]).toEqual([[], ["src/app.txt +1 -6"], "up\nmine\n"])
})

test("so is what that pull brings to a file in which the user has a draft", async () => {
  const repo = useRepo({ ...FILES, "src/b.txt": GAP })
  repo.sh(`git clone -q -c user.name=Other -c user.email=other@example.com . ../up; printf 'mine\\n${GAP}' > src/b.txt
    cd ../up; echo theirs >> src/b.txt; git commit -qam theirs`)
  const pull = () => repo.sh("git pull -q --rebase --autostash ../up main")
  const { report } = await carryOut(repo, SPEC, {
    rounds: [new Turns(({ run }) => run("echo mended > src/app.txt", pull))],
  })
  repo.sh(report.undo as string)
  expect([report.diffStat, repo.read("src/b.txt")]).toEqual([["src/app.txt +1 -6"], `mine\n${GAP}theirs\n`])
})

test.each([
  ["adds a line", `broken\n${GAP}mine\n`],
  ["adds one next to the worker's", `broken\nmine\n${GAP}`],
  ["changes one", `broken\n${GAP.replace("4", "mine")}`],
  ["removes one", `broken\n${GAP.replace("4\n", "")}`],
])("a save that %s outlasts a worker that writes the file from what it read before", async (_, saved) => {
  const repo = useRepo(FILES)
  const play = new Turns(async ({ write }) => {
    repo.write({ "src/app.txt": saved, "src/new.txt": "mine\n" })
    await write({ "src/app.txt": `mended\n${GAP}`, "src/new.txt": "worker\n" })
  })
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  const files = () => ["src/app.txt", "src/new.txt"].map(repo.read)
  expect([report.passed, report.diffStat]).toEqual([true, ["src/app.txt +1 -1"]])
  expect(files()).toEqual([saved.replace("broken", "mended"), "mine\n"])
  repo.sh(report.undo as string)
  expect(files()).toEqual([saved, "mine\n"])
})

test("however the user's saves fall between a worker's reads and writes of one file, each is there once", async () => {
  const act = fc.tuple(fc.constantFrom("save", "save", "read", "write", "write"), fc.nat(20))
  const holds = fc.asyncProperty(fc.array(act, { minLength: 10, maxLength: 10 }), async (acts) => {
    const repo = useRepo(FILES)
    const lines = () => repo.read("src/app.txt")?.split("\n").slice(0, -1) ?? []
    const withLine = (all: string[], at: number, line: string) => all.toSpliced(1 + (at % all.length), 0, line)
    const mine: string[] = []
    const play = new Turns(async ({ write, run }) => {
      let known = lines()
      for (const [number, [act, at]] of acts.entries()) {
        if (act === "read") known = lines()
        else if (act === "write") {
          known = withLine(known, at, `worker-${number}`)
          await write({ "src/app.txt": `${known.join("\n")}\n` })
        } else {
          mine.push(`mine-${number}`)
          repo.write({ "src/app.txt": `${withLine(lines(), at, `mine-${number}`).join("\n")}\n` })
          await run("true")
        }
      }
      await write({ "src/other.txt": "work" })
    })
    const { report } = await carryOut(repo, { test_command: "true" }, { rounds: [play] })
    const having = (pattern: RegExp) => lines().filter((line) => pattern.test(line))
    expect(having(/mine/).sort()).toEqual(mine)
    repo.sh(report.undo as string)
    expect([having(/mine|worker/).sort(), having(/^\d/).join("")]).toEqual([mine, "12345"])
  })
  await fc.assert(holds, { seed: 12, numRuns: Number(process.env.RUNS ?? 4), endOnFailure: true })
}, 900_000)

test("a worker that has seen the save may format it", async () => {
  const repo = useRepo(FILES)
  const play = new Turns(async ({ write }) => {
    repo.write({ "src/app.txt": `broken\n${GAP}say('mine')\n` })
    await write({ "src/app.txt": `mended\n${GAP}say("mine");\n` })
  })
  const { report } = await carryOut(repo, SPEC, { rounds: [play] })
  expect([report.putBack, repo.read("src/app.txt")]).toEqual([[], `mended\n${GAP}say("mine");\n`])
})

test("work that the user stashes during the review has not passed", async () => {
  const repo = useRepo(FILES)
  const play = { rounds: [{ "src/app.txt": "mended" }], onReview: () => repo.sh("git stash -q") }
  expect((await carryOut(repo, { test_command: "true" }, play)).report.status).toBe("unchanged")
})

/** Plays a contract in a process of its own, and writes its events beside the project. */
const DOOMED = `
import { appendFileSync } from "node:fs"
import { carryOut } from ${JSON.stringify(join(import.meta.dirname, "harness.ts"))}
const [repo, spec, move] = JSON.parse(process.argv[1])
const onEvent = (event) => appendFileSync(repo.base + "/events", JSON.stringify(event) + "\\n")
await carryOut(repo, spec, { rounds: [move], onEvent })`

test.each([
  ["the old tests", "grep -q 'a + b' src/add.js && ! grep -q newer test/add.test.js"],
  ["the old code", "grep -q newer test/add.test.js && ! grep -q 'a + b' src/add.js"],
])("kill -9 while the checks run on %s loses nothing, and a resume passes", async (_, isThatRun) => {
  const repo = useRepo(NODE)
  const move = { "src/add.js": FIXED, "test/add.test.js": `${TESTS}// newer\n` }
  const [held, killed] = [join(repo.base, "held"), join(repo.base, "killed")]
  const spec = { test_command: `if ${isThatRun}; then touch ${held}; test -e ${killed} && exit 1; sleep 600; fi` }
  const args = ["--import", "tsx", "--input-type=module", "-e", DOOMED, JSON.stringify([repo, spec, move])]
  const child = spawn(process.execPath, args, { stdio: "inherit" })
  const exited = once(child, "exit")
  await until("the checks to run on the other files", () => existsSync(held))
  repo.write({ "notes.md": "mine" })
  child.kill("SIGKILL")
  await exited
  appendFileSync(killed, "")
  const files = () => ["src/add.js", "test/add.test.js", "notes.md"].map(repo.read)
  expect(files()).toEqual([...Object.values(move), "mine"])
  const past = readFileSync(join(repo.base, "events"), "utf8").trim().split("\n")
  const { report, workers } = await carryOut(repo, spec, { past: past.map((line) => JSON.parse(line)) })
  expect([report.passed, workers, files()]).toEqual([true, [], [...Object.values(move), "mine"]])
})
