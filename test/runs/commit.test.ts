import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test, vi } from "vitest"
import { UserError } from "../../src/util/errors.ts"
import { everyOtherTest } from "../matrix.ts"
import { edit, LINES, useWork } from "./work-harness.ts"

everyOtherTest()

const WORK = `${edit(10, "work")}; echo new > '新 file.txt'`
const STATE = "git rev-parse HEAD; git ls-files --stage; git status --porcelain; git diff"

/** The user has staged and unstaged changes in the work's file and in another, and a file that git does not track. */
async function busy(before = "true") {
  const work = useWork({ "a.txt": LINES, "b.txt": LINES })
  const both = (line: number, text: string) => `${edit(line, text)}; ${edit(line, text, "b.txt")}`
  work.repo.sh(`${before}; ${both(2, "staged")}; git add -u; ${both(18, "unstaged")}; echo mine > notes.md`)
  await work.run({ mission: "Mend it\n# and more", test_command: "grep -q work a.txt" }, [WORK])
  return work
}

test("commit holds the work alone, with the mission and the evidence, and the user's changes stay staged or not", async () => {
  const { repo, commit, added } = await busy()
  repo.sh(edit(14, "later"))
  const text = repo.read("a.txt")
  expect(await commit()).toMatch(/^Committed \w+ Mend it \(a.txt, 新 file.txt\)\.\nYour own changes stay/)
  expect(["HEAD^ HEAD", "--cached", ""].map(added)).toEqual(["work new", "staged staged", "later unstaged unstaged"])
  expect([repo.read("a.txt"), repo.sh("git status --porcelain")]).toEqual([text, "MM a.txt\nMM b.txt\n?? notes.md"])
  expect(repo.sh("git log -1 --format='%an%n%B'")).toMatch(
    /^Test\nMend it\n\n# and more\n\nPasses: grep -q work a.txt\nEvidence: \S.*\nA model's review: It does.$/,
  )

  const state = repo.sh(STATE)
  expect(await commit()).toContain("nothing to commit")
  expect(repo.sh(STATE)).toBe(state)
  repo.sh("git reset -q HEAD^")
  await commit("fix: it")
  expect([repo.sh("git log -1 --format=%s"), added("HEAD^ HEAD")]).toEqual(["fix: it", "work new"])
})

test.each([
  ["Mend it", "Mend it"],
  [`Mend ${"this and ".repeat(9)}that`, "Mend all"],
])("`subject` stands in only for a first line that would be cut: %s", async (mission, subject) => {
  const { repo, run, commit } = useWork({ "a.txt": LINES })
  await run({ mission, subject: "Mend all", test_command: "grep -q work a.txt" }, [WORK])
  await commit()
  expect([repo.sh("git log -1 --format=%s"), repo.sh("git log -1 --format=%B")]).toEqual([
    subject,
    expect.stringContaining(mission),
  ])
})

test("whatever refuses a commit leaves files, index and HEAD as they were", async () => {
  const { repo, commit, hook, undo, apply } = await busy()
  async function refused(cause: string, cleanUp: string, words: string) {
    repo.sh(cause)
    const state = repo.sh(STATE)
    await expect(commit()).rejects.toThrow(words)
    expect(repo.sh(STATE)).toBe(state)
    repo.sh(cleanUp)
  }
  hook("pre-commit", "echo 'lint says no'; exit 1")
  await refused("true", "rm .git/hooks/pre-commit", "lint says no\nThe work is still in your files")
  hook("pre-commit", "git add a.txt")
  await refused("true", "rm .git/hooks/pre-commit", "A hook added your own changes in a.txt")
  await refused("git config commit.gpgSign true; git config gpg.program false", "git config commit.gpgSign 0", "gpg")
  await refused("git rev-parse HEAD > .git/MERGE_HEAD", "rm .git/MERGE_HEAD", "A merge is under way")
  await refused("mkdir .git/rebase-merge", "rmdir .git/rebase-merge", "A rebase is under way")
  await refused("mv 新* ..", "mv ../新* .", "新 file.txt has been undone")
  await undo()
  await refused("true", "true", "has been undone: `/workflow apply")
  await apply()
  await commit()
  expect(repo.sh("git log -1 --format=%b")).toContain("applied with no check run")
})

test("work that rests on uncommitted lines is refused, until those are committed", async () => {
  const { repo, run, commit, added } = useWork()
  repo.sh(`${edit(10, "draft")}; git add -u`)
  await run({}, ["perl -pi -e 's/draft/draft, mended/' a.txt"])
  await expect(commit()).rejects.toThrow("The work in a.txt rests on lines that HEAD does not have")
  repo.sh("git commit -qm mine")
  await commit()
  expect([added("HEAD^ HEAD"), repo.sh("git status --porcelain")]).toEqual(["draft, mended", ""])
})

