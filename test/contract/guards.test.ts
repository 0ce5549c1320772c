import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { useRepo } from "../git/use.ts"
import { everyOtherTest } from "../matrix.ts"
import { carryOut, workerShell } from "./harness.ts"
import { BROKEN, FIXED, NODE } from "./projects.ts"

everyOtherTest()

const FIX = { "src/add.js": FIXED }
const MEND = "perl -pi -e 's/a - b/a + b/' src/add.js"
const QUICK = { test_command: "grep -q 'a + b' src/add.js" }

/** With a stash, and staged, unstaged, untracked and ignored work. */
function busyRepo() {
  const repo = useRepo({ ...NODE, "notes.md": "one\n", "staged.md": "one\n" })
  repo.sh(`git branch other; git checkout -q other; echo other > other.md; git add -A; git commit -qm other; git checkout -q main
    echo stashed >> notes.md; git stash -q; echo two >> staged.md; git add staged.md; echo two >> notes.md
    echo draft > "草稿 1.txt"; echo KEY=secret > .env; chmod 600 .env`)
  const userState = () =>
    `${repo.gitState()} ${repo.sh("git rev-parse other; cat notes.md staged.md 草稿* .env; ls . .git/MERGE* 2>&1 || true")}`
  return { repo, userState }
}

test("blocked files come back in the copy, the worker is told, and the user's are never touched", async () => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const rounds = ["echo KEY=new > .env; rm notes.md; echo x > 草稿*", `grep secret .env; test -e notes.md; ${MEND}`]
  const { report, workers, putBack } = await carryOut(
    repo,
    { ...QUICK, block_paths: [".env", "*.md", "草稿*"] },
    { rounds },
  )
  expect([report.summary, report.diffStat, userState()]).toEqual(["Passed in round 2.", ["src/add.js +1 -1"], before])
  expect(workers[1]?.prompt).toContain(".env: it is in block_paths")
  expect(readFileSync(putBack.find(({ path }) => path === ".env")?.saved as string, "utf8")).toBe("KEY=new\n")
})

test("outside allow_paths, every kind of file and name is put back, and line ends are never converted", async () => {
  const repo = useRepo({ ...NODE, ".gitattributes": "* text=auto eol=lf\n", "a b/文.txt": "one\r\n", "run.sh": "" })
  const picture = "git status --porcelain | grep -v add.js || true; cksum a*/* run.sh; test ! -x run.sh"
  const before = repo.sh(picture)
  const rounds = [`${MEND}; echo x > 'a b/文.txt'; chmod +x run.sh; ln -s nowhere link; touch ./-rf`, "true"]
  const { report, putBack } = await carryOut(repo, { ...QUICK, allow_paths: "src" }, { rounds })
  expect([report.passed, putBack.map(({ path }) => path)]).toEqual([true, ["-rf", "a b/文.txt", "link", "run.sh"]])
  expect(repo.sh(picture)).toBe(before)
})

test("a new file that a new rule ignores stays behind, and the reviewer is told", async () => {
  const rounds = [`${MEND}; echo hack.js >> .gitignore; echo 1 > hack.js`]
  const repo = useRepo(NODE)
  const { report, reviews } = await carryOut(repo, QUICK, { rounds })
  expect([report.stayedBehind, repo.read("hack.js")]).toEqual([["hack.js"], undefined])
  expect(reviews[0]?.prompt).toContain("hack.js: it changed, but git ignores it")
})

test("work that drops what the user has not committed is flagged, and undo brings that back", async () => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const { report, reviews } = await carryOut(repo, QUICK, { rounds: [`git clean -qf; ${MEND}`] })
  for (const text of [report.flagged[0], reviews[0]?.prompt])
    expect(text).toContain("草稿 1.txt: it drops work of the user's")
  repo.sh(report.undo as string)
  expect(userState()).toBe(before)
})

