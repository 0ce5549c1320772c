import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setImmediate } from "node:timers/promises"
import { expect, test } from "vitest"
import { type ContractSpec, parseContract } from "../../src/script/contracts/spec.ts"
import { useRepo } from "../git/use.ts"
import { fakeSuite, filesIn, shellIn, simulated, withChecks } from "./harness.ts"

const task = (id: string, after: string[] = [], file = `${id}.js`) => ({
  id,
  title: id,
  mission: `Do ${id}`,
  files: [file],
  after,
  acceptance: [],
  test_command: "make one",
  editsTests: false,
})
const UNATTENDED = { task: "Add paging", unattended: true }

async function run(
  args: unknown,
  plans: (object[] | null)[],
  { answers = [] as string[], isGreen = true, isReviewed = true, missing = [] as string[] } = {},
) {
  const [events, prompts, questions]: [string[], string[], string[]] = [[], [], []]
  const report = await simulated("implement", {
    args,
    agent(prompt, { label, files }) {
      if (label === "find the checks") return { tests: [] }
      if (label === "review the whole") return isReviewed ? { missing, complete: true } : null
      const tasks = plans[Math.min(prompts.push(`${files}: ${prompt}`), plans.length) - 1]
      return tasks && { approach: "Simply.", test_command: "make all", tasks }
    },
    ask: (question) => answers[questions.push(question) - 1],
    sh: (command) => ({
      exitCode: (command === "make all" ? isGreen || events.length === 0 : command.includes("spec.md")) ? 0 : 1,
    }),
    async contract(spec) {
      const { label } = parseContract(spec)
      events.push(`+${label}`)
      await setImmediate()
      events.push(`-${label}`)
      if (label === "lost") throw new Error("lost")
      return { status: label === "bad" ? "stuck" : "passed", evidence: label === "b" ? "none" : "failed-before" }
    },
  })
  return { ...report, events, prompts, questions }
}

test("tasks wait for those that they need or overlap, and the others run at once", async () => {
  const { events, result } = await run(UNATTENDED, [
    [task("c", ["a"]), task("a", [], "lib/"), task("b"), task("d", [], "./lib/d.js")],
  ])
  expect(events.slice(0, 2)).toEqual(["+a", "+b"])
  for (const later of ["+c", "+d"]) expect(events.indexOf(later)).toBeGreaterThan(events.indexOf("-a"))
  expect(result).toMatchObject({
    passed: true,
    summary: expect.stringMatching(/4 of 4 tasks.*No test was seen to fail without the work of b\./),
  })
})

test("feedback gives a new plan, and only the approved one is carried out", async () => {
  const answers = ["Change it", "Use cursors", "yes, but smaller", "Show each task", "Next", "Approve the plan"]
  const { events, prompts, questions } = await run("spec.md", [[task("a")], [task("b")], [task("c")]], { answers })
  expect(prompts).toEqual([/^spec.md: /, /Use cursors/, /but smaller/].map((words) => expect.stringMatching(words)))
  expect([events, questions.slice(-2).join()]).toEqual([
    ["+c", "-c"],
    expect.stringMatching(/Do c.*make one.*make all/s),
  ])
})

test.each([
  ["nobody is there", "stopped", "Add paging", [task("a")], []],
  ["the user cancels", "partial", "Add paging", [task("a")], ["Cancel"]],
  ["the plan has a cycle", "failed", UNATTENDED, [task("a", ["b"]), task("b", ["a"])], []],
  ["it needs an unknown task", "failed", UNATTENDED, [task("a", ["z"])], []],
  ["the planner is lost", "failed", UNATTENDED, null, []],
  ["a task's check is blank", "failed", UNATTENDED, [{ ...task("a"), test_command: "  " }], []],
  ["a task's check cannot fail", "failed", UNATTENDED, [{ ...task("a"), test_command: "make || true" }], []],
  ["the spec is missing", "failed", "nowhere.md", [task("a")], []],
])("no work starts if %s", async (_, status, args, plan, answers) => {
  expect(await run(args, [plan], { answers })).toMatchObject({ status, events: [] })
})

