import { expect, test } from "vitest"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { simulated } from "./harness.ts"

async function run(args: unknown, found?: object) {
  const specs: ReturnType<typeof parseContract>[] = []
  const contract = (spec: unknown) => void specs.push(parseContract(spec))
  return { ...(await simulated("fix-tests", { args, agent: () => found && { all: "", ...found }, contract })), specs }
}

test.each(["npm test", "pytest tests/a.py -x", "go test ./...", { test_command: "bats t" }])(
  "%j is the command, with no lookup",
  async (args) => {
    const { specs, steps, result } = await run(args)
    expect(specs).toMatchObject([
      { test_command: [Object(args).test_command ?? args], only_if_failing: true, max_rounds: 8 },
    ])
    expect([steps.length, result]).toMatchObject([1, { passed: true }])
  },
)

test("another command is run as typed, once a worker has seen that it is one", async () => {
  expect((await run("bats t", { isCommand: true, command: "bats" })).specs).toMatchObject([
    { test_command: ["bats t"] },
  ])
})

test.each([
  ["test enum", true],
  ["修复枚举的测试", true],
  ["make the parser tests pass", false],
  ["pytest is failing.", false],
])("%s is the mission", async (words, isCommand) => {
  const { specs } = await run(words, { isCommand, command: "make check" })
  expect(specs).toMatchObject([{ test_command: ["make check"], mission: expect.stringContaining(words) }])
})

test.each([undefined, { isCommand: false, command: "" }, { isCommand: true, command: "test enum" }])(
  "nothing is run after the lookup %j",
  async (found) => {
    const { status, specs, problems } = await run("test enum", found)
    expect([status, specs, problems.at(-1)?.message]).toEqual([
      "failed",
      [],
      expect.stringContaining("No test command"),
    ])
  },
)

test("with no args, the command is looked up", async () => {
  expect((await run(undefined, { isCommand: true, command: "make check" })).specs).toMatchObject([
    { test_command: ["make check"] },
  ])
})

test.each([
  ["the slash tests are red", "partial"],
  [undefined, "completed"],
])("tests that pass already, after the words %j, end as %s", async (args, status) => {
  const agent = () => ({ isCommand: false, command: "make check", all: "" })
  const contract = () => ({ status: "unchanged", summary: "The tests already pass.", rounds: [] })
  expect(await simulated("fix-tests", { args, agent, contract })).toMatchObject({
    status,
    result: { summary: expect.stringMatching(/already pass.*make check/) },
  })
})

test.each(["pytest 2>&1 | tail -20", "pytest || true", "pytest; echo $?", "pytest\necho done"])(
  "a worker's command %j is not taken, as it cannot fail",
  async (command) => {
    expect(await run(undefined, { isCommand: false, command })).toMatchObject({ status: "failed", specs: [] })
  },
)

test.each([
  ["FAIL: enum\nFAILED (failures=1)", "", "completed", /^Passed.$/],
  ["FAIL: enum\nFAIL: old\nFAILED (failures=2)", "FAIL: old\nFAILED (failures=1)", "completed", /^Passed.$/],
  ["FAIL: enum\nFAILED (failures=1)", "ERROR: tail\nFAILED (errors=1)", "partial", /did not have before/],
  ["FAILED a.py::old", "FAILED a.py::old\nSUBFAILED(n=1) b.py::S", "partial", /did not have before/],
  ["FAILED a.py::enum\n!! stopping after 1 failures !!", "FAILED a.py::old", "completed", /stops at the first failure/],
  ["FAIL: enum", "Segmentation fault", "partial", /did not have before/],
  ["no tests ran in 0.01s", "", "completed", /Only `go test -run 'A\|B'` was checked/],
])("when some tests are fixed, and the whole suite goes from %j to %j, the run is %s", async (...row) => {
  const [before, after, status, summary] = row
  const outputs = [before, after]
  const report = await simulated("fix-tests", {
    args: "the enum tests",
    agent: () => ({ isCommand: false, command: "go test -run 'A|B'", all: "make all" }),
    contract: () => ({ passed: true, summary: "Passed." }),
    sh: () => ({ exitCode: outputs[0] ? 1 : 0, stdout: outputs.shift() }),
  })
  expect(report).toMatchObject({
    status,
    result: { passed: status === "completed", summary: expect.stringMatching(summary) },
  })
})
