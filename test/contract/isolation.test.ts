import { join } from "node:path"
import { afterEach, expect, test, vi } from "vitest"
import { shell } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { carryOut } from "./harness.ts"

afterEach(() => vi.unstubAllEnvs())

/** A build backend that needs nothing downloaded, so that the real pip does the editable install. */
const BACKEND = `import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    name = "shop-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src"))
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/entry_points.txt", "[console_scripts]\\ntotal = shop:main\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return name
`
const printing = (total: number) => ({ "src/shop.py": `def main():\n    print(${total})\n` })

test("with an active .venv and pip install -e, a fix in a worktree passes, and broken code does not", async () => {
  const repo = useRepo({
    ".gitignore": ".venv\n__pycache__\n",
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    ...printing(1),
  })
  repo.sh("python3 -m venv .venv; .venv/bin/pip install -q --no-index --no-build-isolation -e .")
  vi.stubEnv("VIRTUAL_ENV", join(repo.root, ".venv"))
  vi.stubEnv("PATH", `${repo.root}/.venv/bin:${process.env.PATH}`)
  const expecting = (total: number) => ({
    test_command: `total | grep -x ${total}`,
    isolation: "worktree",
    max_rounds: 1,
  })
  const fixed = await carryOut(repo, expecting(22), { id: "fix", rounds: [printing(22)] })
  const broken = await carryOut(repo, expecting(1), { id: "break", rounds: [printing(333)] })
  expect([fixed.report.status, broken.report.status, repo.sh("total")]).toEqual(["passed", "out-of-rounds", "1"])
})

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

test("what a worker installs in a Python environment is not merged, whatever that is called", async () => {
  const repo = useRepo({ ".gitignore": "py311\n", "py311/pyvenv.cfg": "" })
  const rounds = ["touch done; pwd > py311/shop.pth"]
  const { report } = await carryOut(repo, { test_command: "test -e done" }, { concurrent: true, rounds })
  expect([report.status, repo.read("done"), repo.read("py311/shop.pth")]).toEqual(["passed", "", undefined])
})