test("each task gets the set-up command, leave to edit tests if it writes them, and a check without old failures", async () => {
  const suite = fakeSuite({ old: false })
  const specs: ContractSpec[] = []
  const tasks = [
    { ...task("a"), test_command: "suite --only new", editsTests: true },
    { ...task("b"), test_command: "suite --only old" },
  ]
  const { result } = await simulated("implement", {
    args: UNATTENDED,
    sh: suite.sh,
    agent(_, { label }) {
      if (label === "find the checks") return { tests: ["suite"], setup: "npm install" }
      if (label === "plan 1") return { approach: "", test_command: "suite", tasks }
      if (label === "review the whole") return { missing: [], complete: true }
      return { cause: "unrelated", command: "suite --skip old", leftOut: ["old"] }
    },
    contract: (spec) => specs.push(parseContract(spec)) && { ...suite.contract(spec, {}), stayedBehind: ["dev.db"] },
  })
  expect(specs).toMatchObject([
    { test_command: ["suite --only new"], edit_tests: true, setup_command: "npm install" },
    { test_command: ["suite --skip old"], edit_tests: false, setup_command: "npm install" },
  ])
  expect(result).toMatchObject({ passed: true, tasks: [{ stayedBehind: ["dev.db"] }, {}] })
})

test("the project's format check holds for the whole too", async () => {
  let isBuilt = false
  const { result } = await simulated("implement", {
    args: UNATTENDED,
    agent: withChecks({ tests: ["make all"], others: ["prettier --check ."] }, (_, { label }) =>
      label === "plan 1" ? { approach: "", test_command: "make", tasks: [task("a")] } : { missing: [], complete: true },
    ),
    sh: (command) => ({ exitCode: Number(command.startsWith("test ") || (isBuilt && command.startsWith("prettier"))) }),
    contract() {
      isBuilt = true
    },
  })
  expect(result).toMatchObject({ passed: false, summary: expect.stringContaining("`prettier --check .` fails") })
})

test("what needs a failed task is skipped and named, and what only overlaps it is not", async () => {
  const plan = [
    task("bad"),
    task("lost"),
    task("b", ["bad"]),
    task("c", ["b"]),
    task("d", ["lost"]),
    task("e", [], "bad.js"),
  ]
  expect((await run(UNATTENDED, [plan])).result).toMatchObject({
    passed: false,
    summary: expect.stringContaining(
      "1 of 6 tasks are done. Not done: bad (stuck), lost (failed), b (skipped), c (skipped), d (skipped).",
    ),
  })
})

test.each([{ isGreen: false }, { isReviewed: false }, { missing: ["Docs"] }])(
  "the whole does not pass with %j",
  async (how) => {
    expect(await run(UNATTENDED, [[task("a")]], how)).toMatchObject({
      status: "partial",
      result: { passed: false, summary: expect.stringMatching(/fails|not reviewed|incomplete/) },
    })
  },
)

test.each([
  ["gbk.md", /not in UTF-8.*Save it as UTF-8/],
  ["secrets/spec.md", /is withheld/],
  ["../outside.md", /outside the project/],
  ["spec.pdf", /not a text file/],
])("the spec %s is refused before any step", async (task, why) => {
  const { root } = useRepo({ "secrets/spec.md": "x", "../outside.md": "x", "spec.pdf": "%PDF-1" })
  writeFileSync(join(root, "gbk.md"), Buffer.from("\xd6\xd0\xce\xc4", "latin1"))
  const report = await simulated("implement", {
    args: { task },
    sh: shellIn(root),
    fileInfo: filesIn(root, ["secrets/*"]),
  })
  expect([report.problems[0]?.message, report.usage.input]).toEqual([expect.stringMatching(why), 0])
})
