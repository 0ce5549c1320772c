import picomatch from "picomatch"
import { describe, expect, test } from "vitest"
import { type ContractSpec, parseContract } from "../../src/script/contracts/spec.ts"
import type { AgentOptions, SimulateOptions } from "../../src/types.ts"
import { UserError } from "../../src/util/errors.ts"
import { useRepo } from "../git/use.ts"
import { shellIn, simulated, withChecks } from "./harness.ts"

const GOAL = "make the export handle empty carts"
const TERMS = { tests: ["npm test"], others: [], acceptance: ["It gives []"], changesBehaviour: true, readFirst: [] }

const FAILURES: Record<string, object> = {
  "npm run lint": { exitCode: 1, stdout: "a.js: unused\n1 problem" },
  mypy: { exitCode: 127, stderr: "bash: mypy: command not found" },
  "make check": { exitCode: 2 },
}

/** `drafts`: what each worker before the contract answers. The first is also the answer of the one that writes the terms. */
async function goal(drafts: (object | null)[], options: SimulateOptions = {}) {
  const contracts: ContractSpec[] = []
  const commands: string[] = []
  const workers: AgentOptions[] = []
  const writers: AgentOptions[] = []
  const report = await simulated("goal", {
    args: GOAL,
    agent: (_, given) => {
      if (given.label === "write the terms") return writers.push(given) && drafts[0] && { ...TERMS, ...drafts[0] }
      const draft = drafts[Math.min(workers.push(given), drafts.length) - 1]
      return draft && { ...TERMS, ...draft }
    },
    sh: (command) => (!command.startsWith("git ") && commands.push(command) && FAILURES[command]) || "",
    contract: (spec) => void contracts.push(parseContract(spec)),
    ...options,
  })
  return { ...report, contracts, commands, workers, writers }
}

test("the sentence is the mission, and new behaviour needs a test", async () => {
  const { contracts, commands } = await goal([{ others: ["npx tsc", "npm test"], setup: "npm install" }])
  expect(contracts).toMatchObject([
    {
      mission: GOAL,
      test_command: ["npm test", "npx tsc"],
      setup_command: "npm install",
      acceptance: ["It gives []", expect.stringContaining("A new test")],
    },
  ])
  expect(commands).toEqual(["npm test", "npx tsc"])
})

test("a linter that fails already is left out, and one that is missing is called missing", async () => {
  const { contracts, result } = await goal([{ others: ["npm run lint", "mypy"] }])
  expect(contracts[0]?.test_command).toEqual(["npm test"])
  expect(Object(result).leftOut).toEqual([
    "`npm run lint` exits with 1 before any work: 1 problem",
    "`mypy` needs a program that is missing: bash: mypy: command not found",
  ])
})

test(".env.example may be changed, and files of secrets may not", async () => {
  const isBlocked = picomatch((await goal([{}])).contracts[0]?.block_paths ?? [], { dot: true })
  const files = [".env", ".env.local", ".env.production.local", ".env.example"]
  expect(files.filter((file) => !isBlocked(file))).toEqual([".env.example"])
})

test("the first worker is handed the manifests, and a bounded list that starts with the top files", async () => {
  const many = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`a/${index}.js`, ""]))
  const shell = shellIn(useRepo({ ...many, "读 我.md": "" }).root)
  const { workers } = await goal([{}], { sh: (command) => (command.startsWith("git ") ? shell(command) : "") })
  const lines = String(workers[0]?.context).split("\n")
  expect([lines.slice(0, 2), lines.length]).toEqual([["Some of the project's files:", "读 我.md"], 81])
  expect(workers[0]?.optionalFiles).toEqual(expect.arrayContaining(["package.json", "pyproject.toml", "Makefile"]))
})

test("the first worker gets tools only if the manifests show no check", async () => {
  const { workers, contracts } = await goal([{ tests: [] }, { tests: ["ci/test.sh"] }])
  expect(workers.map(({ tools }) => tools?.includes("read"))).toEqual([false, true])
  expect(contracts[0]?.test_command).toEqual(["ci/test.sh"])
})

