import { expect, test } from "vitest"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { fakeSuite, simulated, withChecks } from "./harness.ts"

async function run(args: unknown, found?: object, tests: string[] = []) {
  const specs: ReturnType<typeof parseContract>[] = []
  const contract = (spec: unknown) => void specs.push(parseContract(spec))
  const agent = withChecks({ tests }, () => found)
  return { ...(await simulated("fix-tests", { args, agent, contract })), specs }
}

test("a test_command is the command, with no lookup", async () => {
  const { specs, steps, result } = await run({ test_command: "bats t" })
  expect(specs).toMatchObject([{ test_command: ["bats t"], only_if_failing: true, max_rounds: 8 }])
  expect([steps.length, result]).toMatchObject([1, { passed: true }])
})

test.each([
  { isCommand: true, command: "bats" },
  { isCommand: false, command: "bats t" },
])("text is run as typed, once a worker has said %j of it", async (found) => {
  expect((await run("bats t", found)).specs).toMatchObject([{ test_command: ["bats t"] }])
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
  expect((await run(undefined, undefined, ["make check"])).specs).toMatchObject([{ test_command: ["make check"] }])
})

test.each([
  ["the slash tests are red", "partial"],
  ["go test -run=NoSuchTest", "completed"],
  [undefined, "completed"],
])("where the command for %j exits with 0, the result says only what the contract saw", async (args, status) => {
  const agent = withChecks({ tests: [args ? "go test ./..." : "go test -run=NoSuchTest"] }, () => ({
    isCommand: false,
    command: "go test -run=NoSuchTest",
  }))
  const seen = { status: "unchanged", summary: "It exits with 0: ok [no tests to run]", rounds: [] }
  const sh = (command: string) => (/^git |NoSuchTest/.test(command) ? "" : Promise.reject(new Error("Not needed.")))
  const report = await simulated("fix-tests", { args, agent, sh, contract: () => seen })
  expect([report.status, report.result]).toEqual([status, seen])
})

test("a worker's command that cannot fail is not taken", async () => {
  const found = { isCommand: false, command: "pytest || true" }
  expect(await run("the cart tests", found)).toMatchObject({ status: "failed", specs: [] })
})

type Tests = Parameters<typeof fakeSuite>[0]

/** Only the test `cart` is to be mended. The worker that reads failures leaves out `old`. */
async function mendCart(before: Tests, work: Tests, all = "suite") {
  const suite = fakeSuite(before)
  const { result } = await simulated("fix-tests", {
    args: "the cart tests",
    sh: suite.sh,
    agent(_, { label, context }) {
      if (label === "find the checks") return { tests: [all] }
      if (label === "choose the tests") return { isCommand: false, command: "suite --only cart" }
      if (String(context).includes("not found")) return { cause: "command" }
      if (!String(context).includes("old")) return { cause: "job" }
      return { cause: "unrelated", command: "suite --skip old", leftOut: ["old"] }
    },
    contract: (spec) => suite.contract(spec, work),
  })
  return result
}

test("a fix that only renumbers an old failure passes", async () => {
  expect(await mendCart({ cart: false, old: false }, { cart: true })).toMatchObject({
    passed: true,
    leftOut: [expect.stringMatching(/^old: /)],
  })
})

test.each<[string, Tests]>([
  ["in a suite that was otherwise green", { cart: false, tax: true }],
  ["behind an old panic", { cart: false, old: "panics", tax: true }],
])("a fix that breaks another test does not pass, %s", async (_, before) => {
  expect(await mendCart({ ...before }, { cart: true })).toMatchObject({ passed: true })
  expect(await mendCart({ ...before }, { cart: true, tax: false })).toMatchObject({ passed: false })
})

test("where the whole suite cannot run, the result says that only some tests were checked", async () => {
  expect(await mendCart({ cart: false }, { cart: true }, "make all")).toMatchObject({
    passed: true,
    leftOut: [expect.stringMatching(/only `suite --only cart` is checked, since `make all` .* missing/)],
  })
})
