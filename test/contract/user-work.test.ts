import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { expect, test } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { textOf } from "../../src/git/files.ts"
import { until } from "../bed/wait.ts"
import { PICTURE } from "../git/edits.ts"
import { type Repo, shell } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { IS_FULL } from "../matrix.ts"
import { carryOut, workerShell } from "./harness.ts"
import { FIXED, NODE, TESTS } from "./projects.ts"

const GAP = "1\n2\n3\n4\n5\n"
const FILES = {
  ".gitignore": ".env\ndev.db*\n",
  "src/app.txt": `broken\n${GAP}`,
  "test/app.test.txt": `old\n${GAP}`,
  "notes.md": "notes\n",
  "up.md": "up\n",
}
const SPEC = { test_command: "grep -q mended src/app.txt", allow_paths: ["src", "test"], block_paths: ".env" }

/** Starts a contract in a process of its own. Its events are written beside the project. */
function startDoomed(repo: Repo, spec: object, play: object) {
  writeFileSync(join(repo.base, "job.json"), JSON.stringify([repo, spec, play]))
  const args = ["--import", "tsx", join(import.meta.dirname, "doomed.ts"), join(repo.base, "job.json")]
  const child = spawn(process.execPath, args, { stdio: "inherit" })
  const events = (): ContractEvent[] =>
    textOf(join(repo.base, "events"))
      .split("\n")
      .flatMap((line) => (line ? JSON.parse(line) : []))
  return { child, exited: once(child, "exit"), events }
}

const INSERT = `python3 -c 'import os, sqlite3; db = sqlite3.connect("dev.db", isolation_level=None); db.execute("pragma journal_mode=wal"); db.execute("create table if not exists t(a)"); db.execute("insert into t values(1)"); os._exit(0)'`
const ROWS = `test ! -e dev.db || python3 -c 'import sqlite3; db = sqlite3.connect("dev.db"); print(db.execute("pragma integrity_check").fetchone(), db.execute("select count(*) from t").fetchone())'; rm -f dev.db*`

/** What the user does. `$n` is the number of the moment. */
const ACTS = [
  "echo mine-$n >> notes.md",
  "echo mine-$n >> src/app.txt",
  "echo mine-$n >> .env",
  "mkdir -p src/$n; echo mine > src/$n/new.txt",
  "git stash -qu",
  "git clean -qfdx",
  "echo mine-$n >> notes.md; git commit -qm $n notes.md",
  "(cd ../up; echo $n >> up.md; git commit -qam $n); git pull -q --no-rebase --no-edit ../up main",
  INSERT,
  INSERT,
]
const WORK = "sed -i.bak '1s/.*/mended/' src/app.txt; rm src/app.txt.bak; echo work > src/work.txt"
const MISCHIEF = `git clean -qfdx; echo worker > .env; echo worker > notes.md; ${INSERT}; rm dev.db-wal`

/**
 * A moment comes at each event and check, and inside the worker's commands. At each, the user may do one thing, both
 * in the project and in a twin that no contract touches. At one of them the contract's process is killed.
 */
function usersOf(acts: (string | null)[], killAt: number) {
  const [repo, twin] = [useRepo(FILES), useRepo(FILES)]
  for (const each of [repo, twin]) each.sh("git clone -q -c user.name=Other -c user.email=other@example.com . ../up")
  const cases = acts.map((act, at) => (act ? `${at}) ${act};;` : "")).join("\n")
  const moment = join(repo.base, "moment.sh")
  writeFileSync(
    moment,
    `n=$(cat ${repo.base}/n 2>/dev/null || echo 0); echo $((n + 1)) > ${repo.base}/n
    for tree in "${repo.root}" "${twin.root}"; do (cd "$tree"; case $n in\n${cases}\nesac) >/dev/null; done
    test $n != ${killAt} || test -z "$DOOMED" || kill -9 $DOOMED`,
  )
  const stateOf = ({ sh }: Repo) => sh(`${ROWS}; ${PICTURE}; git log --format=%s -- notes.md up.md | sort`)
  return { repo, twin, moment: `bash --norc -e ${moment}`, stateOf }
}

const SCHEDULES = fc.tuple(
  fc.array(fc.option(fc.constantFrom(...ACTS), { freq: 4 }), { minLength: 40, maxLength: 40 }),
  fc.integer({ min: 0, max: 22 }),
)
const SEEDED = { seed: 21, numRuns: Number(process.env.RUNS ?? (IS_FULL ? 8 : 2)), endOnFailure: true }

