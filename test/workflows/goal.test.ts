import { expect, test } from "vitest"
import type { Contract, SimulateOptions } from "../../src/types.ts"
import { simulated } from "./harness.ts"

const GOAL = "make the export handle empty carts"
const TERMS = { tests: ["npm test"], others: [], acceptance: ["It gives []"], changesBehaviour: true, readFirst: [] }

/** `drafts`: what each step that looks for the checks answers. */
async function goal(drafts: (object | null)[], options: SimulateOptions = {}) {
  const contracts: Contract[] = []
  const commands: string[] = []
  const report = await simulated("goal", {
    args: GOAL,
    agent: () => {
      const draft = drafts.shift()
      return draft && { ...TERMS, ...draft }
    },
    sh: (command) => ({ exitCode: commands.push(command) && command === "npm run lint" ? 1 : 0 }),
    contract: (spec) => void contracts.push(spec as Contract),
    ...options,
  })
  return { ...report, contracts, commands }
}

test("the sentence is the mission, new behaviour needs a test, and a linter that fails already is left out", async () => {
  const { contracts, result } = await goal([{ others: ["npm run lint", "npx tsc", "npm test"] }])
  expect(contracts).toMatchObject([
    {
      mission: GOAL,
      test_command: ["npm test", "npx tsc"],
      acceptance: ["It gives []", expect.stringContaining("A new test")],
    },
  ])
  expect(result).toMatchObject({ passed: true, checksLeftOutAsFailingAlready: ["npm run lint"] })
})

test("a given command is the only check", async () => {
  const { contracts } = await goal([{ others: ["npx tsc"] }], { args: { goal: GOAL, test_command: "pytest" } })
  expect(contracts[0]?.test_command).toEqual(["pytest"])
})

test.each([{ tests: [] }, { tests: [" "] }, { tests: [GOAL], others: [GOAL] }])(
  "with the checks %j and nobody to ask, nothing runs",
  async (draft) => {
    expect(await goal([draft])).toMatchObject({ status: "stopped", contracts: [], commands: [] })
  },
)

test("the user's answer is read by a model, and never run as it stands", async () => {
  const ask = () => "用 pytest 吧"
  expect((await goal([{ tests: [] }, { tests: ["pytest"] }], { ask })).contracts[0]?.test_command).toEqual(["pytest"])
  expect(await goal([{ tests: [] }, { tests: [] }], { ask })).toMatchObject({ status: "failed", contracts: [] })
})

test("a goal that is only a command is the check, once the user has said so", async () => {
  const drafts = [{ tests: ["pytest"] }, { tests: ["pytest"] }]
  expect((await goal(drafts, { args: "pytest", ask: () => "pytest" })).contracts[0]?.test_command).toEqual(["pytest"])
})

test("a lost step starts no work", async () => {
  expect(await goal([null])).toMatchObject({ status: "failed", contracts: [] })
})

test("a check that cannot fail is not taken", async () => {
  expect(await goal([{ tests: ["npm test || true"] }])).toMatchObject({ status: "failed", contracts: [] })
})
