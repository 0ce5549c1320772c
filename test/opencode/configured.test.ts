import { mkdtempSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, test } from "vitest"
import { configuredOptions } from "../../src/opencode/configured.ts"
import { writeFiles } from "../bed/host/home.ts"

const NAME = "opencode-workflow-plugin"
const config = (options: object, name = NAME) => JSON.stringify({ plugin: ["other", [name, options]] })
const TWO = config({ limits: { steps: 2 } })
const GIVEN = { concurrency: 3, limits: { steps: 9, cost: 1 } }

function optionsWith(files: Record<string, string>, given: unknown, env: Record<string, string> = {}) {
  const root = mkdtempSync(join(tmpdir(), "configured-"))
  writeFiles(root, files)
  const paths = { XDG_CONFIG_HOME: "config", OPENCODE_CONFIG: "named.json", OPENCODE_CONFIG_DIR: "extra" }
  const absolute = Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, join(root, path)]))
  return configuredOptions(given, join(root, "project/sub"), { ...absolute, ...env })
}

test.each([
  ["config/opencode/opencode.json", TWO],
  ["config/opencode/config.json", TWO],
  ["named.json", TWO],
  ["extra/opencode.json", TWO],
  ["project/.opencode/opencode.json", config({ limits: { steps: 2, cost: 7 } }, `${NAME}@1.2.3`)],
  ["project/opencode.json", JSON.stringify({ plugins: [{ package: NAME, options: { limits: { steps: 2 } } }] })],
  ["project/sub/opencode.jsonc", `\uFEFF// 注释\r\n${TWO.replace("2", "{env:STEPS},")}\r\n`],
])("the strictest of each limit holds, with one in %s", (path, text) => {
  const options = optionsWith({ [path]: text }, GIVEN, { STEPS: "2" })
  expect([options.concurrency, options.limits]).toEqual([3, { steps: 2, cost: 1 }])
})

test("the lowest askAbove that is set holds, and the defaults are no limit", () => {
  const files = { "named.json": config({ askAbove: { cost: 20 } }) }
  expect(optionsWith(files, { askAbove: { cost: 50, tokens: 7 } }).askAbove).toEqual({ cost: 20, tokens: 7 })
})

test("where OpenCode reports no entry, the latest one serves", () => {
  const env = { OPENCODE_CONFIG_CONTENT: config({ concurrency: 5 }) }
  expect(optionsWith({ "named.json": TWO }, undefined, env)).toMatchObject({ concurrency: 5, limits: { steps: 2 } })
})

test("a bare name does not undo the options beside it in its file, but does those of an earlier file", () => {
  const both = JSON.stringify({ plugin: [[NAME, { concurrency: 5 }]], plugins: [NAME] })
  expect(optionsWith({ "named.json": both }, {}).concurrency).toBe(5)
  const bare = JSON.stringify({ plugins: [NAME] })
  expect(optionsWith({ "named.json": both, "project/opencode.json": bare }, {}).concurrency).toBe(16)
})

test("another plugin's limits do not count, and a wrong limit is refused by its file's name", () => {
  expect(optionsWith({ "named.json": config({ limits: { steps: 2 } }, "other") }, {}).limits).toEqual({})
  expect(() => optionsWith({ "named.json": config({ limits: { steps: "2" } }) }, GIVEN)).toThrow(/named\.json.*steps/s)
})