test.each([
  ["and stages them", "git add a.txt", 1],
  ["and refuses", "git diff --quiet", 2],
])("a hook that reformats files %s loses nothing", async (_, then, tries) => {
  const { repo, run, commit, hook, added, undo } = useWork()
  await run({}, [edit(10, "work")])
  hook("pre-commit", `perl -pi -e 's/work/WORK/' a.txt; ${then}`)
  if (tries === 2) await expect(commit()).rejects.toThrow("A hook rewrote a.txt")
  await commit()
  expect([added("HEAD^ HEAD"), repo.sh("git status --porcelain")]).toEqual(["WORK", ""])
  await undo()
  expect(repo.read("a.txt")).toBe(LINES)
})

test("each contract gets a commit, though all is staged, and one that did not pass is named", async () => {
  const { repo, run, commit, added } = useWork()
  const specs = [{ mission: "First" }, { mission: "Second" }, { mission: "Third", test_command: "test -e none" }]
  await run(specs, [edit(10, "one"), "perl -pi -e 's/^one/two/' a.txt", "touch c.txt"])
  repo.sh(`${edit(1, "mine")}; git add -A`)
  expect(await commit()).toContain('Work of "Third" is still in its copy')
  expect(repo.sh("git log --format=%s")).toBe("Second\nFirst\nstart")
  expect(["HEAD~2 HEAD~", "HEAD~ HEAD", "--cached", ""].map(added)).toEqual(["one", "two", "mine", ""])
})

test("converted line ends, a deletion, a mode and an ignored file are committed as git would", async () => {
  const crlf = `\uFEFF${LINES.replaceAll("\n", "\r\n")}`
  const files = { "a.txt": crlf, "kept.txt": crlf, "gone.txt": "x", "run.sh": "x", ".gitignore": ".env\n" }
  const setUp = "git add kept.txt; git config core.autocrlf true; git add -A 2>&1; git commit -qm start"
  const { repo, run, commit } = useWork(files, setUp)
  const move = `${edit(10, "work")}; ${edit(10, "work", "kept.txt")}; rm gone.txt; chmod +x run.sh; echo KEY > .env`
  await run({ allow_paths: ["*", ".env"] }, [move])
  expect(await commit()).toContain("Left out, as git ignores it: .env")
  expect(repo.sh("git status --porcelain; git diff --numstat HEAD^ HEAD")).toBe(
    "1\t1\ta.txt\n0\t1\tgone.txt\n1\t1\tkept.txt\n0\t0\trun.sh",
  )
})

test("a first commit can be made, of work that was done in place", async () => {
  const { repo, run, commit } = useWork({ "mine.txt": "x" }, "git add -A")
  await run({ isolation: "none" }, ["echo new > new.txt"])
  await commit()
  expect(repo.sh("git ls-tree --name-only HEAD; git status --porcelain")).toBe("new.txt\nA  mine.txt")
})

test.each([
  ["typed", false, "completed", "Mend it"],
  ["passed on by a model", true, "partial", "start"],
])("`commit: true` that is %s, under rules that deny git commit", async (_, areLimitsRelayed, status, subject) => {
  const { repo, run, setting, heard } = useWork()
  setting.areLimitsRelayed = areLimitsRelayed
  setting.host.permit = async ({ command }) => {
    if (command.startsWith("git commit")) throw new UserError("The rules deny it.")
  }
  const report = await run({ commit: true }, [WORK], { commit: true })
  expect([report.status, report.result.passed, repo.sh("git log -1 --format=%s")]).toEqual([status, true, subject])
  expect(heard.workers[0]).toContain("A commit is no part of the job")
})

test.each([
  ["pre-commit", "start"],
  ["post-commit", "Mend it"],
])("a stop interrupts a %s hook, which gets to tidy up, and a resume leaves one commit", async (name, subject) => {
  const { repo, run, resume, store, hook } = useWork()
  hook(name, `trap 'sleep 0.2; touch ../tidied; exit 1' INT; touch ../begun; sleep 60`)
  const running = run({ commit: true }, [edit(10, "work")], { commit: true })
  await vi.waitUntil(() => existsSync(join(repo.base, "begun")), 20_000)
  await store.stop(undefined)
  expect([(await running).status, existsSync(join(repo.base, "tidied"))]).toEqual(["stopped", true])
  expect(repo.sh("git log -1 --format=%s")).toBe(subject)
  hook(name, "true")
  expect((await resume()).status).toBe("completed")
  expect(repo.sh("git log --format=%s; git status --porcelain")).toBe("Mend it\nstart")
})
