import { existsSync, readdirSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import { pruneCopies } from "../../src/git/worktree/warm.ts"
import { shell, writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { carryOut, workerShell } from "./harness.ts"

const FILES = { ".gitignore": ".env\ndata\nnode_modules\n", "a.txt": "old\n" }
const MEND = { "a.txt": "new\n" }
const CHECK = "grep -q new a.txt"

/** A move that also tells what the command printed in the worker's folder. */
function seeing(command: string) {
  const seen = { directory: "", text: "" }
  async function move(directory: string) {
    writeFiles(directory, MEND)
    Object.assign(seen, { directory, text: (await workerShell(directory, command)).stdout.trim() })
  }
  return { seen, rounds: [move] }
}

describe("the warm copy", () => {
  test("serves the next contract, with nothing that the last one left, until it is pruned", async () => {
    const repo = useRepo({ ...FILES, "node_modules/dep.js": "real", "node_modules/same.js": "" })
    await setTimeout(50)
    const first = seeing(
      "echo fake | tee .env node_modules/dep.js ../beside .git/hooks/pre-commit; mkdir __pycache__ data",
    )
    await carryOut(repo, { test_command: CHECK }, first)
    const copiedAt = () => statSync(join(first.seen.directory, "node_modules/same.js")).ctimeMs
    const before = copiedAt()
    repo.sh("git checkout -q .")
    const second = seeing("cat node_modules/dep.js; ls -A . .git/hooks; test ! -e ../beside")
    await carryOut(repo, { test_command: CHECK }, { ...second, id: "second" })
    expect([second.seen.directory, copiedAt()]).toEqual([first.seen.directory, before])
    expect(second.seen.text).toBe("real.:\n.git\n.gitignore\na.txt\nnode_modules\n\n.git/hooks:")
    pruneCopies(dirname(repo.runFolder))
    expect([existsSync(first.seen.directory), repo.read("a.txt")]).toEqual([false, "new\n"])
  })

  test("is taken by no other contract, nor pruned, while it holds work that did not pass", async () => {
    const [repo, spec] = [useRepo(FILES), { test_command: CHECK, max_rounds: 1 }]
    const first = await carryOut(repo, spec, { rounds: [{ "half.txt": "" }] })
    await carryOut(repo, { test_command: "true" }, { id: "other", rounds: [{ "other.txt": "" }] })
    pruneCopies(dirname(repo.runFolder))
    const { report } = await carryOut(repo, spec, { past: first.events, rounds: [MEND] })
    expect([report.diffStat, repo.sh("git worktree list | wc -l")]).toEqual([["a.txt +1 -1", "half.txt +0 -0"], "1"])
  })

  test("is not taken for a run's own after its undo has removed it", async () => {
    const [repo, spec] = [useRepo(FILES), { test_command: CHECK, max_rounds: 1 }]
    const first = await carryOut(repo, spec, { rounds: [{ "half.txt": "" }] })
    repo.sh(first.report.undo as string)
    const other = await carryOut(repo, spec, { id: "other", rounds: [{ "other.txt": "" }] })
    expect(other.report.worktree).toBe(first.report.worktree)
    const { report } = await carryOut(repo, spec, { past: first.events, rounds: [MEND] })
    expect([report.diffStat, repo.read("other.txt")]).toEqual([["a.txt +1 -1"], undefined])
  })

  test("is the only one left after contracts that ran at once", async () => {
    const repo = useRepo(FILES)
    await Promise.all(
      ["x", "y", "z"].map((id) => carryOut(repo, { test_command: "true" }, { id, rounds: [{ [id]: "" }] })),
    )
    const places = readdirSync(join(dirname(repo.runFolder), "copies")).filter((name) => !name.includes("."))
    expect([places.length, repo.sh("ls x y z")]).toEqual([1, "x\ny\nz"])
  })
})

describe("the copy is faithful", () => {
  test("to a neighbour, an empty folder and 100 MB of ignored data", async () => {
    const repo = useRepo(FILES)
    repo.sh("mkdir empty data ../units; truncate -s 100M data/all; touch ../units/Cargo.toml")
    const test_command = ["test -d empty -a -s data/all -a -e ../units/Cargo.toml", CHECK]
    const { report } = await carryOut(repo, { test_command }, { rounds: [MEND] })
    expect([report.summary, report.inPlace]).toEqual(["Passed in round 1.", undefined])
  })

  test("to a package manager's record of where it installed", async () => {
    const repo = useRepo(FILES)
    repo.write({ "node_modules/.pnpm-workspace-state-v1.json": JSON.stringify({ projects: { [repo.root]: {} } }) })
    const test_command = ['grep -qF "\\"$PWD\\"" node_modules/.pnpm-workspace-state-v1.json', CHECK]
    expect((await carryOut(repo, { test_command }, { rounds: [MEND] })).report.summary).toBe("Passed in round 1.")
  })

  test("to a sparse checkout, so the worker's diff is only its work", async () => {
    const repo = useRepo({ ...FILES, "in/b.txt": "", "out/c.txt": "" })
    repo.sh("git sparse-checkout set in")
    const play = seeing("git diff --name-status")
    const { report } = await carryOut(repo, { test_command: CHECK, isolation: "worktree" }, play)
    expect([play.seen.text, shell(report.worktree as string, "git diff --name-status")]).toEqual([
      "M\ta.txt",
      "M\ta.txt",
    ])
  })

  test("but has its own Compose project", async () => {
    const play = seeing("echo $COMPOSE_PROJECT_NAME")
    await carryOut(useRepo({ ...FILES, ".env": "COMPOSE_PROJECT_NAME=shop\n" }), { test_command: CHECK }, play)
    expect(play.seen.text).toMatch(/^workflow-[\da-f]+$/)
  })

  test("to a linked worktree, whose repository gets no hook of the worker's, and keeps what the user pulls", async () => {
    const repo = useRepo(FILES)
    repo.sh(`git worktree add -q -b topic ../linked; echo up > up.md; git add -A; git commit -qm up`)
    const directory = join(repo.base, "linked")
    async function worker(copy: string) {
      shell(directory, "git pull -q . main")
      await workerShell(copy, 'echo new > a.txt; touch "$(git rev-parse --git-common-dir)/hooks/pre-commit"')
    }
    await carryOut(repo, { test_command: CHECK, allow_paths: "a.txt" }, { directory, rounds: [worker] })
    expect([shell(directory, "cat a.txt up.md"), repo.read(".git/hooks/pre-commit")]).toEqual(["new\nup", undefined])
  })
})

describe("where a copy will not do, the contract works in place and says why", () => {
  const HERE = '[ "$(cat .git/only-here)" ]'

  test.each([
    ["a check passes only in the project", [HERE, CHECK], "but passes in your folder"],
    ["a red check fails for another reason in the copy", [`${HERE} && ${CHECK}`, "true"], "only-here"],
  ])("%s", async (_, test_command, why) => {
    const repo = useRepo(FILES)
    repo.write({ ".git/only-here": "1" })
    const noisy = test_command.map(
      (command) => `${command} || { test ! -e .git/only-here || echo a.txt is old; false; }`,
    )
    const { report, workers } = await carryOut(repo, { test_command: noisy }, { rounds: [MEND], failures: "different" })
    expect([report.status, report.inPlace]).toEqual(["passed", expect.stringContaining(why)])
    expect(workers.map(({ directory }) => directory)).toEqual([repo.root])
  })

  test("a check names the project's folder", async () => {
    const repo = useRepo(FILES)
    const { report } = await carryOut(repo, { test_command: `cd "${repo.root}" && ${CHECK}` }, { rounds: [MEND] })
    expect([report.status, report.inPlace]).toEqual(["passed", expect.stringContaining(`names ${repo.root}`)])
  })

  test.each([
    ["git-crypt", undefined],
    ["other-keys", expect.stringContaining("could not be copied")],
  ])("a filter needs keys in .git/%s", async (folder, inPlace) => {
    const filter = `sh -c 'test -e "$(git rev-parse --git-dir)/${folder}/key" && base64'`
    const repo = useRepo(
      { ...FILES, ".gitattributes": "*.key filter=crypt\n", "a.key": "secret" },
      `mkdir .git/${folder}; touch .git/${folder}/key`,
    )
    writeFiles(repo.base, { "clean.sh": filter })
    repo.sh(
      `git config filter.crypt.clean "sh ${repo.base}/clean.sh"; git config filter.crypt.required true; git add -A; git commit -qm start`,
    )
    const spec = { test_command: CHECK, max_rounds: 1 }
    const { events: past } = await carryOut(repo, spec, { rounds: [{ "a.txt": "wrong\n" }] })
    const { report } = await carryOut(repo, spec, { past, rounds: [MEND] })
    expect([report.status, report.inPlace]).toEqual(["passed", inPlace])
  })
})
