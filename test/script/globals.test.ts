import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { expect, test } from "vitest"
import { packageRoot } from "../../src/package-root.ts"
import { GLOBALS } from "../../src/script/globals.ts"
import { simulate } from "../../src/testing.ts"
import { folderWith } from "./helpers.ts"

test("the checker knows the globals that the sandbox has, and no others", async () => {
  const { result } = await simulate("return Object.getOwnPropertyNames(globalThis).filter((name) => name[0] !== '$')")
  expect(new Set(result as string[])).toEqual(GLOBALS)
})

test("an editor gets the globals' types", () => {
  const root = folderWith({
    "globals.d.ts": `/// <reference path=${JSON.stringify(join(packageRoot, "types/globals.d.ts"))} />`,
    "tsconfig.json": JSON.stringify({ compilerOptions: { strict: true, checkJs: true, noEmit: true, types: [] } }),
    "script.mjs": `const [text, data] = await parallel([() => agent('a'), agent('b', { schema: {} })])
      log(text?.trim(), data.anything, (await sh\`ls \${args.path}\`).stdout, budget.remaining())
      await loop((last) => last.ok, ({ iteration }) => when(iteration > 1, () => ask('Go on?')))
      await pipeline(await mapParallel(['a'], (name) => () => agent(name)), (_, item) => item?.length)
      await agent('a', { lable: 'b' })
      text?.map(String)`,
  })
  const { stdout } = spawnSync(join(packageRoot, "node_modules/.bin/tsc"), { cwd: root, encoding: "utf8" })
  expect(stdout.match(/^\S+?\(\d+/gm)).toEqual(["script.mjs(5", "script.mjs(6"])
})

test("problem() makes a run partial, and keeps its result", async () => {
  const { status, result, problems } = await simulate("for (let n = 0; n < 500; n++) problem('Not read'); return 1")
  expect([status, result, problems.length]).toEqual(["partial", 1, 100])
  expect(problems[0]).toEqual({ kind: "reported", message: "Not read" })
})

test.each([
  "const problem = () => 1",
  "function problem() { return 1 }",
  "var problem = problem ?? (() => 1)",
  "globalThis.problem = () => 1",
])("a script keeps its own `problem`: %s", async (own) => {
  expect(await simulate(`${own}\nreturn problem('mine')`)).toMatchObject({ status: "completed", result: 1 })
})