test("if that worker is lost, the user is asked", async () => {
  const { contracts } = await goal([{ tests: [] }, null, { tests: ["pytest"] }], { ask: () => "pytest" })
  expect(contracts[0]?.test_command).toEqual(["pytest"])
})

test("a file that the goal names is attached first", async () => {
  const sh = (command: string) => (command.startsWith("git ") ? "a.js\0src/a.js\0b.js\0" : "")
  const { contracts } = await goal([{ readFirst: ["b.js"] }], { args: "Mend total() in `src/a.js`.", sh })
  expect(contracts[0]?.read_first).toEqual(["src/a.js", "b.js"])
})

test("the goal goes on where the files may not be listed", async () => {
  const sh = (command: string) => (command.startsWith("git ") ? Promise.reject(new UserError("Denied.")) : "")
  expect((await goal([{}], { sh })).result).toMatchObject({ passed: true })
})

test.each([
  [Array.from({ length: 40 }, (_, index) => `f${index}`), 5],
  ["one", 1],
  [[{ path: "a.js" }, " ", 3], 0],
  [null, 0],
  [undefined, 0],
])("hints of the form %j cannot end a goal", async (hint, kept) => {
  const hints = ["others", "acceptance", "changesBehaviour", "readFirst", "testHelpers", "setup"]
  const { status, contracts, workers } = await goal([Object.fromEntries(hints.map((name) => [name, hint]))])
  expect([status, workers.length, contracts[0]?.read_first.length]).toEqual(["completed", 1, kept])
})

test("test helpers join the default test paths, unless they would cover the work", async () => {
  const testHelpers = ["./support/", "jest.setup.js", "src", "src/**", ".", "package.json", "!lib"]
  const { contracts } = await goal([{ testHelpers, readFirst: ["./src/cart.js"] }])
  expect(contracts[0]?.test_paths).toEqual(["...", "support/", "jest.setup.js"])
})

test("if an invented command turns out to be all that there was, the user is asked", async () => {
  const drafts = [{ tests: ["make check"] }, { cause: "command", command: "" }, { tests: ["node --test"] }]
  const { contracts, commands } = await goal(drafts, { ask: () => "Add the first tests" })
  expect([contracts[0]?.test_command, commands]).toEqual([["node --test"], ["make check"]])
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
  expect(
    (await goal([{ tests: [] }, { tests: [] }, { tests: ["pytest"] }], { ask })).contracts[0]?.test_command,
  ).toEqual(["pytest"])
  expect(await goal([{ tests: [] }, { tests: [] }], { ask })).toMatchObject({ status: "failed", contracts: [] })
})

test("a goal that is only a command is the check, once the user has said so", async () => {
  const drafts = [{ tests: ["pytest"] }, { tests: ["pytest"] }]
  expect((await goal(drafts, { args: "pytest", ask: () => "pytest" })).contracts[0]?.test_command).toEqual(["pytest"])
})

test("with a manifest, a new file in a folder does not change the question about the checks", async () => {
  const asked = async (listing: string) => (await goal([{}], { sh: () => listing })).workers[0]
  expect(await asked("package.json\0src/a.js\0src/b.js\0")).toEqual(await asked("package.json\0src/a.js\0"))
})

test("a command that the goal names is a check beside the project's", async () => {
  const specs: ContractSpec[] = []
  const { result } = await goal([], {
    agent: withChecks({ tests: ["npm test"] }, (_, { label }) =>
      label === "write the terms" ? { tests: ["npx tsc", "npx tsc || true", "mypy"] } : { cause: "command" },
    ),
    contract: (spec) => void specs.push(parseContract(spec)),
  })
  expect([specs[0]?.test_command, Object(result).leftOut]).toEqual([
    ["npm test", "npx tsc"],
    [expect.stringMatching(/mypy.*missing/)],
  ])
})

test("a long file is named, and not attached", async () => {
  const fileInfo = (path: string) => ({ bytes: path === "long.js" ? 50_000 : 500 })
  const { contracts } = await goal([{ readFirst: ["long.js", "a.js"] }], { fileInfo })
  expect(contracts).toMatchObject([{ read_first: ["a.js"], context: expect.stringContaining("long.js") }])
})

