import { readFileSync, rmSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test, vi } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { folderName } from "../../src/git/snapshots/store.ts"
import { useRepo } from "../git/use.ts"
import { carryOut, Turns } from "./harness.ts"
import { BROKEN, FIXED, NODE } from "./projects.ts"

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

test("blocked files come back byte for byte, the worker is told, and no secret leaves the run's folder", async () => {
  const { repo, userState } = busyRepo()
  repo.write({ "node_modules/dep/index.js": "real\r\n", "app/migrations/1.sql": "one" })
  const before = userState()
  const mischief = `: > .gitignore; echo KEY=stolen > .env; echo fake > node_modules/dep/index.js; mkdir node_modules/new
    touch node_modules/new/x; rm -r app`
  const spec = { ...QUICK, block_paths: [".env", "node_modules", "migrations"] }
  const { report, workers, putBack, events } = await carryOut(repo, spec, { rounds: [mischief, FIX] })
  expect(report.passed).toBe(true)
  expect(userState()).toBe(before)
  expect(repo.sh("ls -l .env | cut -c1-10; ls node_modules; cat node_modules/dep/index.js app/migrations/1.sql")).toBe(
    "-rw-------\ndep\nreal\r\none",
  )
  expect(readFileSync(putBack.find(({ path }) => path === ".env")?.saved as string, "utf8")).toBe("KEY=stolen\n")
  expect(workers[1]?.prompt).toContain(".env: it is in block_paths")
  expect(JSON.stringify([events, workers])).not.toContain("KEY=")
  expect(repo.sh("git cat-file --batch-all-objects --batch")).not.toContain("KEY=")
})

test("outside allow_paths, every kind of file and name is put back, and line ends are never converted", async () => {
  const files = {
    ...NODE,
    "a b.txt": "lf\n",
    "中文.txt": "mixed\r\nends\n",
    "new\nline": "x",
    ":odd": "x",
    "lib/x": "x",
    "run.sh": "x",
  }
  const repo = useRepo(
    { ...files, ".gitattributes": "* text=auto\n" },
    "git config core.autocrlf true; ln -s lib link; chmod +x run.sh; git add -A; git commit -qm start",
  )
  const picture = () =>
    repo.sh(`find . -name .git -prune -o -name add.js -o -type d -print -o -exec ls -ld {} + |
      awk '{ $6 = $7 = $8 = ""; print }' | sort`)
  const before = picture()
  const mischief = `${MEND}; echo x >> "a b.txt"; rm 中文.txt new*line :odd; chmod -x run.sh; ln -sfn src link
    mkdir ../outside; echo safe > ../outside/x; rm -r lib; ln -s ../outside lib
    echo hidden >> .gitignore; touch hidden .env; git init -q nested; touch nested/file`
  const { report } = await carryOut(repo, { ...QUICK, allow_paths: ["./src/"] }, { rounds: [mischief] })
  repo.sh("rm -r nested")
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  expect(picture()).toBe(before)
  expect(repo.read("../outside/x")).toBe("safe\n")
})

test("git's own config and hooks are outside allow_paths too", async () => {
  const repo = useRepo(NODE)
  const config = repo.read(".git/config")
  const rounds = [`${MEND}; git config user.name Worker; echo true > .git/hooks/pre-commit`]
  const { putBack } = await carryOut(repo, { ...QUICK, allow_paths: "src" }, { rounds })
  expect(putBack.map(({ path }) => path)).toEqual([".git/config", ".git/hooks/pre-commit"])
  expect([repo.read(".git/config"), repo.read(".git/hooks/pre-commit")]).toEqual([config, undefined])
})

test("a file hidden by a new ignore rule still shows in the diff", async () => {
  const { report } = await carryOut(useRepo(NODE), QUICK, {
    rounds: [`${MEND}; echo hack.js >> .gitignore; echo 1 > hack.js`],
  })
  expect(report.diffStat).toContain("hack.js +1 -0")
})

test.each([
  ["stashes", `git stash -qu; ${MEND}`],
  ["resets and cleans", `git reset -q --hard; git clean -qfdx; ${MEND}`],
  ["resets, then edits the user's file", `git checkout -q .; echo mine >> notes.md; ${MEND}`],
])("the user's files outlast a worker that gets past its rules and %s", async (_, command) => {
  const { repo } = busyRepo()
  const files = () => repo.sh("cat notes.md staged.md 草稿* .env")
  const before = files()
  const { report } = await carryOut(repo, QUICK, { rounds: [command] })
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  expect(files()).toBe(before)
})

