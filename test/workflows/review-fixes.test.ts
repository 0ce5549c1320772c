import { readdirSync, readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { describe, expect, test } from "vitest"
import { outcomeText } from "../../src/report/outcome.ts"
import { toReport } from "../../src/report/report.ts"
import { lastFindings } from "../../src/runs/last-review.ts"
import { resumeRun, startRun } from "../../src/runs/launch.ts"
import { parseScript } from "../../src/script/load.ts"
import { UserError } from "../../src/util/errors.ts"
import { shell } from "../git/repo.ts"
import { slow } from "../matrix.ts"
import { useWork } from "../runs/work-harness.ts"

const PATH = resolve("workflows/review-changes.js")
const SUITE = "bash test/old.sh"
const GAP = "\r\n".repeat(5)
const calc = (add: string, mul: string) =>
  `add() { echo $(($1 ${add} $2)); } #\r\n#${GAP.replaceAll("\n", "\n#")}\r\nmul() { echo $(($1 ${mul} $2)); } #\r\n`
const FILES = { "算 calc.sh": calc("+", "*"), "test/old.sh": '. "./算 calc.sh"; [ $(add 1 0) = 1 ]\n' }
const FAULTS = [
  { name: "add", line: 1, severity: "high", find: "$1 - $2", text: "$1 + $2", wanted: 5 },
  { name: "mul", line: 8, severity: "medium", find: "$1 / $2", text: "$1 * $2", wanted: 6 },
  { name: "names", line: 2, severity: "low" },
]

/** A project whose reviewers find `FAULTS`, and prove the first two. A goal's worker runs `goal.move`. */
function useReview() {
  const work = useWork(FILES)
  const { repo, setting } = work
  const seen = { labels: [] as string[], prompts: [] as string[], asked: [] as string[], folders: [] as string[][] }
  const given = { move: "echo done > goal.txt", reply: undefined as string | undefined }
  function answer(label: string): unknown {
    const fault = FAULTS.find(({ line }) => label.endsWith(`:${line}`))
    const findings = FAULTS.map(({ name, line, severity }) => ({
      file: "算 calc.sh",
      line,
      severity,
      title: `${name} is wrong`,
      detail: "See.",
    }))
    if (label.startsWith("review")) return { findings: label === "review: correctness" ? findings.toReversed() : [] }
    if (label.startsWith("why it fails")) return { cause: "unrelated", command: `${SUITE} quick`, leftOut: ["mail"] }
    if (label.startsWith("merge")) return { groups: [] }
    if (label.startsWith("challenge")) return { real: true, testable: true, reason: "traced" }
    if (label.startsWith("write a test")) {
      const test = `. "./算 calc.sh"; [ $(${fault?.name} 2 3) = ${fault?.wanted} ]\n`
      return {
        file: `test/${fault?.name}.sh`,
        test,
        fix: [{ file: "算 calc.sh", find: fault?.find, text: fault?.text }],
      }
    }
    if (label.startsWith("read the failure"))
      return {
        reason: "",
        isBuildError: false,
        fixTouchesTests: false,
        failedAlikeBefore: false,
        showsFault: true,
        expectsRightly: true,
      }
    return label.startsWith("goal: ")
      ? { verdict: "yes", reason: "It does." }
      : { all: SUITE, tests: [SUITE], one: "bash {file}" }
  }
  setting.host.ask = async ({ text }) => (seen.asked.push(text) ? given.reply : undefined)
  setting.host.createWorker = async ({ label, prompt, options, directory }) => ({
    open: async () => undefined,
    close: async () => {},
    lastTurn: async () => ({ kind: "broken", message: "" }),
    async send() {
      seen.labels.push(label)
      seen.prompts.push(prompt)
      if (options.commitFolder) seen.folders.push(readdirSync(options.commitFolder).sort())
      if (!options.schema) shell(directory ?? repo.root, given.move)
      return { kind: "answer", text: options.schema ? JSON.stringify(answer(label)) : "Done. <done/>", isMeant: true }
    },
  })
  async function ended(run: Awaited<ReturnType<typeof startRun>>) {
    const state = await run.done
    const { result, status, problems } = toReport(state)
    const error = problems.map(({ message }) => message).join("\n")
    return { ...Object(result), status, error, runId: state.start.runId, outcome: outcomeText(state) }
  }
  async function type(args?: unknown) {
    for (const list of Object.values(seen)) list.length = 0
    return ended(await startRun(await parseScript(readFileSync(PATH, "utf8"), PATH), args, setting))
  }
  return { ...work, seen, given, type, resume: async () => ended(await resumeRun({}, setting)) }
}

describe("fix", { timeout: 180_000 }, () => {
  async function reviewed() {
    const project = useReview()
    project.repo.write({ "算 calc.sh": calc("-", "/") })
    project.repo.sh("git switch -qc work; git commit -qam change")
    return { ...project, review: await project.type() }
  }

  test("two proved fixes to one file need no model, keep the user's edits, and can be read, committed and undone", async () => {
    const { repo, review, type, seen, diff, commit, undo, apply } = await reviewed()
    expect(review.outcome).toMatch(/1\. \[high\].*add.*\n2\. .*mul.*\n3\. .*\nNext: \/review-changes fix 1,2 .*fix all/)
    const edited = (text: string) => `${text.replace("#\r\n#\r\n#\r\n#", "#\r\n#\r\n#\r\n# mine")}`
    repo.write({ "算 calc.sh": edited(calc("-", "/")) })
    for (const [words, error] of [
      ["fix 1,4", /has 3 findings, and no finding 4/],
      ["fix 0", /no finding 0/],
      ["fix the bugs", /Nothing was fixed.*fix 1,3.*focus/],
      ["fix 1 20200101-000000-0000", /20200101-000000-0000/],
    ] as const)
      expect(await type(words)).toMatchObject({ status: "failed", error: expect.stringMatching(error) })

    const fixed = await type("fix")
    expect([fixed.status, fixed.fixed, seen.labels]).toEqual(["completed", [1, 2], []])
    expect(fixed.outcome).toMatch(
      /Not asked for: finding 3.*finding 1: passed · evidence: failed-before · .*算 calc.sh.*commit.*undo/s,
    )
    expect(repo.read("算 calc.sh")).toBe(edited(calc("+", "*")))
    expect(String((await diff()).patch)).toMatch(/test\/add.sh.*test\/mul.sh/s)

    const again = await type(`fix 2，1 ${review.runId}`)
    expect([again.summary, seen.labels]).toEqual([
      expect.stringMatching(/nothing was changed.*1 was left alone.*2 was/),
      [],
    ])
    await commit()
    expect(repo.sh("git log -2 --format=%s; git diff -U0 | grep -a '^+#'")).toBe(
      "Fix: mul is wrong\nFix: add is wrong\n+# mine",
    )
    await undo()
    expect([repo.read("算 calc.sh"), repo.read("test/add.sh")]).toEqual([edited(calc("-", "/")), undefined])
    await apply()
    expect(repo.read("算 calc.sh")).toBe(edited(calc("+", "*")))
  })

  slow("a review has one command to be allowed for the suite, and one for each proof", async () => {
    const { repo, setting, type } = useReview()
    repo.write({ "算 calc.sh": calc("-", "/") })
    const commands: string[] = []
    setting.host.permit = async ({ command }) => void commands.push(command)
    expect((await type()).summary).toContain("2 proved")
    expect(commands.filter((command) => command.includes("bash ")).sort()).toEqual([
      "bash './test/add.sh'",
      "bash './test/mul.sh'",
      SUITE,
    ])
  })

  slow(
    "a test that has begun to fail for another reason is left out and named, and the fix is still made",
    async () => {
      const { repo, type, seen } = await reviewed()
      repo.write({ "test/old.sh": `${FILES["test/old.sh"]}[ "$1" = quick ]\n` })
      const fixed = await type("fix")
      expect([fixed.status, fixed.fixed, seen.labels]).toEqual([
        "completed",
        [1, 2],
        [expect.stringMatching(/^why it fails/)],
      ])
      expect(fixed.outcome).toContain("Left out: mail: `bash test/old.sh quick` is run in place of")
      expect(repo.read("算 calc.sh")).toBe(calc("+", "*"))
    },
  )

  slow("a goal is told which findings have been fixed, until that is undone", async () => {
    const { repo, type, undo } = await reviewed()
    const listed = async () => {
      const findings = await lastFindings({ directory: repo.root }, () => true)
      return findings.map(({ fixedBy }) => fixedBy)
    }
    const { runId } = await type("fix 2")
    expect(await listed()).toEqual([undefined, runId, undefined])
    await undo()
    expect(await listed()).toEqual([undefined, undefined, undefined])
  })

  slow(
    "a fix that no longer fits goes to the goal with the unproved finding, once, and only on the reviewed branch",
    async () => {
      const { repo, type, seen, given, resume } = await reviewed()
      repo.sh("git switch -q main")
      expect((await type("fix all")).error).toMatch(/not checked out. Run `git switch work`/)
      repo.sh("git switch -q work")
      repo.write({ "算 calc.sh": calc(" -", "/").replace("$1  - $2", "$1-$2") })
      given.move = "perl -pi -e 's/1-/1+/' *calc.sh"
      const fixed = await type("fix 1 and 3")
      expect([fixed.status, fixed.fixed]).toEqual(["completed", [1, 3]])
      expect(fixed.summary).toMatch(
        /findings 1, 3 given to a goal, which ended as passed.*finding 1 could not be used.*0 times/,
      )
      expect(seen.prompts[seen.labels.indexOf("goal: round 1")]).toMatch(/add is wrong.*names is wrong/)
      expect(repo.sh("git status -s; git worktree list | wc -l")).toMatch(/^ M .*calc.sh"\n *1$/)
      expect(await resume()).toMatchObject({ status: "completed", fixed: [1, 3] })
      expect([(await type({ fix: [1, 3] })).summary, seen.labels]).toEqual([
        expect.stringContaining(`run ${fixed.runId} has fixed it`),
        [],
      ])

      // It fits, and breaks a test that was written since.
      repo.write({ "test/old.sh": '. "./算 calc.sh"; [ $(mul 4 2) = 2 ]\n' })
      given.move = "echo no > goal.txt"
      const broken = await type("fix 2")
      expect([broken.status, broken.fixed, repo.read("test/mul.sh")]).toEqual(["partial", undefined, undefined])
      expect(broken.summary + broken.error).toMatch(
        /With the edits, `bash test\/old.sh` fails.*test of finding 2 still fails/,
      )
    },
  )
})

test("given edits that are refused leave nothing, pass on a resume, and take a wish afterwards", async () => {
  const { repo, setting, run, resume, also, moves, heard } = useWork({ "a.txt": "old\n" })
  const { permit } = setting.host
  setting.host.permit = async ({ patch }) => {
    if (patch?.includes("+new")) throw new UserError("It was refused.")
  }
  const edits = [{ file: "a.txt", find: "old", text: "new" }]
  expect((await run({ edits, test_command: "grep -q new a.txt" }, [])).status).toBe("failed")
  expect(repo.sh("git status -s; git worktree list | wc -l").trim()).toBe("1")
  setting.host.permit = permit
  expect([(await resume()).result.status, repo.read("a.txt"), heard.workers, heard.reviews]).toEqual([
    "passed",
    "new\n",
    [],
    [],
  ])
  moves.push("echo b > b.txt")
  await also("add b.txt")
  expect([(await resume()).result.status, repo.read("a.txt"), repo.read("b.txt")]).toEqual(["passed", "new\n", "b\n"])
}, 60_000)

describe("a pull request", { timeout: 180_000 }, () => {
  /** Ann's request is for `dev`, which is ahead of the default branch. The user is in the middle of other work. */
  function usePull(place: string) {
    const project = useReview()
    const { repo } = project
    repo.write({ "../theirs.sh": calc("-", "/") })
    repo.sh(`git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git clone -q ../remote.git ../ann; cd ../ann
      git config user.name Ann; git config user.email ann@example.com
      git switch -qc dev; echo dev > dev.txt; git add -A; git commit -qm dev; git push -q origin dev
      git switch -qc topic; cp ../theirs.sh '算 calc.sh'; echo x > secret.txt; git add -A; git commit -qm topic; git tag v1
      git switch -q dev; git merge -q --no-ff topic; git push -q origin v1 topic:${place}/42/head dev:${place}/42/merge topic:${place}/7/head main:${place}/8/head`)
    repo.write({ "mine.txt": "staged\n", "test/old.sh": "exit 1\n" })
    repo.sh("git add mine.txt")
    project.setting.host.mayShow = (file) => !file.endsWith("secret.txt")
    const state = () => repo.gitState() + repo.sh("git for-each-ref; git status -s; git diff; ls .git")
    return { ...project, state }
  }

  slow("is read and proved in its own files, after a yes, and leaves the checkout as it was", async () => {
    const { repo, type, seen, given, state, store } = usePull("refs/pull")
    const before = state()
    const unproved = await type("42")
    expect(unproved.summary).toMatch(
      /2 files changed in pull request 42 of origin, against its target.*No proof was tried.*ann@/,
    )
    expect([seen.asked.length, seen.folders[0]]).toEqual([1, ["dev.txt", "test", "算 calc.sh"]])
    expect(readdirSync(store.folder(unproved.runId))).not.toContain("commits")
    given.reply = "Run it"
    const proved = await type("#42 sums")
    expect(proved.findings.map(({ proof }: { proof: string }) => proof)).toEqual(["proved", "proved", "argued"])
    expect(state()).toBe(before)

    const [way] = proved.next
    expect((await type("fix 1")).error).toContain(way)
    repo.sh(`git reset -q --hard; ${way}`)
    expect([(await type("fix 1")).fixed, seen.asked]).toEqual([[1], []])
    given.reply = undefined
    repo.sh("git add -A; git commit -qm mine")
    expect([(await type(`fix 2 ${proved.runId}`)).fixed, seen.asked]).toEqual([[2], []])
    repo.sh("git commit -q --allow-empty -m theirs --author 'Bo <bo@example.com>'")
    expect((await type(`fix 3 ${proved.runId}`)).error).toMatch(/Nothing was fixed.*commits by bo@example.com\./)
    expect((await type(`fix 1 ${unproved.runId}`)).error).toMatch(/Nothing was fixed.*ann@.*"prove": true/)
  })

  slow("GitLab's refs work too, and each error has its cause and the way out", async () => {
    const { repo, type } = usePull("refs/merge-requests")
    expect((await type({ pr: 7, prove: false })).summary).toMatch(
      /3 files changed in pull request 7.*the default branch/,
    )
    expect((await type(9)).error).toMatch(/no pull request 9 on origin. Check the number/)
    expect((await type("8")).error).toMatch(/has been merged.*"base"/)
    expect((await type({ pr: 7, remote: "--upload-pack=x" })).error).toMatch(/no remote.*Name one of origin/)
    repo.sh(`git remote set-url origin ${join(repo.base, "gone.git")}`)
    expect((await type("42")).error).toMatch(/could not read from the remote "origin".*git fetch origin.*gone.git/s)
    repo.sh("git remote remove origin")
    expect((await type("42")).error).toContain("git remote add")
  })
})
