import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { isolate, keptWorktrees } from "../../src/git/worktree.ts"
import { type Repo, shell } from "./repo.ts"
import { useRepo } from "./use.ts"

const open = (repo: Repo, id = "step", directory = repo.root) =>
  isolate({ directory, runFolder: repo.runFolder, id, label: id, signal: new AbortController().signal })

test("a worktree starts from the user's files as they are, runs no hook, and goes if unchanged", async () => {
  const repo = useRepo({ ".gitignore": ".env\n.venv\n", "a.txt": "one\n", "gone.txt": "x" })
  repo.write({
    "a.txt": "two\n",
    "new 文.txt": "new\n",
    ".env": "key\n",
    ".venv/bin/pip": `#!${repo.root}/.venv/bin/python\n`,
  })
  repo.write({ ".git/hooks/post-checkout": `#!/bin/sh\ntouch "${repo.base}/hooked"` })
  repo.sh('rm gone.txt; chmod +x .git/hooks/post-checkout; ln -s "$PWD/a.txt" link')
  const { directory, finish } = await open(repo)
  expect(shell(directory, "git status --porcelain")).toBe(repo.sh("git status --porcelain"))
  expect(shell(directory, "cat a.txt new* .env .venv/bin/pip; readlink link")).toBe(
    `two\nnew\nkey\n#!${directory}/.venv/bin/python\n${directory}/a.txt`,
  )
  expect(await finish({ merge: true })).toEqual({ merged: false })
  expect([existsSync(directory), existsSync(join(repo.base, "hooked"))]).toEqual([false, false])
  expect(repo.sh("git worktree list | wc -l")).toBe("1")
})

test("a changed worktree is kept, is found again by its id, and merges with commits, modes and links", async () => {
  const repo = useRepo({ "a.txt": "one\n", "old/b.txt": "b" })
  const first = await open(repo)
  shell(first.directory, "echo two >> a.txt; git commit -qam mine; chmod +x a.txt; rm -r old; ln -s a.txt old")
  expect((await first.finish({ merge: false })).note).toContain(first.directory)
  expect([keptWorktrees(repo.runFolder), repo.read("a.txt")]).toEqual([[first.directory], "one\n"])
  const { merged, note } = await (await open(repo)).finish({ merge: true })
  expect([merged, repo.sh("test -x a.txt; cat old; git log --format=%s")]).toEqual([true, "one\ntwo\nstart"])
  repo.sh(note?.split("To undo: ")[1] as string)
  expect(repo.sh("git status --porcelain")).toBe("")
})

test.each([
  ["the same line", "echo theirs > a.txt", "echo mine > a.txt"],
  ["a deletion and an edit", "rm a.txt", "echo mine > a.txt"],
  ["the same new file", "echo theirs > b", "echo mine > b"],
  ["a file and a folder", "echo theirs > b", "mkdir b; echo mine > b/c"],
  ["a folder and a file", "mkdir b; echo theirs > b/c", "echo mine > b"],
  ["a clean-up of uncommitted work", "git clean -qf", "true"],
])("nothing at all is merged over %s", async (_, theirs, mine) => {
  const repo = useRepo({ "a.txt": "one\n" })
  repo.write({ "draft.txt": "draft" })
  const { directory, finish } = await open(repo)
  shell(directory, `${theirs}; echo fine > fine.txt`)
  const picture = () => repo.sh("grep -r --exclude-dir=.git '' . | sort")
  repo.sh(mine)
  const before = picture()
  expect(await finish({ merge: true })).toEqual({ merged: false, problem: expect.stringContaining(directory) })
  expect([picture(), existsSync(directory)]).toEqual([before, true])
})

test("several worktrees can be made at once, in a subfolder of a repository with no commit", async () => {
  const repo = useRepo({ "app/a.txt": "one" }, "true")
  const steps = await Promise.all(["x", "y", "z"].map((id) => open(repo, id, join(repo.root, "app"))))
  for (const [at, { directory }] of steps.entries()) shell(directory, `cp a.txt ${at}.txt`)
  await Promise.all(steps.map(({ finish }) => finish({ merge: true })))
  expect(repo.sh("ls app; git for-each-ref")).toBe("0.txt\n1.txt\n2.txt\na.txt")
})

test("failing to isolate is an error", async () => {
  const repo = useRepo({ "a.txt": "" })
  await expect(open(repo, "step", repo.base)).rejects.toThrow("is not a git repository")
})