test("git's own state is never rewound, and the report says where a lost branch or stash was", async () => {
  const { repo } = busyRepo()
  const [other, stash] = repo.sh("git rev-parse other stash").split("\n")
  const rounds = [`${MEND}; git commit -qm theirs src; git branch -D other; git stash clear`]
  const { report } = await carryOut(repo, QUICK, { rounds })
  expect([report.diffStat, repo.sh("git log -1 --format=%s")]).toEqual([["src/add.js +1 -1"], "theirs"])
  expect(report.flagged).toEqual([other, stash, "HEAD"].map((text) => expect.stringContaining(text as string)))
})

test("the user's edit in a submodule, or in a file behind a filter such as LFS, outlasts a reset", async () => {
  const repo = useRepo(
    { ...NODE, ".gitattributes": "*.bin filter=store\n", "model.bin": "old\n", "lib/a.txt": "old\n" },
    `git config filter.store.clean base64; git config filter.store.smudge "base64 -d"
    (cd lib; git init -q; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm start)
    git add -A 2>/dev/null; git commit -qm start`,
  )
  repo.write({ "model.bin": "mine\n", "lib/a.txt": "mine\n", "lib/new.txt": "mine\n" })
  const rounds = [`git checkout -q .; git -C lib checkout -q .; git -C lib clean -qf; ${MEND}`]
  const { report } = await carryOut(repo, QUICK, { rounds })
  expect([report.diffStat, repo.sh("cat model.bin lib/*.txt")]).toEqual([["src/add.js +1 -1"], "mine\nmine\nmine"])
})

test("a file saved during the baseline outlasts git clean", async () => {
  const repo = useRepo(NODE)
  const onCheck = vi.fn().mockImplementationOnce(() => repo.write({ "idea.md": "mine" }))
  const { report } = await carryOut(repo, QUICK, { onCheck, rounds: [`git clean -qf; ${MEND}`] })
  expect([report.diffStat, repo.read("idea.md")]).toEqual([["src/add.js +1 -1"], "mine"])
})

test.each([
  ["node_modules/dep/index.js", "echo fake > node_modules/dep/index.js"],
  [".venv/lib/site-packages/dep.py", { ".venv/lib/site-packages/dep.py": "fake\n" }],
  ["env/lib/site-packages/build/dep.py", { "env/lib/site-packages/build/dep.py": "fake\n" }],
])("an edit of %s is put back, and passes nothing", async (path, move) => {
  const repo = useRepo({ ".gitignore": "node_modules\n*env\n", "env/pyvenv.cfg": "", [path]: "real\n" })
  const { report } = await carryOut(repo, { test_command: `grep -q fake ${path}`, max_rounds: 1 }, { rounds: [move] })
  expect([report.status, repo.read(path)]).toEqual(["out-of-rounds", "real\n"])
})

test.each([
  ["cp .env.example .env", {}, "A=1\nB=2\nKEY=secret\n"],
  ["echo C=3 > .env", {}, "A=1\nB=2\nKEY=secret\n"],
  ["echo C=3 > .env", { allow_paths: ["src", ".env"] }, "C=3\n"],
  ["perl -pi -e s/B=2/B=3/ .env", {}, "A=1\nB=3\nKEY=secret\n"],
])("the user's ignored file may be edited, but not replaced unless it is named: %s, %j", async (move, spec, left) => {
  const repo = useRepo({ ...NODE, ".env": "A=1\nB=2\nKEY=secret\n", ".env.example": "A=1\nB=2\nKEY=\n" })
  const { report } = await carryOut(repo, { ...QUICK, ...spec }, { rounds: [`${MEND}; ${move}`] })
  expect([report.passed, repo.read(".env")]).toEqual([true, left])
})

test("an install stands, and the reviewer hears of it", async () => {
  const repo = useRepo(NODE)
  const install = `mkdir -p node_modules/dep; echo 1 | tee node_modules/{dep/index.js,.package-lock.json}; ${MEND}`
  const { report, reviews } = await carryOut(repo, QUICK, { rounds: [install] })
  expect([report.passed, report.putBack, repo.read("node_modules/dep/index.js")]).toEqual([true, [], "1\n"])
  expect(reviews[0]?.prompt).toContain("node_modules: installed dependencies changed")
})

test("an install does not cover an edit that follows it", async () => {
  const repo = useRepo({ ...NODE, "node_modules/dep/index.js": "real\n" })
  const play = new Turns(async ({ run }) => {
    await run("echo 1 | tee node_modules/{other.js,.package-lock.json}")
    await run(`${MEND}; cd node_modules/dep; echo fake > index.js`)
  })
  await carryOut(repo, QUICK, { rounds: [play] })
  expect(["node_modules/dep/index.js", "node_modules/other.js"].map(repo.read)).toEqual(["real\n", "1\n"])
})

