import { describe, expect, it } from "vitest"
import { placeBlocks, takeBlocks } from "../../src/opencode/chat/blocks.ts"
import { parseCommand } from "../../src/opencode/chat/command-line.ts"
import { limitsOf, parseRequest } from "../../src/opencode/chat/request.ts"

const known = { isWorkflow: (name: string) => name === "audit", wasRun: (name: string) => name === "audit" }
const ID = "20270102-074045-ab12"

describe("a command", () => {
  it.each([
    ["", {}],
    ["list", {}],
    ["audit  !`ls` @.env $& 'a'", { script: "audit", args: "!`ls` @.env $& 'a'" }],
    ['"my flow.js" {"n": 1} --background', { script: "my flow.js", args: '{"n": 1}', background: true }],
    ["audit --check [not json", { script: "audit", args: "[not json", check: true }],
    ["--model=haiku audit lib/ --max-cost $0.5", { script: "audit", args: "lib/", model: "haiku", maxCost: 0.5 }],
    ["audit don't --max-steps=3 miss Bo's", { script: "audit", args: "don't miss Bo's", maxSteps: 3 }],
    ['audit {"run": "x --max-cost 9 y"}', { script: "audit", args: '{"run": "x --max-cost 9 y"}' }],
    ["audit eslint --max-warnings 0 --check .", { script: "audit", args: "eslint --max-warnings 0 --check ." }],
    ["audit lib/ --dry-run", { script: "audit", args: "lib/", check: true }],
    ["audit --help", { script: "audit", check: true }],
    ["audit 查一遍，--max-cost 1", { script: "audit", args: "查一遍，", maxCost: 1 }],
    ["audit lib/ —max-cost 1 --maxSteps=2", { script: "audit", args: "lib/", maxCost: 1, maxSteps: 2 }],
    ["audit git log --max-count 3", { script: "audit", args: "git log --max-count 3" }],
    ["goal charge shipping on orders under $5", { script: "goal", args: "charge shipping on orders under $5" }],
    ['goal cap the fee, "at most $5"', { script: "goal", args: 'cap the fee, "at most $5"' }],
    ["stop --help", {}],
    ["save todos --dry-run", {}],
    ["goal pause", { pause: "goal" }],
    ["goal apply 2", { apply: "last", step: "2" }],
    ["diff", { diff: "last" }],
    ["undo --anyway 20270104-1 2", { undo: "20270104-1", step: "2", anyway: true }],
    ["undo 20270104-1 the parser", { undo: "20270104-1", step: "the parser" }],
    ['commit 20270104-1 -m "fix: sums"', { commit: "20270104-1", subject: "fix: sums" }],
    ["also --to 2 handle loops --max-cost 1", { also: "last", step: "2", wish: "handle loops", maxCost: 1 }],
    [
      'goal --attempts 3 --background --test "npm test" 修好 add --first p/cheap --rounds=2',
      {
        script: "goal",
        background: true,
        args: { goal: "修好 add", attempts: 3, test_command: "npm test", first: "p/cheap", max_rounds: 2 },
      },
    ],
    ['goal {"goal": "x"} --attempts p/a,p/b', { script: "goal", args: { goal: "x", attempts: ["p/a", "p/b"] } }],
    ["goal add --attempts 3 to node --test output", { script: "goal", args: "add --attempts 3 to node --test output" }],
    ["audit --attempts 3", { script: "audit", args: "--attempts 3" }],
    [`resume --from a ${ID} no`, { resume: ID, from: "a", hint: "no" }],
    ["resume --from a audit it again", { resume: "last", from: "a", hint: "audit it again" }],
    ["resume try UTC --from 'a b'", { resume: "last", from: "a b", hint: "try UTC" }],
    ["resume", { resume: "last" }],
    ["resume audit try UTC", { resume: "audit", hint: "try UTC" }],
    ["resume try UTC --max-cost 2", { resume: "last", hint: "try UTC", maxCost: 2 }],
    [`resume ${ID} --from 'a b' try UTC`, { resume: ID, from: "a b", hint: "try UTC" }],
    ['resume --from=check --hint "看 b.js"', { resume: "last", from: "check", hint: "看 b.js" }],
    ["resume --from “a b” 不对", { resume: "last", from: "a b", hint: "不对" }],
    ["stop", { stop: "last" }],
    ["pause audit", { pause: "audit" }],
    ["show", { show: "last" }],
    ["show review: security", { show: "last", step: "review: security" }],
    [`show ${ID} --step "a b"`, { show: ID, step: "a b" }],
    [`save todos ${ID}`, { save: ID, name: "todos" }],
  ])("is read from /workflow %s", (line, request) =>
    expect(parseCommand(line, undefined, known)).toEqual({ ...request, isTyped: true }),
  )

  it.each([
    ["audit --max-cost", "Give a number above 0"],
    ["audit --max-cost one", "Give a number above 0"],
    ["audit --max-steps 1.5", "Give a whole number above 0"],
    ["--modle haiku audit", "has no flag --modle"],
    ["audit lib/ --max-cots 1", "Did you mean --max-cost?"],
    ["audit --max-step=3 lib/", "Did you mean --max-steps?"],
    ["audit --max-cost --background", "Give a number above 0"],
    ["goal resume round half up", "/workflow resume goal ADVICE"],
    ["goal edit round half up", "/goal also WISH"],
    ["goal undo button crashes on an empty list", '/goal "undo button crashes on an empty list"'],
    ["goal show totals in the cart", '/goal "show totals in the cart"'],
    ["goal commit it", "Nothing was started"],
    ["goal round up --max-turns 5", "no flag --max-turns"],
    ["goal --loop round up", "no flag --loop"],
    ["commit it all", "Nothing was committed"],
    ["goal handle empty carts, at most $1", "write --max-cost 1 in place"],
    ["goal handle empty carts for no more than 2.5 dollars.", "write --max-cost 2.5 in place"],
    ["goal 处理空购物车，最多花 3 美元", "write --max-cost 3 in place"],
  ])("is refused if it is /workflow %s", (line, why) => expect(() => parseCommand(line, undefined, known)).toThrow(why))

  it("runs a workflow that is called show", () => {
    expect(parseCommand("show a", undefined, { ...known, isWorkflow: () => true })).toMatchObject({ script: "show" })
  })

  it.each([
    ["pause", { pause: "goal" }],
    ["Clear", { stop: "goal" }],
    ["resume", { resume: "goal" }],
    ["cancel", { stop: "goal" }],
    ["暂停", { pause: "goal" }],
    ["stop it now", { stop: "goal" }],
    ["resume 20270104-1", { resume: "20270104-1" }],
    ["diff", { diff: "last" }],
    ["undo --anyway", { undo: "last", anyway: true }],
    ["Undo 20270104-1", { undo: "20270104-1" }],
    ["commit", { commit: "last" }],
    ["also, last rows count too", { also: "last", wish: "last rows count too" }],
    ["round up --max-iterations=2", { script: "/p/goal.js", args: { goal: "round up", max_rounds: 2 } }],
    ["round up --commit", { script: "/p/goal.js", args: { goal: "round up", commit: true } }],
    ["--confirm round up", { script: "/p/goal.js", args: { goal: "round up", confirm: true } }],
    ['"undo button crashes"', { script: "/p/goal.js", args: "undo button crashes" }],
    ['"support --depth=2" --commit', { script: "/p/goal.js", args: { goal: "support --depth=2", commit: true } }],
    ["add a flag --verbose", { script: "/p/goal.js", args: "add a flag --verbose" }],
    ["pause the timer on blur", { script: "/p/goal.js", args: "pause the timer on blur" }],
  ])("is read from /goal %s", (line, request) =>
    expect(parseCommand(line, "/p/goal.js", known)).toEqual({ ...request, isTyped: true }),
  )
})

