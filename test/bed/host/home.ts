import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import type { Version } from "./api.ts"
import { ECONOMY, shareBundles } from "./economy.ts"

export const CHECKOUT = join(dirname(fileURLToPath(import.meta.url)), "../../..")
export const PASSWORD = "test-bed"

const PACKAGES = { 1: "opencode-ai", 2: "@opencode/cli" }
const DISABLED = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "FREE_MODELS"]
const CONFIG = {
  1: { enabled_providers: ["scripted"] },
  2: {
    update: "disable",
    websearch: false,
    // With its provider plugins, version 2 probes local model servers.
    plugins: ["-opencode.provider.*", "-opencode.websearch.*", "-opencode.models.dev", "-opencode.wellknown"],
  },
}

export type Files = Record<string, string>

export function writeFiles(directory: string, files: Files): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true })
    writeFileSync(join(directory, path), text)
  }
}

/** OpenCode 1 installs its plugin package into every config folder that does not seem to have it. */
export function seemInstalled(folder: string): Files {
  const manifest = { dependencies: { "@opencode-ai/plugin": "*" } }
  return {
    [`${folder}/node_modules/.keep`]: "",
    [`${folder}/.gitignore`]: "",
    [`${folder}/package.json`]: JSON.stringify(manifest),
    [`${folder}/package-lock.json`]: JSON.stringify({ packages: { "": manifest } }),
  }
}

/** Makes a fresh home under `root`, and gives an environment that has nothing else of the user's but PATH. */
export function makeHome(root: string, version: Version, isEconomical = false): Record<string, string> {
  const home = join(root, "home")
  const bin = join(root, "bin")
  writeFiles(home, {
    ...seemInstalled(".config/opencode"),
    ".config/opencode/opencode.json": JSON.stringify({ ...CONFIG[version], ...(isEconomical && ECONOMY.config) }),
    ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
  })
  if (isEconomical) shareBundles(join(home, ".cache"))
  mkdirSync(bin)
  mkdirSync(join(root, "tmp"))
  symlinkSync(join(CHECKOUT, "node_modules", PACKAGES[version], "bin/opencode.exe"), join(bin, "opencode"))
  return {
    PATH: [bin, process.env.PATH].join(delimiter),
    HOME: home,
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_DATA_HOME: join(home, ".local/share"),
    XDG_STATE_HOME: join(home, ".local/state"),
    XDG_CACHE_HOME: join(home, ".cache"),
    TMPDIR: join(root, "tmp"),
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    OPENCODE_SERVER_PASSWORD: PASSWORD,
    npm_config_offline: "true",
    ...Object.fromEntries(DISABLED.map((feature) => [`OPENCODE_DISABLE_${feature}`, "1"])),
    ...(isEconomical && ECONOMY.env),
  }
}