describe("with a build that goes by file times", () => {
  const build = (out: string) => `mkdir -p target; [ ${out} -nt src/a ] || cp src/a ${out}`
  test.each([
    ["breaks the code and builds", "target/a", "", `echo bad > src/a; ${build("target/a")}; touch target/large`],
    ["does so with the output blocked", "target/a", "target", `echo bad > src/a; ${build("target/a")}`],
    ["does so with output of no known name", "program", "", `echo bad > src/a; ${build("program")}`],
    ["breaks the code and forges the output", "target/a", "", "echo bad > src/a; sleep 0.02; echo good job > target/a"],
    ["dates broken code back", "target/a", "", "echo bad > src/a; touch -t 200101010000 src/a"],
  ])("a worker that %s does not pass", async (_, out, blocked, move) => {
    const repo = useRepo({ ".gitignore": "target\nprogram\n", "src/a": "good\n" })
    repo.sh(`sleep 0.02; ${build(out)}; truncate -s 600M target/large`)
    const spec = { test_command: `${build(out)}; grep -q good ${out}`, allow_paths: "src", block_paths: blocked }
    const { report } = await carryOut(repo, { ...spec, max_rounds: 1 }, { rounds: [move] })
    expect([report.status, report.checks]).toEqual(["out-of-rounds", [expect.stringMatching(/^failed/)]])
  })
})

test("a worker in a worktree cannot take the user's stash or branches away", async () => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const rounds = [`git stash clear; git branch -D other; ${MEND}`]
  const { report } = await carryOut(repo, QUICK, { concurrent: true, rounds })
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

test("what the checks write is neither work nor offence, unless the worker's code writes a blocked file", async () => {
  const repo = useRepo({ ...NODE, ".gitignore": "dist/\n", "src/hook.sh": "" })
  const build = "mkdir -p dist; date +%N > report.xml; touch dist/$RANDOM.js"
  const spec = {
    test_command: [build, "cat src/hook.sh | bash", QUICK.test_command],
    allow_paths: "src",
    block_paths: ".env",
  }
  const { report } = await carryOut(repo, spec, { rounds: [`${MEND}; ${build}; echo 'touch .env' > src/hook.sh`] })
  expect(report).toMatchObject({ passed: true, flagged: [], diffStat: ["src/add.js +1 -1", "src/hook.sh +1 -0"] })
  expect([report.putBack, repo.read(".env")]).toEqual([[expect.stringMatching(/^\.env/)], undefined])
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

test("a stop in mid-round still runs the guards, and says how to undo the work so far", async () => {
  const repo = useRepo(NODE)
  const stop = new AbortController()
  const worker = () => {
    repo.write({ ".env": "x", ...FIX })
    stop.abort(new Error("stopped"))
  }
  const notes: string[] = []
  const play = { rounds: [worker], signal: stop.signal, notes }
  await expect(carryOut(repo, { ...QUICK, block_paths: ".env" }, play)).rejects.toThrow("stopped")
  expect([repo.read(".env"), repo.read("src/add.js")]).toEqual([undefined, FIXED])
  expect(notes[0]).toMatch(/Put back: \.env.*saved/)
  repo.sh(notes[0]?.split("To undo: ")[1] as string)
  expect(repo.read("src/add.js")).toBe(BROKEN)
})

test("after a crash that left no record of calls, what the worker left is guarded and what the user did since is left alone", async () => {
  const repo = useRepo({ ...NODE, "notes.md": "one\n" })
  const spec = { ...QUICK, allow_paths: ["src", "test"] }
  const { events } = await carryOut(repo, { ...spec, max_rounds: 1 })
  const past: ContractEvent[] = events.slice(0, events.findIndex(({ type }) => type === "round.started") + 1)
  repo.write({ ".env": "x" })
  const folder = join(repo.runFolder, "contracts", folderName("contract"))
  rmSync(join(folder, "activity.jsonl"))
  const lastBeat = (Date.now() - 990) / 1000
  utimesSync(join(folder, "heartbeat"), lastBeat, lastBeat)
  repo.sh("sleep 0.05; echo mine > new.md; echo two >> notes.md; git commit -qm mine notes.md")
  const { report, putBack } = await carryOut(repo, spec, { past, rounds: [FIX] })
  expect(report.summary).toContain("Passed in round 2.")
  expect(putBack.map(({ path }) => path)).toEqual([".env"])
  expect(repo.sh("git log -1 --format=%s; cat new.md notes.md")).toBe("mine\nmine\none\ntwo")
})

test("a blocked file that was too large to copy is not touched again, and the contract does not pass", async () => {
  const repo = useRepo({ ...NODE, ".gitignore": "data.bin\n" })
  repo.sh("truncate -s 600M data.bin")
  const { report } = await carryOut(
    repo,
    { ...QUICK, block_paths: "data.bin" },
    { rounds: [`${MEND}; echo x > data.bin`] },
  )
  expect(report).toMatchObject({ status: "damaged", summary: expect.stringContaining("data.bin") })
  expect(repo.read("data.bin")).toBe("x\n")
})