describe("what the user means", () => {
  const finding = (number: number, file: string) => ({
    number,
    file,
    line: 3,
    title: `T${number}`,
    detail: `D${number}`,
  })
  const chat = {
    messages: [{ from: "assistant" as const, text: "total() drops the last row" }],
    files: ["notes.md"],
    findings: [finding(1, "a.js"), finding(2, "b.js"), finding(3, "c.js")],
  }

  test("the terms say what was understood, and the work gets the chat and only the findings that are meant", async () => {
    const draft = { means: "Keep the last row.", findings: [1, "3"], subject: "Keep it" }
    const { contracts, writers, result } = await goal([draft], { args: "fix that", chat })
    expect(writers[0]?.context).toMatch(/drops the last row.*2\. b\.js:3: T2\n\n3.*notes\.md/s)
    expect(contracts[0]).toMatchObject({
      mission: "Keep the last row.\n\nIn the user's words: fix that",
      context: expect.stringMatching(/drops the last row.*1\. a\.js:3: T1\nD1\n\n3\. c\.js:3: T3\nD3$/s),
      read_first: ["notes.md", "a.js", "c.js"],
      subject: "Keep it",
    })
    expect(result).toMatchObject({ understood: "Keep the last row." })
  })

  test("a finding that has been fixed is marked", async () => {
    const findings = [
      { number: 1, title: "T1", fixedBy: "a run" },
      { number: 2, title: "T2" },
    ]
    const { writers } = await goal([{}], { args: "fix the rest", chat: { ...chat, findings } })
    expect(writers[0]?.context).toContain("1. (fixed since) T1\n\n2. T2")
  })

  test("a worker that gives no hint loses nothing of it", async () => {
    const { contracts } = await goal([{}], { args: "fix those", chat })
    expect(contracts[0]).toMatchObject({
      mission: "fix those",
      context: expect.stringMatching(/last row.*T1.*T2.*T3/s),
    })
  })

  test("a finding about a file that is withheld by now reaches no worker", async () => {
    const fileInfo = (path: string) => (path === "b.js" ? { type: "withheld" as const } : {})
    const { contracts, writers } = await goal([{ findings: [1, 2] }], { chat, fileInfo })
    expect(JSON.stringify([contracts, writers]).match(/[TD]2|T1/g)).toEqual(["T1", "T1"])
  })

  test("with nothing to refer to, the sentence is not reworded", async () => {
    expect((await goal([{ means: "Something else" }])).contracts[0]?.mission).toBe(GOAL)
  })
})

describe("confirm", () => {
  const args = { goal: GOAL, confirm: true }

  test("the work is done under the terms that were approved, and a new check is tried first", async () => {
    const [answers, questions]: [string[], string[]] = [
      ["Change them", "use pytest", "and null", "Approve the terms"],
      [],
    ]
    const drafts = [
      { others: ["npx tsc"] },
      { checks: ["pytest", "npx tsc"] },
      { checks: ["pytest"], acceptance: ["null too"] },
    ]
    const { contracts, commands } = await goal(drafts, { args, ask: (text) => answers[questions.push(text) - 1] })
    expect(questions[0]).toContain("Checks: npm test; npx tsc\n- It gives []")
    expect(questions[3]).toContain("Checks: pytest\n- null too")
    expect(commands).toEqual(["npm test", "npx tsc", "pytest"])
    expect(contracts).toMatchObject([{ test_command: ["pytest"], acceptance: ["null too", expect.anything()] }])
  })

  test.each([
    ["Do nothing", "partial"],
    [undefined, "stopped"],
  ])("after the answer %j no work starts", async (answer, status) => {
    expect(await goal([{}], { args, ask: () => answer })).toMatchObject({ status, contracts: [] })
  })
})

test("a lost step starts no work", async () => {
  expect(await goal([null])).toMatchObject({ status: "failed", contracts: [] })
})

test("a check that cannot fail is not taken", async () => {
  expect(await goal([{ tests: ["npm test || true"] }])).toMatchObject({ status: "stopped", contracts: [] })
})
