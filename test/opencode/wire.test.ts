import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { expect, test } from "vitest"
import { causeOf } from "../../src/opencode/wire/failure.ts"
import { isThisPlugin } from "../../src/opencode/wire/plugin-entry.ts"
import { packageRoot } from "../../src/package-root.ts"

test.each([
  ["Incorrect API key provided: sk-…", undefined, "fatal"],
  ["Nope", 401, "fatal"],
  ["You exceeded your current quota, please check your plan and billing details.", 429, "fatal"],
  ["Your credit balance is too low to access the API.", 400, "fatal"],
  ["Insufficient Balance", undefined, "fatal"],
  ["You exceeded your current quota. Please retry in 31.5s.", 429, "busy"],
  ["Quota exceeded for requests per minute", undefined, "busy"],
  ["Rate limit reached. Add a payment method at /account/billing to raise it.", undefined, "busy"],
  ["Provider is overloaded", undefined, "busy"],
  ["Later", 429, "busy"],
  ["Internal server error", 500, "other"],
  ["The prompt has 14290 tokens too few", 400, "other"],
  ["Invalid request: too many images", 400, "other"],
  ['Unknown field "quota" in the tool schema', 400, "other"],
])("%j with status %s is %s", (message, status, cause) => {
  expect(causeOf(message, status)).toBe(cause)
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
