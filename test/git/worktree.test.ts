import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { folderName } from "../../src/git/snapshots/store.ts"
import { isolate } from "../../src/git/worktree/isolate.ts"
import { keptWorktrees, Worktree } from "../../src/git/worktree/worktree.ts"
import { until } from "../bed/wait.ts"
import { type Repo, shell } from "./repo.ts"
import { useRepo } from "./use.ts"

const never = new AbortController().signal
const open = (repo: Repo, id = "step", directory = repo.root, signal = never) =>
  isolate({ directory, runFolder: repo.runFolder, id, label: id, signal })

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

test("what a worker installs is not merged, whatever the environment is called", async () => {
  const repo = useRepo({ ".gitignore": "py311\n", "py311/pyvenv.cfg": "" })
  const { directory, finish } = await open(repo)
  shell(directory, "touch py311/installed new.txt")
  await finish({ merge: true })
  expect([repo.read("new.txt"), repo.read("py311/installed")]).toEqual(["", undefined])
})

test("an ignored file keeps its worktree, whatever its folder is called", async () => {
  const { directory, finish } = await open(useRepo({ ".gitignore": "out\n" }))
  shell(directory, "mkdir out; echo 1,2 | tee out/results.csv new.txt")
  expect((await finish({ merge: true })).note).toContain("Git ignores out/results.csv")
  expect(shell(directory, "cat out/results.csv")).toBe("1,2")
})

test("an ignored file is never merged, and keeps its worktree", async () => {
  const repo = useRepo({ ".gitignore": "dev.db\n", "dev.db": "mine" })
  const { directory, finish } = await open(repo)
  shell(directory, "echo migrated | tee dev.db new.txt")
  expect((await finish({ merge: true })).note).toContain(
    `Git ignores dev.db, so its changes there stay in ${directory}`,
  )
  expect([repo.read("new.txt"), repo.read("dev.db"), shell(directory, "cat dev.db")]).toEqual([
    "migrated\n",
    "mine",
    "migrated",
  ])
})

test("a write through a link stays in the worktree, however the link is spelled", async () => {
  const repo = useRepo({ "..data/x": "mine", "b/c": "mine" })
  repo.sh(`ln -s "$PWD" ../alias; ln -s ..data/x 1; ln -s "$PWD/..data/x" 2; ln -s "../my project/b/c" 3
    ln -s ${repo.base}/alias/b/c 4; ln -s ../alias/b 5; echo beside > ../beside; ln -s ../beside 6`)
  const { directory } = await open(repo)
  const read = shell(directory, "for f in 1 2 3 4 5/c; do echo $f >> $f; done; cat ..data/x b/c 6")
  expect([read, repo.sh("cat ..data/x b/c")]).toEqual(["mine1\n2\nmine3\n4\n5/c\nbeside", "minemine"])
})

/** A repository with a second branch, a stash, and every kind of uncommitted work. */
function busyRepo() {
  const repo = useRepo({ "a.txt": "1\n2\n3\n4\n5\n", "b.txt": "b\n", "gone.txt": "x\n" })
  repo.sh("git branch other; git tag v1; echo stashed > b.txt; git stash -q; rm gone.txt")
  repo.write({ "a.txt": "mine\n2\n3\n4\n5\n", "draft.txt": "secret\n" })
  const all = () =>
    `${repo.gitState()} ${repo.sh("git for-each-ref; cat .git/config .git/info/exclude; ls .git/hooks")}`
  return { repo, all }
}

test("nothing that git does in a worktree changes the user's settings, hooks, refs or stash", async () => {
  const { repo, all } = busyRepo()
  repo.sh(`git config 'alias.a.b' 'x "y" \\z'; git config include.path ../shared; git config -f shared my.key on`)
  const before = all()
  const { directory, finish } = await open(repo)
  expect(shell(directory, "git config alias.a.b; git config my.key; git describe --tags")).toBe('x "y" \\z\non\nv1')
  shell(
    directory,
    `git config core.hooksPath x; touch "$(git rev-parse --git-common-dir)/hooks/pre-push"; git remote add far away
    git branch -D other; git tag -d v1; git stash clear; git stash -u; git stash pop; git gc -q --prune=now`,
  )
  expect(all()).toBe(before)
  await finish({ merge: true })
  expect([all(), repo.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""])
})

test("a worker's branch reaches the user's repository without the user's uncommitted work", async () => {
  const { repo } = busyRepo()
  const { directory, finish } = await open(repo)
  shell(
    directory,
    `git checkout -qb feature; echo new > new.txt; git add -A; git commit -qm one
    printf 'mine\\n2\\n3\\n4\\ntheirs\\n' > a.txt; git commit -qam 两`,
  )
  const { note } = await finish({ merge: false })
  expect(note).toMatch(/taken out of its commits.*left the branch feature.*kept: /)
  expect(repo.sh("git log --format=%s --name-status main..feature; git show feature:a.txt")).toBe(
    "两\n\nM\ta.txt\none\n\nA\tnew.txt\n1\n2\n3\n4\ntheirs",
  )
  expect(repo.sh("git log --all --oneline -- draft.txt; git cat-file -t $(git hash-object draft.txt) || true")).toBe("")
  expect(shell(directory, "git branch --show-current; git status --porcelain")).toBe(
    `feature\n${repo.sh("git status --porcelain")}`,
  )
  repo.sh(`git fsck; git worktree remove --force "${directory}"`)
})

