import { mkdtempSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, test } from "vitest"
import { installVariables } from "../../src/opencode/server/own-install.ts"
import { SCOPE_REGISTRY } from "../../src/opencode/server/user-environment.ts"
import { CHECKOUT, type Files, writeFiles } from "../bed/host/home.ts"

const listing = (name: string) => JSON.stringify({ plugin: [name] })

test.each<[string, boolean, Files]>([
  ["only workflows", false, { "project/.opencode/workflows/a.js": "" }],
  ["this plugin by its path", false, { "project/opencode.json": listing(CHECKOUT) }],
  ["this plugin as a package", true, { "project/opencode.json": listing("opencode-workflow-plugin") }],
  ["another plugin by its path", true, { "project/.opencode/opencode.jsonc": listing("./guard.js") }],
  ["a global plugin", true, { "config/opencode/opencode.json": listing("guard") }],
  ["a plugin in a folder", true, { "config/opencode/plugins/guard.js": "" }],
  ["a tool in a folder above", true, { "project/.opencode/tool/mine.ts": "" }],
])("with %s, the CLI's host may install OpenCode's plugin package: %s", (_, mayInstall, files) => {
  const root = mkdtempSync(join(tmpdir(), "install-"))
  writeFiles(root, files)
  const variables = installVariables(join(root, "project/sub"), { XDG_CONFIG_HOME: join(root, "config") })
  expect(!(SCOPE_REGISTRY in variables)).toBe(mayInstall)
})
