import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, test } from "vitest"
import { listIn, onlyLists } from "../../src/cli/listing.ts"
import { parseOptions } from "../../src/options.ts"
import { dryRun } from "../../src/runs/preview.ts"
import { parseScript } from "../../src/script/load.ts"

const directory = realpathSync(mkdtempSync(join(tmpdir(), "preview-")))
mkdirSync(join(directory, "lib"))
for (let number = 10; number < 50; number++) writeFileSync(join(directory, `lib/${number}.js`), "secret")

async function preview(source: string) {
  const place = { directory, options: parseOptions({}) }
  const { state, endlessAt } = await dryRun(await parseScript(source), undefined, place, listIn(directory))
  return { status: state.status, prompts: [...state.steps.values()].map(({ prompt }) => prompt), endlessAt }
}

test.each([
  "git ls-files 'lib/*.js' | grep -v test | sort -u | head -n 20",
  "cd lib && ls",
  "git diff --name-only main...HEAD",
  "git -c core.quotePath=false ls-files --others",
  "find . -name '*.js' 2>/dev/null",
  "grep -rl TODO lib",
  "git status --porcelain",
])("a dry run runs `%s`", (command) => expect(onlyLists(command, directory, directory)).toBe(true))

test.each([
  ...["cat .env", "head .env", "head < .env", "grep KEY .env", "grep -r KEY", "sort .env", "git show HEAD:.env"],
  ...[
    "git diff",
    "git diff -p --name-only",
    "git status -v",
    "git -c core.fsmonitor=x ls-files",
    "wc --files0-from=.env",
  ],
  ...["ls > a", "ls; touch a", "ls $(touch a)", "find . -delete", "ls ~/.ssh", "ls ../x", "cd / && ls", "npm test"],
])("a dry run does not run `%s`", (command) => expect(onlyLists(command, directory, directory)).toBe(false))

test("a loop over real files shows each, however many they are", async () => {
  const source = `for (const file of (await sh("ls lib")).stdout.trim().split("\\n")) await agent("check " + file)`
  const { status, prompts } = await preview(source)
  expect([status, prompts.length, prompts.at(-1)]).toEqual(["completed", 41, "check 49.js"])
})

test("a fan-out over a command that is not run still shows its prompt", async () => {
  const source = `await mapParallel((await sh("cat lib/10.js")).stdout.split("\\n").filter(Boolean), (x) => agent("check " + x))`
  expect((await preview(source)).prompts[1]).toBe('check (the output of "cat lib/10.js")')
})

test.each([
  ["list", `{ type: "array", items: { type: "string" } }`, "found.length > 0"],
  ["count", `{ type: "integer" }`, "found > 0"],
  ["yes", `{ type: "boolean" }`, "found"],
  ["no", `{ type: "boolean" }`, "!found"],
])("a loop that goes on while the answer is a %s ends", async (_, schema, more) => {
  const { status, prompts } = await preview(`let found
    do found = (await agent("find", { schema: { type: "object", properties: { it: ${schema} } } })).it
    while (${more})`)
  expect(status).toBe("completed")
  expect(prompts.length).toBeLessThan(4)
})

test("a loop that no made-up answer ends is cut short, and named", async () => {
  const { prompts, endlessAt } = await preview(`while (await agent("go", { label: "try" }) !== "DONE");`)
  expect([endlessAt, prompts.length]).toEqual(["try", 22])
})

test("so is a loop whose command lists something else each time", async () => {
  const { prompts, endlessAt } = await preview(`for (let n = 0; ; n++) await sh("echo " + n, { label: "poll" })`)
  expect([endlessAt, prompts.length]).toEqual(["poll", 22])
})
