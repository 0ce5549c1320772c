import { readFileSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { loadScript, parseScript, restoreScript } from "../../src/script/load.ts"
import { MAX_BYTES } from "../../src/script/parse/limits.ts"
import { simulate } from "../../src/testing.ts"
import { folderWith } from "./helpers.ts"

const W = "repo/.opencode/workflows"

function project(files: Record<string, string | Uint8Array>, entry = `${W}/main.js`) {
  const root = folderWith({ "repo/.git/HEAD": "", ...files })
  const path = join(root, entry)
  return {
    root,
    load: () => loadScript(path, join(root, "repo")),
    run: () => simulate(readFileSync(path, "utf8"), { path, agent: (prompt) => prompt }),
  }
}

test("a byte order mark, CRLF and a shebang change neither the prompt nor the positions", async () => {
  const { load, run } = project({ [`${W}/main.js`]: "\uFEFF#!/usr/bin/env node\r\nreturn agent(`a\r\nb`)\r\n" })
  expect((await load()).plan.steps[0]?.position).toMatchObject({ line: 2, column: 8 })
  expect((await run()).result).toBe("a\nb")
})

test("a file in another encoding is refused, not misread", async () => {
  await expect(project({ [`${W}/main.js`]: Buffer.from("log('é')", "latin1") }).load()).rejects.toThrow(
    "Save it as UTF-8",
  )
})

test("a file that is no script is refused without being quoted", async () => {
  const loading = project({ "repo/.env": "KEY=hunter2" }, "repo/.env").load()
  await expect(loading).rejects.toThrow(/^(?!.*hunter2).*is not a workflow/s)
})

describe("meta", () => {
  test("falls back to the file's name", async () => {
    expect((await parseScript("return 1", "/x/我的 流程.mjs")).meta).toEqual({
      name: "我的 流程",
      description: "",
      phases: [],
    })
  })

  test("may come late, and be built from constants", async () => {
    const { meta } = await parseScript(`const TOOL = 'lint', PHASES = [{ title: 'A', detail: 'a', model: 'haiku' }]
      log('first')
      const meta = Object.freeze({
        name: \`run-\${TOOL}\`, description: 'Runs ' + TOOL, whenToUse: ['Now', 'and then'].join(' '),
        phases: [...PHASES, 'B'], limits: { tokens: 50 * 1000 },
      })
      export { meta }`)
    expect(meta).toEqual({
      name: "run-lint",
      description: "Runs lint",
      whenToUse: "Now and then",
      phases: [{ title: "A", detail: "a" }, { title: "B" }],
      limits: { tokens: 50_000 },
    })
  })
})

describe("imports", () => {
  const files = {
    [`${W}/main.js`]: `import { review } from './lib/index.mjs'
      import * as all from './lib/review.js'
      import rules from './lib/rules.json' with { type: 'json' }
      const { default: late } = await import('./lib/late.js')
      return [await review(rules.style), await all.review(late)]`,
    [`${W}/lib/index.mjs`]: "export * from './review.js'\nexport * as group from './review.js'",
    [`${W}/lib/review.js`]: "import './index.mjs'\nexport const review = (what) => agent('Review ' + what)",
    [`${W}/lib/late.js`]: "export default 'tests'",
    [`${W}/lib/rules.json`]: '\uFEFF{ "style": "naming" }',
  }

  test("work for modules, cycles, JSON and import(), and their steps are planned", async () => {
    const { root, load, run } = project(files)
    expect((await run()).result).toEqual(["Review naming", "Review tests"])
    const { plan } = await load()
    expect(plan.nodes.map(({ type }) => type)).toEqual(["call", "call", "return"])
    expect(plan.steps.map(({ position }) => position.file)).toEqual([join(root, W, "lib/review.js")])
  })

  test("are restored from a run's copy with no disk", async () => {
    const { root, load } = project(files)
    const script = await load()
    rmSync(join(root, "repo"), { recursive: true })
    const sources = [script.entry, ...script.modules].map(({ path, text }) => ({ path, text }))
    expect(await restoreScript(sources)).toEqual(script)
  })

  test.each([
    ["../../../outside.js", "it is outside"],
    ["./link.js", "it is outside"],
    ["./env.js", "only .js, .mjs and .json"],
    ["../../.env", "only .js, .mjs and .json"],
    ["../../config/account.json", "data outside the workflows folder"],
    ["./broken.json", "not valid JSON"],
    ["./missing.js", "no such file"],
    ["./main.js", "the workflow itself"],
    ["/etc/x.js", "only relative paths"],
  ])("refuse %s, and show nothing of it", async (specifier, reason) => {
    const hidden = ["outside.js", "repo/.env", "repo/config/account.json", `${W}/broken.json`]
    const { root, load } = project({
      [`${W}/main.js`]: `import x from '${specifier}'`,
      ...Object.fromEntries(hidden.map((name) => [name, "hunter2 !"])),
    })
    symlinkSync(join(root, "outside.js"), join(root, W, "link.js"))
    symlinkSync(join(root, "repo/.env"), join(root, W, "env.js"))
    await expect(load()).rejects.toThrow(reason)
    await expect(load()).rejects.not.toThrow("hunter2")
  })

  test("of a script outside the project stay in its workflows folder", async () => {
    const own = "home/.claude/workflows"
    const beside = { [`${own}/lib/a.js`]: "export const a = 1", "home/.claude/b.js": "export const a = 2" }
    const load = (path: string) =>
      project({ ...beside, [`${own}/x.js`]: `import { a } from '${path}'` }, `${own}/x.js`).load()
    expect((await load("./lib/a.js")).modules).toHaveLength(1)
    await expect(load("../b.js")).rejects.toThrow("it is outside")
  })

  test("name the export that was meant, and the module's own line", async () => {
    const { load } = project({
      [`${W}/main.js`]: "import { reveiw } from './a.js'",
      [`${W}/a.js`]: "export const review = 1\nnope()",
    })
    await expect(load()).rejects.toThrow(/a\.js:2:1: error: `nope`.*does not export `reveiw`.*Did you mean `review`/s)
  })

  test("count towards the size limit", async () => {
    const half = `//${"x".repeat(MAX_BYTES / 2)}`
    await expect(project({ [`${W}/main.js`]: `import './a.js'\n${half}`, [`${W}/a.js`]: half }).load()).rejects.toThrow(
      "too large",
    )
  })
})
