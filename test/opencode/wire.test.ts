import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { expect, test } from "vitest"
import { isThisPlugin } from "../../src/opencode/wire/plugin-entry.ts"
import { sortRefusal } from "../../src/opencode/wire/refusal.ts"
import { type Response, turnOf } from "../../src/opencode/wire/turn.ts"
import { packageRoot } from "../../src/package-root.ts"
import { REFUSALS } from "../bed/refusals.ts"

test.each(Object.entries(REFUSALS))("a refusal from %s is sorted by its status and code", (_, refusal) => {
  const { kind, message, status, body, headers } = refusal
  const waitMs = 1000 * Number(headers?.["retry-after"] ?? 0)
  expect(sortRefusal({ message, status, body: JSON.stringify(body), waitMs }).kind).toBe(kind)
})

test.each(Object.entries(REFUSALS).filter(([, { kind }]) => kind === "busy" || kind === "other"))(
  "the words of %s alone never stop a run",
  (_, { message }) => {
    expect(["busy", "other"]).toContain(sortRefusal({ message }).kind)
  },
)

test.each([
  ["Provider is overloaded", undefined, "busy"],
  ["Provider response headers timed out after 300000ms", undefined, "busy"],
  ["Insufficient quota: out of credits", 429, "busy"],
  ["Internal server error", 500, "outage"],
  ["The prompt has 14290 tokens too few", undefined, "other"],
])("%j with status %s is %s", (message, status, kind) => {
  expect(sortRefusal({ message, status, body: "<html>" }).kind).toBe(kind)
})

test.each([
  ["Two.", "One. Two."],
  ["One. Two.", "One. Two."],
])("after the output limit, %j completes the answer", (rest, text) => {
  const piece = (text: string, end: Response["end"]) => ({ text, end, hasContent: true })
  expect(turnOf([piece("One. ", "length"), piece(rest, "stop")], undefined)).toEqual({ kind: "answer", text })
})

test.each([
  "opencode-workflow-plugin",
  "opencode-workflow-plugin@0.1.0",
  "github:someone/opencode-workflow-plugin#main",
  "git+https://example.com/someone/opencode-workflow-plugin.git",
  "file:/tmp/opencode-workflow-plugin-0.1.0.tgz",
  "/tmp/opencode-workflow-plugin-0.1.0.tgz",
  packageRoot,
  "./src/index.ts",
  pathToFileURL(join(packageRoot, "src/index.ts")).href,
])("the config entry %s is this plugin", (entry) => {
  expect(isThisPlugin(entry, packageRoot)).toBe(true)
})

test.each([
  "opencode-workflow-plugin-extras",
  "my-opencode-workflow-plugin",
  "./node_modules/zod",
  "file://elsewhere/x",
])("the config entry %s is not", (entry) => {
  expect(isThisPlugin(entry, packageRoot)).toBe(false)
})
