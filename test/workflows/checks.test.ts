import { describe, expect, test } from "vitest"
import { type ContractSpec, parseContract } from "../../src/script/contracts/spec.ts"
import type { AgentOptions } from "../../src/types.ts"
import { fakeSuite, simulated } from "./harness.ts"

const TASK = { id: "a", title: "a", mission: "a", files: ["a.js"], after: [], acceptance: [], editsTests: false }

/** For each workflow: its args, and the answer in which its first worker chooses the command. */
const WORKFLOWS = {
  goal: [{ goal: "Mend the cart" }, () => ({})],
  "fix-tests": [{ mission: "Mend the cart" }, (command: string) => ({ isCommand: false, command })],
  implement: [
    { task: "Mend the cart", unattended: true },
    (test_command: string) => ({ approach: "", test_command, tasks: [{ ...TASK, test_command }] }),
  ],
  migrate: [
    { task: "Mend the cart" },
    () => {
      const sites = [{ files: ["a.js"], change: "", shared: [] }]
      return { oldForms: ["old"], isRename: false, sites }
    },
  ],
} as const
type Name = keyof typeof WORKFLOWS

async function run(
  name: Name,
  failing: string[],
  readings: (object | null)[],
  { found = "suite", given = "", others = [] as string[] } = {},
) {
  const [args, choose] = WORKFLOWS[name]
  const suite = fakeSuite({ cart: !failing.includes("cart"), mail: !failing.includes("mail") })
  const specs: ContractSpec[] = []
  const asked: (AgentOptions & { prompt: string })[] = []
  const finders: unknown[] = []
  const report = await simulated(name, {
    args: { ...args, ...(given && { test_command: given }) },
    sh: suite.sh,
    agent(prompt, options) {
      if (options.label === "review the whole") return { missing: [], complete: true }
      if (options.label === "find the checks") return finders.push([prompt, options]) && { tests: [found], others }
      if (!options.label?.startsWith("why it fails")) return choose(found)
      return readings[Math.min(asked.push({ prompt, ...options }), readings.length) - 1]
    },
    contract: (spec) => specs.push(parseContract(spec)) && suite.contract(spec, { cart: true }),
  })
  const checks = specs.flatMap((spec) => spec.test_command)
  return { ...report, specs, checks, asked, finders, ran: suite.ran, error: report.problems.at(-1)?.message }
}

const CHOOSERS = {
  goal: "find the checks",
  "fix-tests": "choose the tests",
  implement: "plan 1",
  migrate: "find the checks",
}
const JOB = { cause: "job" }
const SKIP_MAIL = { cause: "unrelated", command: "suite --skip mail", leftOut: ["mail"] }
const NAMES_MAIL = { leftOut: [expect.stringMatching(/^mail: `suite --skip mail` is run in place of `suite`/)] }

describe.each(Object.keys(WORKFLOWS) as Name[])("%s", (name) => {
  test("a green project costs no further request, and the contract has no task list", async () => {
    const { asked, specs, result } = await run(name, [], [])
    expect([asked, specs]).toMatchObject([[], [{ test_command: ["suite"], task_list: false }]])
    expect(result).not.toHaveProperty("leftOut")
  })

  test("a failure that is the job keeps its command", async () => {
    const { asked, checks, status } = await run(name, ["cart"], [JOB])
    expect([checks, status]).toEqual([["suite"], "completed"])
    expect(asked).toMatchObject([{ prompt: expect.stringContaining("Mend the cart"), context: "1) cart" }])
  })

  test("an unrelated failing test is left out and named, also beside the job's own", async () => {
    for (const failing of [["mail"], ["cart", "mail"]]) {
      const { status, checks, result, specs } = await run(name, failing, [SKIP_MAIL, JOB])
      expect([status, checks, result]).toMatchObject(["completed", ["suite --skip mail"], NAMES_MAIL])
      // A resume finds the contract by its mission.
      expect([specs[0]?.constraints.join(), specs[0]?.mission]).toEqual([
        expect.stringContaining("mail"),
        expect.not.stringContaining("mail"),
      ])
    }
  })

  test("a format check that passes is a check too, and a type check that is not installed is called missing", async () => {
    const { checks, result } = await run(name, ["cart"], [JOB], { others: ["suite --only format", "mypy"] })
    expect([checks, Object(result).leftOut]).toEqual([
      ["suite", "suite --only format"],
      ["`mypy` needs a program that is missing: mypy: command not found"],
    ])
  })

  test("the checks are found by the same cached step as for any other job", async () => {
    const { finders } = await run(name, [], [])
    expect(finders).toEqual((await run("goal", [], [])).finders)
    expect(finders).toMatchObject([[expect.not.stringContaining("cart"), { cache: true, tools: [] }]])
  })

  test("an invented command goes back to the worker that gave it", async () => {
    const mended = [{ cause: "command", command: "suite" }]
    const { checks, asked } = await run(name, [], mended, { found: "make check" })
    expect(checks).toEqual(["suite"])
    expect(asked).toMatchObject([
      { from: CHOOSERS[name], context: "make: command not found", cache: name !== "implement" },
    ])
  })

  test("if three more commands fail, no contract starts, and the error has the runner's words and a way out", async () => {
    const wrong = ["a", "b", "c", "d"].map((each) => ({ ...SKIP_MAIL, command: `suite --skip ${each}` }))
    const { status, specs, error, ran } = await run(name, ["mail"], wrong)
    expect([status, specs, ran.length]).toEqual(["failed", [], 4])
    expect(error).toMatch(/`suite --skip c` exits with 1.*"test_command".*1\) mail$/s)
  })
})

describe.each(["goal", "implement", "migrate"] as const)("the user's command for %s", (name) => {
  test("may be narrowed, which the result says", async () => {
    const { checks, result } = await run(name, ["mail"], [SKIP_MAIL], { given: "suite" })
    expect([checks, result]).toMatchObject([["suite --skip mail"], NAMES_MAIL])
  })

  test("is never replaced", async () => {
    const other = [{ cause: "command", command: "suite" }]
    const { status, ran, asked, error } = await run(name, [], other, { given: "make check" })
    expect([status, ran]).toEqual(["failed", ["make check"]])
    expect([asked[1]?.prompt, error]).toEqual([/was not run/, /is missing/].map((each) => expect.stringMatching(each)))
  })
})

test.each([
  ["takes a missing program for the job", JOB],
  ["hides the failure", { cause: "command", command: "suite || true" }],
  ["gives the goal's words as a command", { cause: "command", command: "Mend the cart" }],
  ["gives the same command again", { cause: "command", command: "make check" }],
  ["is lost", null],
])("no work starts if the worker that reads a failure %s", async (_, reading) => {
  expect(await run("goal", [], [reading], { found: "make check" })).toMatchObject({
    status: "failed",
    specs: [],
    ran: ["make check"],
  })
})

test("tests that a worker leaves out without naming them are owned up to", async () => {
  const { result } = await run("goal", ["mail"], [{ ...SKIP_MAIL, leftOut: [] }])
  expect(result).toMatchObject({ leftOut: [expect.stringMatching(/^Some failing tests: `suite --skip mail`/)] })
})
