import { readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { looksLikeContract } from "../../src/script/contracts/file.ts"
import type { ContractSpec } from "../../src/script/contracts/spec.ts"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"

const YAML = readFileSync("test/contract/fixtures/orders.yaml", "utf8")
const MARKDOWN = readFileSync("test/contract/fixtures/orders.md", "utf8")

/** What the file hands to `contract()`. */
async function specOf(text: string, path: string) {
  return (await simulate(text, { path, contract: (spec) => spec })).result
}

test("a YAML contract gets its defaults", async () => {
  expect(await specOf(YAML, "orders.yaml")).toMatchObject({
    mission: "给订单列表加上分页",
    max_rounds: 5,
    token_budget: 500_000,
    test_command: ["pytest tests/test_orders.py -x", "git diff --check"],
    block_paths: [".env", "migrations"],
  })
})

test("a Markdown contract's list of files becomes a guard, and its other constraints stay prose", async () => {
  expect(await specOf(MARKDOWN, "orders.md")).toMatchObject({
    mission: "给订单列表加上分页，\n每页默认 20 条。",
    test_command: ["pytest -q", "git diff --check"],
    acceptance: ["page 为 0 时返回 422。", "旧的字段保持不变。"],
    allow_paths: ["app/orders.py", "tests/test_orders.py"],
    block_paths: [],
    constraints: ["不允许触碰数据库迁移文件。", "不要引入新依赖。"],
  })
})

const HABITS: Record<string, (text: string) => string> = {
  "a BOM and CRLF": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  "capital keys": (text) => text.replace(/^\w+:/gm, (key) => key.toUpperCase()),
  "camel case": (text) => text.replace("max_rounds", "maxRounds").replace("test_command", "Test Command"),
  "full-width colons": (text) => text.replace(/^(\w+): ?/gm, "$1："),
  stars: (text) => text.replace(/^( *)- /gm, "$1* "),
  dots: (text) => text.replace(/^( *)- /gm, "$1•"),
  "tabs and trailing spaces": (text) => text.replace(/^ {2}/gm, "\t").replaceAll("\n", "  \n"),
  "a code fence and no-break spaces": (text) => `\`\`\`text\n${text.replaceAll(" ", "\u00a0")}\`\`\`\n`,
  "a web page's copy button": (text) => `yaml复制${text}`,
  "wide spaces": (text) => text.replace(/^ {2}/gm, "\u3000"),
  "curly quotes": (text) => text.replace(/"(.*)"/g, "“$1”"),
  "English headings": (text) =>
    text
      .replace("## 目标", "# Orders\n\n## GOAL:")
      .replace("## 验收条件", "**Acceptance criteria**")
      .replace("## 约束", "### 3. constraints")
      .replace("只允许修改：", "Only these files may change:"),
  "numbered lists and code spans": (text) => text.replace(/^- /gm, "1、").replace(/- (\S+\.py)$/gm, "- `$1`"),
  "a list on one line": (text) => text.replace("\n  - app/orders.py\n  - ", "app/orders.py、"),
  "a list that is not indented": (text) => text.replace("- 只允许", "只允许").replace(/^ {2}(- \S+\.py)$/gm, "$1"),
}

test.each(Object.entries(HABITS))("both forms read the same with %s", async (_, retype) => {
  expect(await specOf(retype(YAML), "a.yaml")).toEqual(await specOf(YAML, "a.yaml"))
  expect(await specOf(retype(MARKDOWN), "a.md")).toEqual(await specOf(MARKDOWN, "a.md"))
  expect([looksLikeContract(retype(YAML), "a.yaml"), looksLikeContract(retype(MARKDOWN), "a.md")]).toEqual([true, true])
})

const withBody = (body: string) => `---\ntest_command: x\n---\n## Goal\ny\n${body}\n`

async function rulesOf(body: string) {
  const { allow_paths, block_paths } = (await specOf(withBody(body), "a.md")) as ContractSpec
  return [allow_paths, block_paths]
}

test.each([
  ["Only modify `a.py` and `b.py`.", ["a.py", "b.py"], []],
  ["Allowed files: a.py, src/", ["a.py", "src/"], []],
  ["**Only modify:** src", ["src"], []],
  ["Only modify: **/*.{js,ts}, docs", ["**/*.{js,ts}", "docs"], []],
  ["Only modify **/*.js", ["**/*.js"], []],
  ["Do not change anything except:\n  - src\n  - my docs/a.md (the guide)", ["src", "my docs/a.md"], []],
  ["Only modify:\n  - the orders module\n  - a.py: the route", ["a.py"], []],
  ["只允许修改：配置/a.txt、配置/b.txt", ["配置/a.txt", "配置/b.txt"], []],
  ["Do not touch: .env, migrations/", undefined, [".env", "migrations/"]],
  ["禁止修改：\n  - 配置/密钥.txt", undefined, ["配置/密钥.txt"]],
  ["Don’t modify `.env` or `db/`.", undefined, [".env", "db/"]],
  ["不要修改 tests/", undefined, ["tests/"]],
  ["You may only edit src/a.js", ["src/a.js"], []],
  ["Do not touch anything outside `src/`", ["src/"], []],
  ["Allowed:\n  ‣ a.py", ["a.py"], []],
  ["Not allowed:\n  - a.py", undefined, ["a.py"]],
  ["Only modify:\n  - src/\n  - Do not touch: src/db/", ["src/"], ["src/db/"]],
  ["a.py\n- src/", ["a.py", "src/"], []],
])("the constraint %j is a rule", async (line, allowed, blocked) => {
  expect(await rulesOf(`## Constraints\n- ${line}`)).toEqual([allowed, blocked])
})

test.each([
  "Do not modify the other team's files: src/billing/",
  "Never change what only ops may edit: deploy/",
  "You can change the timeout in: src/billing/",
  "It is not enough to only modify src/billing/",
  "不要修改其他团队的文件：src/billing/",
  "Only change `add`",
  "Only change what is needed.",
  "Do not modify: what the other team owns",
])("the constraint %j is prose, alone or beside a rule", async (line) => {
  const spec = await specOf(withBody(`## Constraints\n- ${line}`), "a.md")
  expect(spec).toMatchObject({ constraints: [line], block_paths: [] })
  expect(spec).not.toHaveProperty("allow_paths")
  expect(await rulesOf(`## Constraints\n- Only modify:\n  - a.py\n- ${line}`)).toEqual([["a.py"], []])
})

test.each([
  "## Constraints\n- Only modify: a.py, never db/, lib/",
  "## Constraints\n- Only modify: a.py; leave alone: db/, lib/",
  "## Constraints\n- 只允许修改：a.py，不要改db/，lib/",
  "## Constraints\n- Only modify:\n  - a.py\n    - db/",
  "## Constraints\n- Only modify:\n  - a.py\n  - Except:\n  - db/",
  "## Constraints\nOnly modify:\n- a.py\nThe other team owns\n- db/",
  "## Constraints\n- Only modify: a.py\n- db/",
  "## Allowed files\n- a.py\n\nLeave these alone.\n- db/",
  "## Allowed files\n- a.py\n### The other team's\n- db/",
  "## Allowed files\n- a.py\n## Allowed files (only to read)\n- db/",
  "## Allowed files\n- a.py\n## Constraints\n- db/",
])("nothing but a.py may change under %j", async (body) => {
  expect(await rulesOf(body)).toEqual([["a.py"], []])
})

test("a remark on a listed path reaches the workers", async () => {
  expect(await specOf(withBody("## 约束\n- 只允许修改：\n  - `a.py`（只改路由）"), "a.md")).toMatchObject({
    allow_paths: ["a.py"],
    constraints: ["只允许修改： `a.py`（只改路由）"],
  })
})

test("a constraint that names a path and is not enforced says so when the contract starts", async () => {
  const text = withBody("## Constraints\n- Leave this alone: db/\n- Do not modify `lib/`\n- Add no dependency.")
  const { entry } = await parseScript(text, "a.md")
  expect(entry.text.match(/No code enforces .*?\. /g)).toEqual([expect.stringContaining("Leave this alone: db/")])
})

test.each(["Only modify `a.js` (the add function).", "Do not modify `a.md` or `b.json`, they are generated."])(
  "the sentence %j is not enforced, and the contract says so",
  async (line) => {
    expect((await parseScript(withBody(`## Constraints\n- ${line}`), "a.md")).entry.text).toContain("No code enforces")
  },
)

test("an issue's number is no comment", async () => {
  const text =
    "mission: Fix issue #12, add subtracts\ntest_command: a # why\nmax_rounds: 3 #2 was too few\nacceptance:\n  - As in #7\n  - b # c"
  expect(await specOf(text, "a.yaml")).toMatchObject({
    mission: "Fix issue #12, add subtracts",
    test_command: ["a"],
    max_rounds: 3,
    acceptance: ["As in #7", "b"],
  })
})

test("values are text unless their key needs otherwise", async () => {
  const text =
    "mission: |\n  a：b\n  * c\ntest_command: true\ntoken_budget: 200,000\nlessons: Yes\nacceptance:\n  - page 0: 422\n"
  expect(await specOf(text, "a.yaml")).toMatchObject({
    mission: "a：b\n* c",
    test_command: ["true"],
    token_budget: 200_000,
    lessons: true,
    acceptance: ["page 0: 422"],
  })
})

test.each([
  ["a.yaml", "mission: x", /no command to run.*Add test_command/],
  ["a.md", "## Goal\nx\n## Acceptance\n- pytest is green", /no command to run.*between two lines of "---"/],
  [
    "a.yaml",
    "mission: x\ntest_comand: y\nblok_paths: z",
    /Did you mean "test_command"[\s\S]*Did you mean "block_paths"/,
  ],
  ["a.md", withBody("## Allowed files\nAll but these:\n- db/"), /starts with "All but these:", which is not a path/],
  ["a.yaml", "mission: x\ntest_command: y\nmax_rounds: many", /max_rounds: .*number/],
  ["a.yaml", "mission: x\ntest_command: y\nallowed_tools: [raed]", /Did you mean "read"/],
  ["a.yaml", "mission: x\ntest_command: ! grep TODO a", /a\.yaml:2:\d+: YAML reads ! as a tag/],
  ["a.md", "---\ntest_command: y\nblock_paths:\n  - *.log\n---\nx", /a\.md:4:5: YAML reads \* as an alias/],
])("%s holding %j is refused", async (path, text, message) => {
  await expect(parseScript(text, path)).rejects.toThrow(message)
})

test("other files in a workflows folder are not taken for contracts", () => {
  expect(looksLikeContract("# Workflows\n```yaml\nmission: x\n```\n", "README.md")).toBe(false)
  expect(looksLikeContract("on: push\njobs: {}", "ci.yml")).toBe(false)
})