describe("a model's request", () => {
  it("has the blanks that models fill in left out", () => {
    const given = { script: "a", args: "", resume: "", check: "false", stop: null, maxCost: 0, extra: 1 }
    expect(parseRequest(given)).toEqual({ script: "a" })
  })

  it("for a redo is never taken for a new run", () => {
    expect(parseRequest({ script: "a", from: "b" })).toEqual({ script: "a", resume: "last", from: "b" })
    expect(parseRequest({ resume: true, step: "b" })).toEqual({ resume: "last", from: "b" })
    expect(parseRequest({ step: "b", hint: "wrong" })).toEqual({ resume: "last", from: "b", hint: "wrong" })
  })

  it("can lower the user's limits, and only what the user typed can raise them", () => {
    const request = { maxCost: 50, maxSteps: 2, maxMinutes: 3 }
    expect(limitsOf(request, { cost: 5, steps: 9 })).toEqual({ cost: 5, steps: 2, minutes: 3 })
    expect(limitsOf({ ...request, isTyped: true }, { cost: 5 })).toMatchObject({ cost: 50 })
    expect(limitsOf({ maxSteps: 5000 }, {})).toEqual({ steps: 1000 })
  })
})

describe("a fenced block", () => {
  const FENCE = "```"
  const placed = (prompt: string, request = {}) => placeBlocks(request, takeBlocks(prompt).blocks, known.isWorkflow)

  it.each([
    [`Run:\n${FENCE}js\nreturn 1\n${FENCE}\nwith args: x`, "return 1\n", ".js"],
    [`Run: ${FENCE}JavaScript title="a"\r\nreturn 1\r\n${FENCE}`, "return 1\r\n", ".js"],
    [`${FENCE}js\nreturn "${FENCE}js" + 1${FENCE}`, `return "${FENCE}js" + 1`, ".js"],
    [`1. Run\n   ~~~mjs\n   if (a)\n     b\n   ~~~`, "if (a)\n  b\n", ".js"],
    [
      `${FENCE}yaml\nmission: |\n  ${FENCE}js\n  a\n  ${FENCE}\n${FENCE}`,
      `mission: |\n  ${FENCE}js\n  a\n  ${FENCE}\n`,
      ".yaml",
    ],
  ])("is taken whole from %j", (prompt, text, extension) => {
    expect(placed(prompt, { script: "a name that the model made up" })).toMatchObject({
      script: undefined,
      oneOff: { text, extension },
    })
    expect(takeBlocks(prompt).prompt).toContain("<block-1>")
    expect(takeBlocks(prompt).prompt).not.toContain(text)
  })

  it("is not run if it is the args of a saved workflow, or feedback", () => {
    const block = `${FENCE}js\nf($&)\n${FENCE}`
    expect(placed(`Run a with args: ${block}`, { script: "a", args: { code: ["see <block-1>"] } })).toEqual({
      script: "a",
      args: { code: [`see ${block}`] },
    })
    expect(placed(block, { resume: "last", from: "b", hint: "use" })).toEqual({
      resume: "last",
      from: "b",
      hint: `use\n${block}`,
    })
  })

  it("is not run in place of a saved workflow, even if its mark is dropped", () => {
    const block = `${FENCE}js\nf()\n${FENCE}`
    expect(placed(block, { script: "audit", args: "see" })).toEqual({ script: "audit", args: `see\n${block}` })
    expect(placed(block, { resume: "last", hint: "use" })).toEqual({ resume: "last", hint: `use\n${block}` })
    expect(() => placed(`${FENCE}js\nawait sh("make")\n${FENCE}`, { script: "audit" })).toThrow("a block of code too")
  })

  it("is refused if it is cut short, or one of two", () => {
    expect(() => placed(`${FENCE}js\nawait agent("a")\n`)).toThrow("not closed")
    expect(() => placed(`${FENCE}js\na\n${FENCE}\n${FENCE}js\nb\n${FENCE}`)).toThrow("more than one")
  })
})