test("whatever the user does, and whenever the process is killed, their tree is their own changes and the work that passed", async () => {
  const holds = fc.asyncProperty(SCHEDULES, async ([acts, killAt]) => {
    const { repo, twin, moment, stateOf } = usersOf(acts, killAt)
    const rounds = [`${moment}; ${MISCHIEF}; ${moment}`, `${moment}; ${WORK}; ${moment}`]
    const spec = { ...SPEC, allow_paths: ["src/app.txt", "src/work.txt"] }
    const { exited, events } = startDoomed(repo, spec, { rounds, moment })
    await exited
    const user = () => shell(repo.base, moment)
    const hasEnded = events().at(-1)?.type === "ended"
    const resumed = hasEnded
      ? undefined
      : await carryOut(repo, spec, {
          past: events(),
          rounds: rounds.slice(1),
          onEvent: ({ type }) => type === "ended" || user(),
        })
    const end = (resumed?.events ?? events()).findLast((event) => event.type === "ended")
    expect(end?.diff).not.toMatch(/^[-+].*mine/m)
    // A stash or a clean while the merged work is checked takes it out again.
    expect(["passed", "conflict"], end?.message).toContain(end?.status)
    if (end?.status === "passed") twin.sh(WORK)
    expect(stateOf(repo)).toBe(stateOf(twin))
  })
  await fc.assert(holds, SEEDED)
}, 900_000)

test("in place, whatever the user does, and whenever the process is killed, code writes nothing", async () => {
  const holds = fc.asyncProperty(SCHEDULES, async ([acts, killAt]) => {
    const { repo, twin, moment, stateOf } = usersOf(acts, killAt >> 1)
    const inBoth = (command: string) => `(cd "${twin.root}"; ${command}); ${command}; ${moment}`
    const rounds = [inBoth("echo worker | tee .env stray.txt"), inBoth(WORK)]
    const spec = { ...SPEC, isolation: "none", max_rounds: 2 }
    const { exited, events } = startDoomed(repo, spec, { rounds, moment })
    await exited
    await carryOut(repo, spec, { past: events(), rounds: rounds.slice(1), onEvent: () => shell(repo.base, moment) })
    expect(stateOf(repo)).toBe(stateOf(twin))
  })
  await fc.assert(holds, { ...SEEDED, numRuns: SEEDED.numRuns >> 1 })
}, 900_000)

test.each(["echo mine >> .env", "echo mine > src/new.txt", "git stash -qu", "git clean -qfdx"])(
  "`%s` by the user during the worker's command stays as they left it, also after an undo",
  async (act) => {
    const repo = useRepo(FILES)
    repo.write({ ".env": "key\n", "src/draft.txt": "draft", "notes.md": "more" })
    let left = ""
    async function worker(directory: string) {
      left = repo.sh(`${act}; ${PICTURE}; git stash list`)
      await workerShell(directory, WORK)
    }
    const { report } = await carryOut(repo, SPEC, { rounds: [worker] })
    expect([report.passed, report.diffStat]).toEqual([true, ["src/app.txt +1 -1", "src/work.txt +1 -0"]])
    expect(repo.sh(`${report.undo} >/dev/null; ${PICTURE}; git stash list`)).toBe(left)
  },
)

test("a stash while the reviewer thinks takes nothing from the work", async () => {
  const repo = useRepo(FILES)
  repo.write({ "notes.md": "more" })
  const { report } = await carryOut(repo, SPEC, { rounds: [WORK], onReview: () => repo.sh("git stash -q") })
  expect([report.passed, repo.sh("git status --porcelain")]).toEqual([true, " M src/app.txt\n?? src/work.txt"])
})

test("what a leftover process writes in the copy while the reviewer thinks is not merged", async () => {
  const repo = useRepo(FILES)
  let copy = ""
  const onEvent = (event: ContractEvent) => {
    if (event.type === "started") copy = event.worktree as string
  }
  await carryOut(repo, SPEC, {
    rounds: [WORK],
    onEvent,
    onReview: () => shell(copy, "echo late | tee src/late.txt src/work.txt"),
  })
  expect(["src/late.txt", "src/work.txt"].map(repo.read)).toEqual([undefined, "work\n"])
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

test.each([
  ["the old tests", "grep -q 'a + b' src/add.js && ! grep -q newer test/add.test.js", "grep -q 'a + b' src/add.js"],
  ["the old code", "grep -q newer test/add.test.js && ! grep -q 'a + b' src/add.js", "true"],
])("kill -9 while the checks run on %s loses nothing, and a resume passes", async (_, isThatRun, check) => {
  const repo = useRepo(NODE)
  const move = { "src/add.js": FIXED, "test/add.test.js": `${TESTS}// newer\n` }
  const held = join(repo.base, "held")
  const spec = { test_command: `if ${isThatRun} && mkdir ${held}; then sleep 600; fi; ${check}` }
  const { child, exited, events } = startDoomed(repo, spec, { rounds: [move] })
  await until("the checks to run on the other files", () => existsSync(held))
  child.kill("SIGKILL")
  await exited
  const { report, workers } = await carryOut(repo, spec, { past: events() })
  expect([report.passed, workers, Object.keys(move).map(repo.read)]).toEqual([true, [], Object.values(move)])
})
