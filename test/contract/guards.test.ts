import { join } from "node:path"
import { describe, expect, test, vi } from "vitest"
import { useRepo } from "../git/use.ts"
import { carryOut } from "./harness.ts"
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