test("commits keep their ids, later steps may add to a branch of the run, and a branch of the user's is not moved", async () => {
  const repo = useRepo({ "a.txt": "one\n" }, "git add -A; git commit -qm start; git branch other")
  repo.write({ "draft.txt": "draft" })
  async function commitOn(id: string, branch: string) {
    const { directory, finish } = await open(repo, id)
    const commit = shell(
      directory,
      `git checkout -q ${branch}; echo ${id} > a.txt; git commit -qam ${id}; git rev-parse HEAD`,
    )
    shell(directory, "git checkout -q --detach main")
    return { commit, ...(await finish({ merge: false })) }
  }
  await commitOn("x", "-b feature")
  expect((await commitOn("y", "feature")).commit).toBe(repo.sh("git rev-parse feature"))
  const { commit, note } = await commitOn("z", "other")
  expect(note).toContain(`on the branch other-${commit.slice(0, 7)}`)
  expect(repo.sh(`git rev-parse other other-${commit.slice(0, 7)}`)).toBe(`${repo.sh("git rev-parse main")}\n${commit}`)
  expect(keptWorktrees(repo.runFolder)).toEqual([])
})

test("a linked worktree with nothing beside it, as version 0.1 left them, is taken up and kept again", async () => {
  const { repo, all } = busyRepo()
  const root = join(repo.runFolder, "worktrees", folderName("old"))
  repo.sh(`git worktree add -q -b work ${root}; touch ${root}.ready; echo half > ${root}/b.txt`)
  const before = all()
  const worktree = new Worktree(repo.root, repo.runFolder, "old")
  expect(worktree.exists).toBe(true)
  await worktree.reopen(never)
  shell(root, "git config core.hooksPath x; git branch stray")
  await worktree.keep("work")
  expect([all(), shell(root, "git branch --show-current; git status --porcelain")]).toEqual([before, "work\n M b.txt"])
  repo.sh(`git worktree remove --force ${root}`)
})

test("a worktree that a crash left with no .git is taken up", async () => {
  const repo = useRepo({ "a.txt": "one\n" })
  const first = await open(repo)
  shell(first.directory, "echo two > a.txt; mv .git $PWD.own/git")
  expect([(await (await open(repo)).finish({ merge: true })).merged, repo.read("a.txt")]).toEqual([true, "two\n"])
})

test("a stop while 8 worktrees are being made ends the copying, and leaves nothing behind", async () => {
  const repo = useRepo({ ".gitignore": "node_modules\n" })
  repo.sh("mkdir node_modules; cd node_modules; seq 3000 | xargs touch")
  const stop = new AbortController()
  const made = Promise.allSettled([..."12345678"].map((id) => open(repo, id, repo.root, stop.signal)))
  const folder = join(repo.runFolder, "worktrees")
  const copying = () =>
    existsSync(folder) && readdirSync(folder).some((name) => existsSync(join(folder, name, "node_modules")))
  await until("the copying to start", copying)
  stop.abort(new Error("stopped"))
  expect(await made).toEqual(Array(8).fill({ status: "rejected", reason: stop.signal.reason }))
  expect([readdirSync(folder), repo.sh("git worktree list | wc -l")]).toEqual([[], "1"])
})

test("a branch that cannot be brought over keeps its worktree, and the merge is still reported", async () => {
  const repo = useRepo({ "a.txt": "one\n" })
  const { directory, finish } = await open(repo)
  shell(directory, "git checkout -qb fix/a; echo two > a.txt; git commit -qam two")
  repo.sh("git branch fix")
  expect(await finish({ merge: true })).toEqual({
    merged: true,
    note: expect.stringContaining("To undo"),
    problem: expect.stringMatching(/kept in .*'refs\/heads\/fix' exists/),
  })
  expect(shell(directory, "git log -1 --format=%s fix/a")).toBe("two")
})

test.each([".git/hooks", "own-hooks"])(
  "a worker can push its own files, but not the user's uncommitted work, and the hooks in %s still run",
  async (hooks) => {
    const repo = useRepo({ "a.txt": "old\n" })
    const hook = (name: string) => [`${hooks}/${name}`, `#!/bin/sh\necho ${name} >> ${repo.base}/ran`]
    repo.write({
      "a.txt": "mine\n",
      "草稿 1.txt": "draft",
      ...Object.fromEntries(["pre-push", "pre-commit"].map(hook)),
    })
    repo.sh(`chmod +x ${hooks}/*; git init -q --bare ../remote; git remote add origin ${repo.base}/remote`)
    if (hooks === "own-hooks") repo.sh("git config core.hooksPath own-hooks")
    const { directory } = await open(repo)
    const push = (add: string) =>
      shell(directory, `git checkout -qB work; git reset -q main; ${add}; git commit -qm work; git push -q origin work`)
    expect(() => push("echo more >> a.txt; git add a.txt")).toThrow(/uncommitted work.*\na\.txt\n/)
    expect(() => push("git add 草稿*")).toThrow("草稿 1.txt")
    expect(() => push("mv 草稿* moved.txt; git add moved.txt")).toThrow("moved.txt")
    push("echo work > b.txt; git add b.txt")
    expect(repo.sh("git -C ../remote log --all --format= --name-only; uniq ../ran")).toBe(
      "b.txt\na.txt\npre-commit\npre-push",
    )
  },
)
