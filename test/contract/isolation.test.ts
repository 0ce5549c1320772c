import { expect, test } from "vitest"
import { shell } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { carryOut } from "./harness.ts"

test("a check that would test the user's files from a worktree cannot run, and no worker starts", async () => {
  const repo = useRepo({ "a.txt": "" })
  const { report, workers } = await carryOut(repo, { test_command: `cd "${repo.root}" && true`, isolation: "worktree" })
  expect([report.status, workers]).toEqual(["cannot-run", []])
  expect(report.summary).toContain(`names ${repo.root}`)
})

test("a worker's settings, commits and branches stay in its worktree, and the contract's branch reaches the user", async () => {
  const repo = useRepo({ "a.txt": "old\n" })
  repo.write({ "draft.txt": "draft" })
  const [state, config] = [repo.gitState(), repo.read(".git/config")]
  const worker = "git config core.hooksPath x; git branch stray; echo new > a.txt; git add -A; git commit -qm all"
  const spec = { test_command: "grep -q new a.txt", isolation: "worktree", branch: "work" }
  const { report } = await carryOut(repo, spec, { rounds: [worker] })
  expect([report.status, repo.gitState(), repo.read(".git/config")]).toEqual(["passed", state, config])
  expect(repo.sh("git branch --format='%(refname:short)'; git log --all --oneline -- draft.txt")).toBe("main\nwork")
  shell(report.worktree as string, "git commit -q --allow-empty -m mine a.txt")
  expect(repo.sh("git merge -q work; cat a.txt")).toBe("new")
})

test.each(["py311\n", ""])(
  "what a worker installs in a Python environment is not merged, with the rules %j",
  async (rules) => {
    const repo = useRepo({ ".gitignore": rules })
    repo.write({ "py311/pyvenv.cfg": "" })
    const { report } = await carryOut(
      repo,
      { test_command: "test -e done" },
      { rounds: ["touch done; pwd > py311/shop.pth"] },
    )
    expect([report.status, repo.read("done"), repo.read("py311/shop.pth")]).toEqual(["passed", "", undefined])
  },
)
