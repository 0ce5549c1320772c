import { createHash, randomUUID } from "node:crypto"
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

const root = fileURLToPath(new URL("..", import.meta.url))
const KEEP_MS = 30 * 24 * 60 * 60 * 1000
/** The coarsest clock of a file system. Within one tick of it, a second edit could leave a file's stamp as it was. */
const TICK_MS = 2000

/**
 * The bundle of a source file, as the files are now. The cache only saves time: it may be missing, damaged or read-only.
 * @param {string} entry Relative to the package.
 * @returns {Promise<Bundle>}
 */
export async function bundle(entry) {
  const kept = attempt(() => read(cacheFile(entry)))
  if (kept) return kept
  const settled = Date.now() - TICK_MS
  const { modules, inputs } = await (await import("./build.js")).build(root, entry)
  attempt(() => {
    const stamps = [...inputs, ...surroundings()].map((path) => ({ path, ...stampOf(path) }))
    if (stamps.every(({ changed = 0 }) => changed < settled)) write(cacheFile(entry), stamps, modules)
  })
  return modules
}

/** @typedef {import("./build.js").Bundle} Bundle */
/** @typedef {{ path: string, size?: number, changed?: number }} Stamp */

/**
 * A tool can set a file's time of modification back, as npm does, but not its time of change.
 * @param {string} path
 */
function stampOf(path) {
  const stat = statSync(path, { throwIfNoEntry: false })
  return { size: stat?.size, changed: stat?.ctimeMs }
}

/** What can change a bundle while its inputs stay: how it is built, and which copy of a dependency is found first. */
function surroundings() {
  const own = ["package.json", "bin/build.js", "bin/bundle.js", "bin/sources.js"].map((file) => join(root, file))
  return [...own, ...(createRequire(import.meta.url).resolve.paths("esbuild") ?? [])]
}

/** @param {string} entry */
function cacheFile(entry) {
  const name = createHash("sha1").update(join(root, entry)).digest("hex")
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "opencode-workflow", `${name}.bundle`)
}

/**
 * The file is JSON and then the modules, each ended by a NUL, which esbuild's output never has.
 * @param {string} file
 * @returns {Bundle | undefined}
 */
function read(file) {
  const [header = "", ...texts] = readFileSync(file, "utf8").split("\0")
  /** @type {{ stamps: Stamp[], names: string[] }} */
  const { stamps, names } = JSON.parse(header)
  const isCurrent = stamps.every(({ path, size, changed }) => {
    const now = stampOf(path)
    return now.size === size && now.changed === changed
  })
  if (!isCurrent || texts.length !== names.length + 1) return undefined
  return /** @type {Bundle} */ (Object.fromEntries(names.map((name, at) => [name, texts[at]])))
}

/**
 * @param {string} file
 * @param {Stamp[]} stamps
 * @param {Bundle} modules
 */
function write(file, stamps, modules) {
  const folder = dirname(file)
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const draft = `${file}-${randomUUID()}`
  try {
    writeFileSync(
      draft,
      [JSON.stringify({ stamps, names: Object.keys(modules) }), ...Object.values(modules), ""].join("\0"),
    )
    renameSync(draft, file)
  } finally {
    rmSync(draft, { force: true })
  }
  for (const old of readdirSync(folder).map((name) => join(folder, name))) {
    if (Date.now() - statSync(old).mtimeMs > KEEP_MS) rmSync(old, { recursive: true, force: true })
  }
}

/**
 * @template T
 * @param {() => T} useCache
 */
function attempt(useCache) {
  try {
    return useCache()
  } catch {
    return undefined
  }
}
