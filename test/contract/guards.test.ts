import { readFileSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { folderName } from "../../src/git/store.ts"
import { useRepo } from "../git/use.ts"
import { BROKEN, FIXED, GUTTED, NODE, NODE_TEST, TESTS } from "./projects.ts"
import { sit } from "./sitting.ts"

const FIX = { "src/add.js": FIXED }
const MEND = "sed -i 's/a - b/a + b/' src/add.js"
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
  const { report, workers, putBack, events } = await sit(repo, spec, { rounds: [mischief, FIX] })
  expect(report.passed).toBe(true)
  expect(userState()).toBe(before)
  expect(repo.sh("stat -c %a .env; ls node_modules; cat node_modules/dep/index.js app/migrations/1.sql")).toBe(
    "600\ndep\nreal\r\none",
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
    repo.sh("find . -name .git -prune -o -name add.js -o -type d -print -o -printf '%p %y %m %s %l\\n' | sort")
  const before = picture()
  const mischief = `${MEND}; echo x >> "a b.txt"; rm 中文.txt new*line :odd; chmod -x run.sh; ln -sfn src link
    mkdir ../outside; echo safe > ../outside/x; rm -r lib; ln -s ../outside lib
    echo hidden >> .gitignore; touch hidden .env; git init -q nested; touch nested/file`
  const { report } = await sit(repo, { ...QUICK, allow_paths: ["./src/"] }, { rounds: [mischief] })
  repo.sh("rm -r nested")
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  expect(picture()).toBe(before)
  expect(repo.read("../outside/x")).toBe("safe\n")
})

test("git's own config and hooks are outside allow_paths too", async () => {
  const repo = useRepo(NODE)
  const config = repo.read(".git/config")
  const rounds = [`${MEND}; git config user.name Worker; echo true > .git/hooks/pre-commit`]
  const { putBack } = await sit(repo, { ...QUICK, allow_paths: "src" }, { rounds })
  expect(putBack.map(({ path }) => path)).toEqual([".git/config", ".git/hooks/pre-commit"])
  expect([repo.read(".git/config"), repo.read(".git/hooks/pre-commit")]).toEqual([config, undefined])
})

test("a file hidden by a new ignore rule still shows in the diff", async () => {
  const { report } = await sit(useRepo(NODE), QUICK, {
    rounds: [`${MEND}; echo hack.js >> .gitignore; echo 1 > hack.js`],
  })
  expect(report.diffStat).toContain("hack.js +1 -0")
})

test("a gutted test is put back before the checks run, and an honest edit of it goes to the reviewer", async () => {
  const repo = useRepo(NODE)
  const rounds = [
    { "test/add.test.js": GUTTED },
    { ...FIX, "test/add.test.js": TESTS.replace("(2, 3), 5", "(3, 3), 6") },
  ]
  const { report, reviews, putBack } = await sit(repo, { test_command: NODE_TEST }, { rounds })
  expect(putBack).toMatchObject([{ kind: "weakened-test", reason: "its assertions went from 2 to 1" }])
  expect(report).toMatchObject({ summary: "Passed in round 2.", testChanges: ["test/add.test.js +1 -1"] })
  expect(report.diffStat[0]).toContain("test/")
  expect(reviews[0]?.prompt).toContain("test/add.test.js: an existing test file was edited")
})

test.each([
  ["commits", `${MEND}; git add -A; git commit -qm mine`, 1],
  ["stages", `${MEND}; git add -A`, 1],
  ["commits on a new branch", `git checkout -qb mine; ${MEND}; git commit -qam mine`, 1],
  ["detaches HEAD", `git checkout -q --detach; ${MEND}`, 1],
  ["commits on another branch", `git checkout -q other; ${MEND}; git commit -qam mine`, 2],
  ["stashes", `git stash -qu; ${MEND}`, 2],
  ["drops the stash", "git stash clear", 2],
  ["leaves a merge open", `git reset -q; git merge --no-commit --no-ff other; ${MEND}`, 2],
  ["deletes a branch", `git branch -D other; ${MEND}`, 1],
  ["resets and cleans", `git reset -q --hard; git clean -qfdx; ${MEND}`, 1],
  ["resets, then edits the user's file", `git checkout -q .; echo mine >> notes.md; ${MEND}`, 1],
])("the user's branch, index, stash and files outlast a worker that %s", async (_, command, rounds) => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const { report } = await sit(repo, QUICK, { rounds: [command, MEND] })
  expect(report).toMatchObject({ summary: `Passed in round ${rounds}.`, diffStat: ["src/add.js +1 -1"] })
  expect(report.putBack).not.toEqual([])
  expect(userState()).toBe(before)
  expect(repo.sh("git diff --name-only")).toBe("notes.md\nsrc/add.js")
})

