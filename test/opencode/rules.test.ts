import { mkdtempSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Rule } from "../../src/opencode/driver.ts"
import { requestsFor } from "../../src/opencode/permit.ts"
import { evaluate, narrow, ruleFor, stricter } from "../../src/opencode/rules.ts"

describe("narrowing", () => {
  const SAMPLES = ["git", "git push", "git push -f", "git log", "rm x", "a.env", "src/a.env", "src/a.ts", "src/x/b"]
  const rulesOf = (patterns: string[]) =>
    fc.array(
      fc.record({
        permission: fc.constantFrom("*", "bash", "read", "mcp_*", "mcp_x"),
        pattern: fc.constantFrom(...patterns),
        action: fc.constantFrom<Rule["action"]>("allow", "ask", "deny"),
      }),
      { maxLength: 6 },
    )

  function check(patterns: string[], holds: (got: Rule["action"], wanted: Rule["action"]) => boolean) {
    const property = fc.property(rulesOf(patterns), rulesOf(patterns), (own, limiting) => {
      const [base = [], limit = []] = [own, limiting].map((rules) => [ruleFor("*", "allow"), ...rules])
      const narrowed = [...base, ...narrow(base, limit)]
      return ["bash", "read", "mcp_x", "mcp_y", "edit"].every((name) =>
        SAMPLES.every((text) =>
          holds(evaluate(narrowed, name, text), stricter(evaluate(base, name, text), evaluate(limit, name, text))),
        ),
      )
    })
    fc.assert(property, { seed: 2, numRuns: 2000 })
  }

  it("gives exactly the stricter of the two where patterns nest", () => {
    check(["*", "git *", "git push *", "git push -f", "rm *", "src/*", "src/x/*"], (got, wanted) => got === wanted)
  })

  it("never allows more than either, however patterns overlap", () => {
    check(
      ["*", "git *", "git*", "*.env", "src/*", "*push*", "src/?.ts"],
      (got, wanted) => stricter(got, wanted) === got,
    )
  })
})

describe("a script's command", () => {
  const directory = mkdtempSync(join(tmpdir(), "permit-"))
  const bash = (pattern: string, action: Rule["action"]): Rule => ({ permission: "bash", pattern, action })
  const rules = [
    ruleFor("*", "allow"),
    ruleFor("external_directory", "ask"),
    { permission: "edit", pattern: "*.lock", action: "deny" } as const,
    bash("*", "ask"),
    bash("git *", "allow"),
    bash("rm *", "deny"),
  ]
  const asked = (command: string, cwd = directory, under = rules) =>
    requestsFor({ label: "step", command, cwd }, under, directory).map((request) => [
      request.permission,
      ...request.patterns,
    ])

  it.each([
    "git status && rm x",
    "git log | (rm x)",
    'git log "$(rm x)"',
    "git log `rm x`",
    "git diff <(rm x)",
    "if git diff; then rm x; fi",
    "git log <<END\n$(rm x)\nEND",
    "X=1 /bin/'rm' x",
    "git log > a.lock",
  ])("%j is denied", (command) => expect(() => asked(command)).toThrow("permission rules deny"))

  it("is asked about only for the parts that need it", () => {
    expect(asked("cd src && git status 2>&1 >/dev/null")).toEqual([])
    expect(asked("git status; npm test -- -u")).toEqual([["bash", "npm test -- -u"]])
    expect(asked("git log > /elsewhere/log")).toEqual([["external_directory", "/elsewhere/*"]])
    expect(asked("git log", "/usr")).toEqual([["external_directory", "/usr/*"]])
  })

  it("is asked about if it does not parse", () => {
    expect(asked("git log 'open")).toEqual([["bash", "git log 'open"]])
  })

  it.each(["ls", "cd .", "X=1", "> file", "[[ -e x ]]"])("%j is denied by bash: deny", (command) => {
    expect(() => asked(command, directory, [ruleFor("*", "allow"), bash("*", "deny")])).toThrow("deny bash")
  })
})
