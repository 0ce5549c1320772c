import { readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { simulate } from "../../src/testing.ts"

/** Runs a bundled workflow. Its contracts must be valid, and pass unless they name `stubborn.js`. */
async function run(name: string, args: unknown, answer?: unknown) {
  const specs: ReturnType<typeof parseContract>[] = []
  const report = await simulate(readFileSync(`workflows/${name}.js`, "utf8"), {
    args,
    agent: () => answer,
    contract(spec) {
      specs.push(parseContract(spec))
      const passed = !JSON.stringify(spec).includes("stubborn.js")
      return { passed, status: passed ? "passed" : "stuck" }
    },
  })
  return { report, specs }
}

test.each(["npm test", { test_command: "npm test" }])("fix-tests takes its command from %j", async (args) => {
  const { report, specs } = await run("fix-tests", args)
  expect(specs).toMatchObject([{ test_command: ["npm test"], only_if_failing: true, max_rounds: 8 }])
  expect([report.steps.map(({ kind }) => kind), report.result]).toEqual([
    ["contract"],
    { passed: true, status: "passed" },
  ])
})

test("fix-tests looks the command up, and says what to do if there is none", async () => {
  expect((await run("fix-tests", undefined, { command: "make check" })).specs).toMatchObject([
    { test_command: ["make check"] },
  ])
  const { report, specs } = await run("fix-tests", undefined, { command: "" })
  expect([report.status, specs]).toEqual(["failed", []])
  expect(report.problems[0]?.message).toContain("No test command was found")
})

test("migrate gives each site a contract for its own files, and counts those that pass", async () => {
  const sites = [["a.js", "a.test.js"], ["stubborn.js"]].map((files) => ({ files, change: "use fetch" }))
  const { report, specs } = await run("migrate", "Replace request with fetch", { test_command: "npm test", sites })
  expect(specs.map((spec) => spec.allow_paths)).toEqual([["a.js", "a.test.js"], ["stubborn.js"]])
  expect(report.result).toMatchObject({
    summary: "1 of 2 sites migrated.",
    sites: [{ status: "passed" }, { status: "stuck" }],
  })
})

test("migrate starts nothing without a command to check by", async () => {
  const { report, specs } = await run(
    "migrate",
    { task: "x" },
    { test_command: "", sites: [{ files: ["a"], change: "" }] },
  )
  expect([report.status, specs]).toEqual(["failed", []])
})
