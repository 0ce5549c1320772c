import { join } from "node:path"
import { expect, test, vi } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import { parseOptions } from "../../src/options.ts"
import { outcomeText } from "../../src/report/outcome.ts"
import { toReport } from "../../src/report/report.ts"
import { contractLines } from "../../src/report/text.ts"
import { applyRun } from "../../src/runs/apply.ts"
import { resumeRun, startRun } from "../../src/runs/launch.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { RunStore } from "../../src/runs/store.ts"
import { undoRun } from "../../src/runs/undo.ts"
import { parseScript } from "../../src/script/load.ts"
import { type Files, writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { slow } from "../matrix.ts"

type Result = ContractReport & { attempts: Record<"attempt" | "status" | "passes" | "fails" | "apply", string>[] }

/** The code is a list of the cases that it handles, and a test asks for one. */
const work = (handles: string, tests: string): Files => ({
  "code.txt": `${handles}\n`,
  "test/new.sh": `grep -q ${tests} code.txt\n`,
})

/** Runs `contract({ attempts })` on real git and a real shell. `answers` are by the end of a step's label. */
function setUp(works: (Files | undefined)[], answers: Record<string, unknown[]> = {}, more = {}) {
  const repo = useRepo({ "code.txt": "\n", "test/new.sh": "" })
  vi.stubEnv("XDG_DATA_HOME", join(repo.base, "data"))
  const asked: string[] = []
  let directory = ""
  const host = simulatedHost({
    agent(_, { label = "" }) {
      asked.push(label)
      const given = Object.entries(answers)
        .find(([end]) => label.endsWith(end))?.[1]
        .shift()
      if (given) return typeof given === "function" ? given(directory) : given
      if (label.endsWith("review")) return { verdict: "yes", reason: "Fine." }
      const files = works[Number(/attempt (\d)/.exec(label)?.[1]) - 1]
      if (files) writeFiles(directory, files)
      return files ? "Done." : null
    },
  })
  const { createWorker, assign } = host
  host.assign = (options) => ({ ...assign(options), hasShell: "review" in more })
  host.createWorker = async (step, ...rest) => {
    const worker = await createWorker(step, ...rest)
    const send: typeof worker.send = (...args) => {
      directory = step.directory ?? ""
      return worker.send(...args)
    }
    return { ...worker, send }
  }
  const setting = { host, directory: repo.root, options: parseOptions({}) }
  const spec = {
    mission: "Handle it",
    test_command: "sh test/new.sh",
    task_list: false,
    max_rounds: 1,
    attempts: works.length,
    ...more,
  }
  const end = async (run: Awaited<ReturnType<typeof startRun>>) => {
    const state = await run.done
    const report = toReport(state)
    return { ...report, result: report.result as Result, state }
  }
  return {
    repo,
    asked,
    start: async () =>
      end(await startRun(await parseScript(`return contract(${JSON.stringify(spec)})`), undefined, setting)),
    resume: async (hint?: string) => end(await resumeRun({ hint }, setting)),
    apply: (number: string) => applyRun(new RunStore(repo.root), repo.root, undefined, number),
  }
}

const rowsOf = ({ attempts }: Result) => attempts.map(({ status, passes }) => `${status} ${passes}`.trim())

test("the attempt that passes the others' tests wins with no model, a resume repeats nothing, and apply takes another", async () => {
  const { repo, asked, start, resume, apply } = setUp([work("one", "one"), work("one empty", "empty"), undefined])
  const { status, result, problems } = await start()
  expect([status, problems, result.passed]).toEqual(["completed", [], true])
  expect(rowsOf(result)).toEqual(["passed 0 of 1", "taken 1 of 1", "out-of-rounds"])
  expect(result.attempts[0]).toMatchObject({ fails: "the tests of 2", apply: expect.stringMatching(/apply \S+ 1$/) })
  expect([repo.read("code.txt"), asked.length]).toEqual(["one empty\n", 5])
  expect(repo.sh("git worktree list").trim().split("\n")).toHaveLength(1)

  const again = await resume()
  expect([again.status, again.result.attempts, asked.length]).toEqual(["completed", result.attempts, 5])

  repo.write({ "notes.md": "mine\n" })
  expect(await apply("1")).toMatch(/^Taken out: the work of attempt 2\.\nApplied/)
  expect(["code.txt", "test/new.sh", "notes.md"].map((path) => repo.read(path))).toEqual([
    "one\n",
    "grep -q one code.txt\n",
    "mine\n",
  ])
  await expect(apply("1")).rejects.toThrow("2 (attempt 2)")
  repo.write({ "code.txt": "mine\n" })
  await expect(apply("2")).rejects.toThrow("Nothing was applied")
  expect([repo.read("code.txt"), repo.read("test/new.sh")]).toEqual(["mine\n", "grep -q one code.txt\n"])
  repo.write({ "code.txt": "one\n" })
  await apply("2")
  await undoRun(new RunStore(repo.root), repo.root)
  expect(repo.sh("git status --porcelain").trim()).toBe("?? notes.md")
})

slow("people are shown the work that was taken, and no way to undo an attempt that was passed over", async () => {
  const { state } = await setUp([work("one empty", "empty"), work("one", "one")]).start()
  expect(contractLines(state)).toEqual([])
  expect(outcomeText(state)).toMatch(/Attempt 1 of 2 was taken.*\nEvidence: .*\nIn your files: .*code.txt .*also WISH/s)
  expect(outcomeText(state)).not.toMatch(/attempt 2|apply/)
})

slow("one wrong test does not sink the rest: a model sees what they fail, and breaks the tie", async () => {
  const works = [work("one wrong", "wrong"), work("one", "one"), work("one too", "one")]
  const { repo, start } = setUp(works, { "break the tie": [{ attempt: 2, reason: "The test of 1 is wrong." }] })
  const { result } = await start()
  expect(rowsOf(result)).toEqual(["passed 2 of 2", "taken 1 of 2", "passed 1 of 2"])
  expect([result.summary, repo.read("code.txt")]).toEqual([expect.stringContaining("The test of 1 is wrong."), "one\n"])
})

slow("a reviewer's command counts against the other attempts, even if its own attempt did not pass", async () => {
  const no = { verdict: "no", reason: "Empty fails.", fault: "missing", command: "grep -q empty code.txt" }
  const works = [work("one", "one"), work("one too", "one"), work("one empty", "one")]
  const { result } = await setUp(works, { "1: review": [no] }, { review: "run" }).start()
  expect(rowsOf(result)).toEqual(["out-of-rounds", "passed 1 of 2", "taken 2 of 2"])
  expect(result.attempts[1]?.fails).toBe("the reviewer's command of 1")
})

slow(
  "if none passes nothing is merged, a resume goes on with all, and feedback then reaches only the one taken",
  async () => {
    const mend = (files: Files) => (directory: string) => {
      writeFiles(directory, files)
      return "Done."
    }
    const later = { "2: round 2": [mend(work("two", "two"))], "2: round 3": [mend(work("two more", "more"))] }
    const { repo, asked, start, resume } = setUp([work("none", "x"), work("none", "x")], later)
    const first = await start()
    expect([first.status, first.problems.length, repo.read("code.txt")]).toEqual(["partial", 1, "\n"])
    expect((await resume()).result.summary).toBe("Attempt 2 of 2 was taken. It alone passed. Passed in round 2.")
    asked.length = 0
    expect((await resume("Handle more")).status).toBe("completed")
    expect([asked, repo.read("code.txt")]).toEqual([["attempt 2: round 3", "attempt 2: review"], "two more\n"])
  },
)

test("a winner that fails in the user's tree is taken back, and the run says so", async () => {
  const clash = () => {
    repo.write({ "stop.txt": "" })
    return { verdict: "yes", reason: "Fine." }
  }
  const { repo, start, resume } = setUp(
    [work("one", "one"), undefined],
    { review: [clash] },
    { test_command: "test ! -e stop.txt" },
  )
  const { status, result } = await start()
  expect([status, result.status, repo.read("code.txt")]).toEqual(["partial", "failed-after-merge", "\n"])
  repo.sh("rm stop.txt")
  expect([(await resume()).status, repo.read("code.txt")]).toEqual(["completed", "one\n"])
})
