import { execFile } from "node:child_process"
import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { afterAll, beforeAll, expect, test } from "vitest"
import { SOURCES } from "../bin/sources.js"
import { CHECKOUT, writeFiles } from "./bed/host/home.ts"

const base = mkdtempSync(join(tmpdir(), "bundle 包#"))
const root = join(base, "node_modules/plugin")
const cache = join(base, "cache")
const kept = () => join(cache, "opencode-workflow", readdirSync(join(cache, "opencode-workflow"))[0] ?? "")

const FILES = {
  "package.json": '{ "type": "module" }',
  "main.ts": 'export const later = async (): Promise<string> => (await import("./later.ts")).text',
  "later.ts":
    'import word from "word"\nimport { guest } from "#sandbox-code"\nexport const text = ["own", word, guest.match(/guest\\d/)].join(" ")',
  [SOURCES.guest]: 'export const text = "guest1"',
  [SOURCES.thread]: "",
  "../word/package.json": '{ "type": "module" }',
  "../word/index.js": 'export default "word1"',
  // A minute on, every file has settled, and so its bundle is kept.
  "run.js": `import { rmSync } from "node:fs"
    import { load } from "./bin/load.js"
    const now = Date.now
    Date.now = () => now() + Number(process.env.AHEAD_MS)
    const { later } = await load("main.ts")
    if (process.env.EMPTY) rmSync(process.env.XDG_CACHE_HOME, { recursive: true })
    process.stdout.write(await later())`,
}

async function run(given: NodeJS.ProcessEnv = {}): Promise<string> {
  const env = { ...process.env, XDG_CACHE_HOME: cache, AHEAD_MS: "60000", ...given }
  return (await promisify(execFile)(process.execPath, [join(root, "run.js")], { env })).stdout
}

/** Keeps the file's size and its time of modification, as an install by npm may. */
function edit(file: string, from: string, to: string) {
  const path = join(root, file)
  const { atime, mtime } = statSync(path)
  writeFileSync(path, readFileSync(path, "utf8").replace(from, to))
  utimesSync(path, atime, mtime)
}

beforeAll(() => {
  writeFiles(root, FILES)
  cpSync(join(CHECKOUT, "bin"), join(root, "bin"), { recursive: true })
  symlinkSync(join(CHECKOUT, "node_modules/esbuild"), join(base, "node_modules/esbuild"), "junction")
})
afterAll(() => rmSync(base, { recursive: true, force: true }))

test("a bundle is kept, and made again whenever anything that went into it has changed", async () => {
  expect(await run()).toBe("own word1 guest1")
  const { mtimeMs } = statSync(kept())
  expect([await run(), statSync(kept()).mtimeMs]).toEqual(["own word1 guest1", mtimeMs])
  edit("later.ts", "own", "new")
  expect(await run()).toBe("new word1 guest1")
  edit("../word/index.js", "word1", "word2")
  expect(await run()).toBe("new word2 guest1")
  edit(SOURCES.guest, "guest1", "guest2")
  expect(await run()).toBe("new word2 guest2")
  writeFiles(root, { "node_modules/word/index.js": 'export default "nearer"' })
  expect(await run()).toBe("new nearer guest2")
})

test("it runs with a cache that is cut short, emptied under it, or cannot be made", async () => {
  const expected = await run()
  truncateSync(kept(), statSync(kept()).size - 20)
  expect(await run()).toBe(expected)
  expect(await run({ EMPTY: "1" })).toBe(expected)
  expect(await run({ XDG_CACHE_HOME: join(root, "package.json") })).toBe(expected)
})

test("a bundle is not kept while a file may still be changing", async () => {
  const empty = mkdtempSync(join(base, "empty"))
  await run({ XDG_CACHE_HOME: empty, AHEAD_MS: "-60000" })
  expect(readdirSync(empty)).toEqual([])
})
