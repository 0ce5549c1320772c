import { expect, test } from "vitest"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { simulated } from "./harness.ts"

async function run(args: unknown, found?: object) {
  const specs: ReturnType<typeof parseContract>[] = []
  const contract = (spec: unknown) => void specs.push(parseContract(spec))
  return { ...(await simulated("fix-tests", { args, agent: () => found, contract })), specs }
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
  const agent = () => ({ isCommand: false, command: "make check" })
  expect(
    await simulated("fix-tests", { args, agent, contract: () => ({ status: "unchanged", rounds: [] }) }),
  ).toMatchObject({
    status,
    result: { summary: expect.stringMatching(/already pass.*make check/) },
  })
})
