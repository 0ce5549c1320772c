import { mkdirSync, mkdtempSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Rule } from "../../src/opencode/driver.ts"
import { isHarmless, requestsFor } from "../../src/opencode/permissions/permit.ts"
import { evaluate, narrow, neverAsking, ruleFor, stricter } from "../../src/opencode/permissions/rules.ts"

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

  it("denies what would be asked, and nothing else, for an agent that never asks", () => {
    const property = fc.property(rulesOf(["*", "git *", "src/*"]), (base) =>
      SAMPLES.every((text) => {
        const [was, is] = [base, [...base, ...neverAsking(base)]].map((rules) => evaluate(rules, "bash", text))
        return is === (was === "ask" ? "deny" : was)
      }),
    )
    fc.assert(property, { seed: 2 })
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

describe("a command that changes files", () => {
  const directory = mkdtempSync(join(tmpdir(), "permit-"))
  for (const folder of ["db/old", "src"]) mkdirSync(join(directory, folder), { recursive: true })
  symlinkSync("db", join(directory, "link"))
  const open = [ruleFor("*", "allow")]
  const guarded = [...open, { permission: "edit", pattern: "db/*", action: "deny" } as const]
  const asked = (command: string, rules: Rule[], isPlanning = false) =>
    requestsFor({ label: "step", command, cwd: directory }, rules, directory, isPlanning).flatMap((r) => r.patterns)

  it.each([
    "cd db && echo x > a.sql",
    "cd db; echo x >> a.sql",
    "cd db || exit 1\necho x > a.sql",
    "cd src && cd ../db/old && echo x > a.sql",
    "cd src && echo x > ../db/a.sql",
    "pushd db >/dev/null && cat > a.sql <<END\nx\nEND",
    "(cd db && { echo x; } > a.sql)",
    "{ cd db; }; echo x &> a.sql",
    "mkdir -p new && cd new && echo x > ../db/a.sql",
    "cd db && echo x | tee -a a.sql",
    "cd db && echo x > $NAME",
    "bash -c 'cd db && echo x > a.sql'",
    "eval 'cd db'; echo x > a.sql",
    "echo x > link/a.sql",
    "cp a.sql db",
    "cp -t db a.sql",
    "mv db/a.sql src",
    "rm -rf db",
    "sudo env X=1 /bin/rm db/*",
    "sed -i s/a/b/ db/a.sql",
    "dd if=a of=db/a.sql",
  ])("%j is refused where db/* may not be edited", (command) => {
    expect(() => asked(command, guarded)).toThrow('deny edit for "db/')
  })

  it.each([
    "(cd db && ls); echo x > a.sql",
    "cd db && cd .. && echo x > a.sql",
    "cd db | cat; echo x > a.sql",
    'echo "$(cd db; ls)" > a.sql',
    "cd src && echo x > db/a.sql",
    "cp db/a.sql src",
    "sed s/a/b/ db/a.sql > b.sql",
    'cd "$SOMEWHERE" && ls',
  ])("%j runs unasked there", (command) => expect(asked(command, guarded)).toEqual([]))

  it.each([
    "test -e x && cd db; echo x > a.sql",
    "if test -e x; then cd db; fi; echo x > a.sql",
    'cd "$(echo db)" && echo x > a.sql',
    "F=db/a.sql; echo x > $F",
    "cd db; cd ../src; cd -; touch a.sql",
  ])("%j is asked about there, and only there", (command) => {
    expect([asked(command, guarded), asked(command, open)]).toEqual([[command], []])
  })

  it("takes no longer for many folders that it may or may not enter", () => {
    const command = `${Array.from({ length: 200 }, (_, n) => `true && cd d${n}`).join("; ")}; touch a`
    expect(asked(command, guarded)).toEqual([command])
  })

  const planning = [...open, ruleFor("edit", "deny")]
  const request = (command: string) => ({ permission: "bash", patterns: [command], always: [], command })

  it.each([
    "rm keep.txt",
    "npm test",
    "git stash",
    "git diff --output=keep.txt",
    "find . -delete",
    "sort -o keep.txt keep.txt",
    "GIT_EXTERNAL_DIFF=./x git diff",
    "./ls",
    "ls | xargs rm",
    'echo "$(rm keep.txt)"',
    "sh -c ls",
  ])("%j is asked about from plan", (command) => {
    expect(asked(command, planning, true)).not.toEqual([])
    expect(isHarmless(request(command), open)).toBe(false)
  })

  it.each(["git --no-pager diff HEAD~1 -- 'src/*.ts'", "cd src && ls *.ts | wc -l", "grep -rn x . 2>/dev/null"])(
    "%j only reads, and runs from plan unless the user's rules ask",
    (command) => {
      expect(asked(command, planning, true)).toEqual([])
      expect([open, [ruleFor("*", "ask")]].map((rules) => isHarmless(request(command), rules))).toEqual([true, false])
    },
  )

  it("is not harmless if a reading program is redirected into a file", () => {
    expect(["ls && cat a > b", "{ ls; } > b"].filter((command) => isHarmless(request(command), open))).toEqual([])
  })
})
