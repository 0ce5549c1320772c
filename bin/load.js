// Node 20 cannot run TypeScript, and OpenCode cannot install a git URL whose package has a build script.
// So the package ships its source, and the entry points for Node are bundled on first use.
import { createHash } from "node:crypto"
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"

const root = fileURLToPath(new URL("..", import.meta.url))
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "opencode-workflow")
const KEEP_MS = 30 * 24 * 60 * 60 * 1000

/** @param {string} entry A source file, relative to the package. */
export async function load(entry) {
  const bundle = join(cache, fingerprint(entry))
  if (!existsSync(bundle)) await build(entry, bundle)
  return import(pathToFileURL(join(bundle, "main.mjs")).href)
}

/** @param {string} entry */
function fingerprint(entry) {
  const hash = createHash("sha1").update(root).update(entry)
  for (const file of ["../package.json", ...readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })]) {
    const { size, ctimeMs } = statSync(join(root, "src", file))
    hash.update(`${file} ${size} ${ctimeMs}`)
  }
  return hash.digest("hex")
}

/**
 * @param {string} entry
 * @param {string} bundle
 */
async function build(entry, bundle) {
  mkdirSync(cache, { recursive: true, mode: 0o700 })
  for (const old of readdirSync(cache).map((name) => join(cache, name))) {
    const builtAt = statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? 0
    if (Date.now() - builtAt > KEEP_MS) rmSync(old, { recursive: true, force: true })
  }
  const draft = mkdtempSync(`${bundle}-`)
  const sourceUrl = JSON.stringify(pathToFileURL(join(root, "src/package-root.ts")).href)
  const esbuild = await import("esbuild")
  try {
    await esbuild.build({
      entryPoints: { main: join(root, entry) },
      outdir: draft,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      minifyWhitespace: true,
      format: "esm",
      platform: "node",
      target: "node20",
      define: { "import.meta.url": sourceUrl },
      banner: { js: `import{createRequire as $require}from"node:module";const require=$require(${sourceUrl});` },
    })
    renameSync(draft, bundle)
  } catch (error) {
    rmSync(draft, { recursive: true, force: true })
    // Another process may have finished the same bundle first.
    if (!existsSync(bundle)) throw error
  }
}