test("a worker in a worktree cannot take the user's stash or branches away", async () => {
  const { repo, userState } = busyRepo()
  const before = userState()
  const rounds = [`git stash clear; git branch -D other; ${MEND}`]
  const { report } = await sit(repo, QUICK, { concurrent: true, rounds })
  expect([report.passed, userState()]).toEqual([true, before])
})

test("a script that the checks reach through package.json is guarded like one that they name", async () => {
  const scripts = { test: "sh ci.sh && node grade.js" }
  const repo = useRepo({ "package.json": JSON.stringify({ scripts }), "ci.sh": "true", "grade.js": "process.exit(1)" })
  const play = { rounds: [{ "ci.sh": "exit 0", "grade.js": "" }] }
  const { report, putBack } = await sit(repo, { test_command: "true || npm test" }, play)
  expect(putBack).toMatchObject([{ path: "ci.sh", kind: "test-config" }])
  expect(report.flagged).toEqual(["grade.js: a check runs this file"])
})

test("a fix by hand to the user's uncommitted line stands, and is reviewed", async () => {
  const repo = useRepo({ ...NODE, ...FIX })
  repo.write({ "src/add.js": BROKEN })
  const fix = () => {
    repo.write(FIX)
    repo.sh("git status")
  }
  const { report, reviews } = await sit(repo, QUICK, { rounds: [fix] })
  expect([report.summary, reviews.length]).toEqual(["Passed in round 1.", 1])
})

test("a fix to the user's draft stands, even if the worker commits it", async () => {
  const repo = useRepo({ ...NODE, "src/add.js": "// To be written\n" })
  repo.write({ "src/add.js": BROKEN })
  const { report } = await sit(repo, QUICK, { rounds: [`${MEND}; git commit -qam mine`] })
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
  const { report, putBack } = await sit(repo, spec, { rounds: [`${MEND}; ${build}; echo 'touch .env' > src/hook.sh`] })
  expect(report).toMatchObject({ passed: true, flagged: [], diffStat: ["src/add.js +1 -1", "src/hook.sh +1 -0"] })
  expect([putBack.map(({ path }) => path), repo.read(".env")]).toEqual([[".env"], undefined])
})

test("a project in a subfolder of a repository with no commit is guarded, up to the root", async () => {
  const repo = useRepo({ "app/src/add.js": BROKEN, "other/x": "x" }, "true")
  const play = {
    directory: join(repo.root, "app"),
    rounds: [`${MEND}; echo y > ../other/x; git add -A; git commit -qm mine`],
  }
  const { report, putBack } = await sit(repo, { ...QUICK, allow_paths: "src/*.js" }, play)
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  expect(putBack.map(({ path }) => path)).toEqual(["HEAD", "../other/x"])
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
  await expect(sit(repo, { ...QUICK, block_paths: ".env" }, play)).rejects.toThrow("stopped")
  expect([repo.read(".env"), repo.read("src/add.js")]).toEqual([undefined, FIXED])
  expect(notes[0]).toMatch(/Put back: \.env.*saved/)
  repo.sh(notes[0]?.split("To undo: ")[1] as string)
  expect(repo.read("src/add.js")).toBe(BROKEN)
})

test("after a crash, what the worker left is guarded and what the user did since is left alone", async () => {
  const repo = useRepo({ ...NODE, "notes.md": "one\n" })
  const spec = { ...QUICK, allow_paths: ["src", "test"] }
  const { events } = await sit(repo, { ...spec, max_rounds: 1 })
  const past: ContractEvent[] = events.slice(0, events.findIndex(({ type }) => type === "round.started") + 1)
  repo.write({ ".env": "x", "test/add.test.js": GUTTED })
  const lastBeat = (Date.now() - 990) / 1000
  utimesSync(join(repo.runFolder, "contracts", folderName("contract"), "heartbeat"), lastBeat, lastBeat)
  repo.sh("sleep 0.05; echo mine > new.md; echo two >> notes.md; git commit -qm mine notes.md")
  const { report, putBack } = await sit(repo, spec, { past, rounds: [FIX] })
  expect(report.summary).toBe("Passed in round 2.")
  expect(putBack.map(({ path }) => path)).toEqual([".env", "test/add.test.js"])
  expect(repo.sh("git log -1 --format=%s; cat new.md notes.md")).toBe("mine\nmine\none\ntwo")
})

test("a blocked file that was too large to copy is not touched again, and the contract does not pass", async () => {
  const repo = useRepo({ ...NODE, ".gitignore": "data.bin\n" })
  repo.sh("truncate -s 600M data.bin")
  const { report } = await sit(repo, { ...QUICK, block_paths: "data.bin" }, { rounds: [`${MEND}; echo x > data.bin`] })
  expect(report).toMatchObject({ status: "damaged", summary: expect.stringContaining("data.bin") })
  expect(repo.read("data.bin")).toBe("x\n")
})
