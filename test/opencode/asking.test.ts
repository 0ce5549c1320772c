import { basename, join } from "node:path"
import { describe, expect, test } from "vitest"
import type { Reply, Rule } from "../../src/opencode/driver.ts"
import { editsIn, namesOf } from "../../src/opencode/permissions/edits.ts"
import { requestsFor } from "../../src/opencode/permissions/permit.ts"
import { ruleFor } from "../../src/opencode/permissions/rules.ts"
import { Approvals } from "../../src/opencode/permissions/user.ts"

const HERE = process.cwd()
const ASK = [ruleFor("*", "ask")]
const DIFF = "git diff --no-ext-diff --no-textconv"
const deny = (pattern: string): Rule => ({ permission: "bash", pattern, action: "deny" })

/** One run, whose user gives the same reply to everything. */
function runWith(reply: Reply, rules = ASK, granted: Rule[] = []) {
  const asked: string[] = []
  const approvals = new Approvals(
    {
      ask: async () => undefined,
      async approve({ patterns }) {
        asked.push(patterns.join())
        return reply
      },
    },
    granted,
  )
  async function sh(command: string, isRepeated = false, cwd = HERE) {
    for (const request of requestsFor({ label: "step", command, cwd, isRepeated }, rules, HERE))
      await approvals.decide(request, new AbortController().signal)
  }
  return { asked, approvals, sh }
}

describe("a yes to git that only reads", () => {
  test("covers the commands that come at the same time, and later", async () => {
    const { asked, sh } = runWith("once")
    await Promise.all([sh("git rev-parse --verify 'HEAD^{commit}'"), sh("git log -n 5 '--format=%h %B' a..b --")])
    await sh(`${DIFF} HEAD -- ':(literal)新 it'\\''s' -x`)
    expect(asked).toEqual(["git commands that only read this repository"])
  })

  test.each([
    "git diff HEAD",
    "git diff -- --no-ext-diff --no-textconv",
    `${DIFF} --textconv`,
    `${DIFF} --output=a`,
    `${DIFF} --no-index a b`,
    `${DIFF} -- a ../b`,
    `${DIFF} ../${basename(HERE)}/.env a`,
    `${DIFF} ${HERE}/../b a`,
    `${DIFF} *`,
    `${DIFF} > a`,
    "git log -p",
    "git log $(touch a)",
    "git log; touch a",
    "git log && git gc",
    "git -c core.pager=less log",
    "GIT_DIR=a git log",
    "./git log",
    "git grep -Oless a",
    "git grep -e -- -Oless",
    "git hash-object -w a",
    "git fetch",
  ])("does not cover %s", async (command) => {
    const { asked, sh } = runWith("always")
    await sh("git ls-files")
    await sh(command)
    expect(asked.length).toBeGreaterThan(1)
  })

  test("does not cover a command in another folder, which may be another repository", async () => {
    const { asked, sh } = runWith("once")
    await sh("git ls-files")
    await sh("git ls-files", false, join(HERE, "test"))
    expect(asked.at(-1)).toBe("git ls-files")
  })

  test("does not reach past a deny rule", async () => {
    const { sh } = runWith("once", [...ASK, deny("git log *")])
    await sh("git ls-files")
    await expect(sh("git log -n 1")).rejects.toThrow("deny bash")
  })

  test.each(["once", "always"] as const)("ends with the run, after %s", async (reply) => {
    const granted: Rule[] = []
    await runWith(reply, ASK, granted).sh("git ls-files")
    expect(granted).toEqual([])
  })

  test("is not taken from a no", async () => {
    const { asked, sh } = runWith("reject")
    await sh("git ls-files")
    await sh("git ls-files")
    expect(asked).toHaveLength(2)
  })
})

test("workers may run a check that the user allowed, but no wildcard, no single command, and nothing denied them", async () => {
  const { approvals, sh } = runWith("once")
  for (const check of ["pytest -q", "pytest tests/*", "mypy"]) await sh(check, true)
  await sh("touch a")
  expect(approvals.rulesAfter([...ASK, deny("mypy *")]).map(({ pattern }) => pattern)).toEqual(["pytest -q"])
})

test("a yes to a check is none to its parts, for another check or for a worker", async () => {
  const rules: Rule[] = [...ASK, { permission: "bash", pattern: "echo *", action: "allow" }]
  const { approvals, asked, sh } = runWith("once", rules)
  for (const check of ["echo 'print(1)' | python3", "echo 'print(1)' | python3", "echo 'print(2)' | python3"])
    await sh(check, true)
  expect([asked, approvals.rulesAfter(rules)]).toEqual([["python3", "python3"], []])
})

test("a patch that moves a file names both places", () => {
  const files = [{ filePath: `${HERE}/a.js`, movePath: "/elsewhere/b.js", patch: "" }]
  const edits = editsIn({ filepath: "a.js", diff: "", files })
  expect(edits?.map((edit) => namesOf(edit, HERE))).toEqual(["a.js → /elsewhere/b.js"])
})