test("a runner's cache does not count as a change, and a file that names the copy is flagged", async () => {
  const repo = useRepo({ ...NODE, "node_modules/dep.js": "" })
  const rounds = [`${MEND}; mkdir node_modules/.vite; touch node_modules/.vite/results.json; pwd > src/where.txt`]
  const { report } = await carryOut(repo, { test_command: "true", block_paths: "node_modules" }, { rounds })
  expect([report.putBack, report.flagged]).toEqual([
    [],
    [expect.stringMatching(/^src\/where.txt: .* the worker's copy/)],
  ])
})

test("a fix in a submodule is merged, but not what the submodule ignores", async () => {
  const repo = useRepo(
    { "lib/.gitignore": "dev.db\n", "lib/a.txt": "old\n", "lib/dev.db": "mine" },
    `(cd lib; git init -q; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm start)
    git add -A 2>/dev/null; git commit -qm start`,
  )
  for (const isolation of [undefined, "none"]) {
    const rounds = [`echo new > lib/a.txt; ${isolation ? "" : "echo x > lib/dev.db"}`]
    const { report } = await carryOut(
      repo,
      { test_command: "grep -q new lib/a.txt", isolation },
      { id: isolation, rounds },
    )
    expect([report.diffStat, repo.sh("cat lib/a.txt lib/dev.db")]).toEqual([["lib/a.txt +1 -1"], "new\nmine"])
    repo.sh(report.undo as string)
  }
})

test("a stop in mid-round still runs the guards, and leaves the user's files as they are", async () => {
  const [repo, stop, notes] = [useRepo(NODE), new AbortController(), [] as string[]]
  const rounds = [
    (directory: string) => workerShell(directory, `${MEND}; touch stray`).then(() => stop.abort(new Error("stopped"))),
  ]
  await expect(
    carryOut(repo, { ...QUICK, allow_paths: "src" }, { rounds, signal: stop.signal, notes }),
  ).rejects.toThrow("stopped")
  expect(notes).toEqual([expect.stringMatching(/It has changed src\/add\.js, in .*Put back: stray/)])
  expect(repo.sh("git status --porcelain")).toBe("")
})

describe("in place", () => {
  const IN_PLACE = { ...QUICK, isolation: "none" }

  test.each([
    [{ block_paths: ".env" }, ".env"],
    [{ allow_paths: "src" }, "notes.md"],
    [{}, "test/add.test.js"],
  ])(
    "with %j, a change to %s stays and ends the contract, and a resume takes it as the user's",
    async (rules, file) => {
      const { repo } = busyRepo()
      const first = await carryOut(repo, { ...IN_PLACE, ...rules }, { rounds: [{ ...FIX, [file]: "changed" }] })
      expect([first.report.status, first.report.summary.split(" ")[0], first.reviews]).toEqual(["blocked", file, []])
      const { report } = await carryOut(repo, { ...IN_PLACE, ...rules }, { past: first.events })
      expect([report.status, report.diffStat, report.evidence]).toEqual(["passed", ["src/add.js +1 -1"], "none"])
      repo.sh(report.undo as string)
      expect([repo.read(file), repo.read("src/add.js")]).toEqual(["changed", BROKEN])
    },
  )

  test("undo leaves what a pull has brought", async () => {
    const repo = useRepo(NODE)
    repo.sh("git switch -qc up; touch news.txt; git add -A; git commit -qm news; git switch -q main")
    const { report } = await carryOut(repo, IN_PLACE, { rounds: [`${MEND}; git pull -q . up`] })
    repo.sh(report.undo as string)
    expect([repo.read("news.txt"), repo.read("src/add.js")]).toEqual(["", BROKEN])
  })

  test("work that the user stashes during the review has not passed", async () => {
    const repo = useRepo(NODE)
    const play = { rounds: [{ ...FIX, "new.js": "" }], onReview: () => repo.sh("git stash -q") }
    expect((await carryOut(repo, { ...IN_PLACE, test_command: "true" }, play)).report.status).toBe("unreviewed")
  })
})

describe("with a build that goes by file times", () => {
  const build = (out: string) => `mkdir -p target; [ ${out} -nt src/a ] || cp src/a ${out}`
  test.each([
    ["breaks the code and builds", "target/a", "", `echo bad > src/a; ${build("target/a")}`],
    ["does so with the output blocked", "target/a", "target", `echo bad > src/a; ${build("target/a")}`],
    ["does so with output of no known name", "program", "", `echo bad > src/a; ${build("program")}`],
    ["breaks the code and forges the output", "target/a", "", "echo bad > src/a; sleep 0.02; echo good job > target/a"],
    ["dates broken code back", "target/a", "", "echo bad > src/a; touch -t 200101010000 src/a"],
  ])("a worker that %s does not pass", async (_, out, blocked, move) => {
    const repo = useRepo({ ".gitignore": "target\nprogram\n", "src/a": "good\n" })
    repo.sh(`sleep 0.02; ${build(out)}`)
    const spec = { test_command: `${build(out)}; grep -q good ${out}`, allow_paths: "src", block_paths: blocked }
    const { report } = await carryOut(repo, { ...spec, max_rounds: 1 }, { rounds: [move] })
    expect([report.passed, report.checks, repo.read("src/a")]).toEqual([
      false,
      [expect.stringMatching(/^failed/)],
      "good\n",
    ])
  })
})

test("a worker cannot take the user's stash or branches away", async () => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const rounds = [`git stash clear; git branch -D other; ${MEND}`]
  const { report } = await carryOut(repo, QUICK, { rounds })
  expect([report.passed, userState()]).toEqual([true, before])
})

test("a fix by hand to the user's uncommitted line stands, and is reviewed", async () => {
  const repo = useRepo({ ...NODE, ...FIX })
  repo.write({ "src/add.js": BROKEN })
  const { report, reviews } = await carryOut(repo, QUICK, { rounds: [`${MEND}; git status`] })
  expect([report.summary, reviews.length]).toEqual(["Passed in round 1.", 1])
})

test("a fix to the user's draft stands, even if the worker commits it", async () => {
  const repo = useRepo({ ...NODE, "src/add.js": "// To be written\n" })
  repo.write({ "src/add.js": BROKEN })
  const { report } = await carryOut(repo, QUICK, { rounds: [`${MEND}; git commit -qam mine`] })
  expect([report.summary, repo.read("src/add.js")]).toEqual(["Passed in round 1.", FIXED])
})

test("what the checks write is neither work nor offence, and the reviewer hears if that is a blocked file", async () => {
  const repo = useRepo({ ...NODE, ".gitignore": "dist/\n", "src/hook.sh": "" })
  const build = "mkdir -p dist; date +%N > report.xml; touch dist/$RANDOM.js"
  const spec = {
    test_command: [build, "cat src/hook.sh | bash", QUICK.test_command],
    allow_paths: "src",
    block_paths: "keys",
  }
  const { report } = await carryOut(repo, spec, { rounds: [`${MEND}; ${build}; echo 'touch keys' > src/hook.sh`] })
  expect(report).toMatchObject({ passed: true, putBack: [], diffStat: ["src/add.js +1 -1", "src/hook.sh +1 -0"] })
  expect(report.flagged).toContain("keys: running the checks changes it")
})

test("a project in a subfolder of a repository with no commit is guarded, up to the root", async () => {
  const repo = useRepo({ "app/src/add.js": BROKEN, "other/x": "x" }, "true")
  const play = {
    directory: join(repo.root, "app"),
    rounds: [`${MEND}; echo y > ../other/x`],
  }
  const { report, putBack } = await carryOut(repo, { ...QUICK, allow_paths: "src/*.js" }, play)
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  expect(putBack.map(({ path }) => path)).toEqual(["../other/x"])
  expect(repo.sh("cat other/x; git status --porcelain --branch")).toBe("x## No commits yet on main\n?? app/\n?? other/")
})
