import { existsSync, mkdirSync, renameSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"

/** What the steps of the seeded tests look at. Some of it is missing at the start. */
export const LOOKS = [
  ["read", "src/a.js"],
  ["read", "src/deep/b.js"],
  ["read", "lib/new.js"],
  ["read", "link.js"],
  ["read", "src"],
  ["grep", "needle"],
  ["glob", "src/**/*.js"],
  ["attach", "src/deep/b.js"],
  ["attach", "lib/c.js"],
] as const

export const START = {
  "src/a.js": "hay 0\n",
  "src/deep/b.js": "needle 0\n",
  "lib/c.js": "needle 0\n",
  "notes.txt": "hay\n",
}

const FILES = [...Object.keys(START), "lib/new.js", "src/deep/d.js", "src/.hidden.js"]
const INSTRUCTIONS = ["AGENTS.md", "src/AGENTS.md", "src/deep/AGENTS.md", "lib/AGENTS.md"]
const IGNORES = [".gitignore", ".ignore", "src/.gitignore", ".git/info/exclude"]

/** Picks items, the same for the same seed. */
export function picker(seed: number) {
  let state = seed
  return <Item>(items: readonly Item[]): Item => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return items[Math.floor((Math.imul(state ^ (state >>> 15), 2246822507) >>> 0) / (2 ** 32 / items.length))] as Item
  }
}

/** Makes one change to the files under `root`, and says what it was. */
export function changeFiles(root: string, pick: ReturnType<typeof picker>): string {
  const at = (name: string) => {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    return join(root, name)
  }
  const [file, other, number] = [pick(FILES), pick(FILES), pick([1, 2, 3])]
  const [guide, ignore] = [pick(INSTRUCTIONS), pick(IGNORES)]
  const changes = {
    [`write ${file}`]: () => writeFileSync(at(file), `${pick(["needle", "hay"])} ${number}\n`),
    [`write ${other}, keeping its size and time`]() {
      if (!existsSync(at(other))) return
      const { size, atime, mtime } = statSync(at(other))
      writeFileSync(at(other), `${number}`.repeat(size))
      utimesSync(at(other), atime, mtime)
    },
    [`delete ${file}`]: () => rmSync(at(file), { force: true }),
    [`rename ${file} to ${other}`]: () => existsSync(at(file)) && renameSync(at(file), at(other)),
    [`link to ${file}`]() {
      rmSync(at("link.js"), { force: true })
      symlinkSync(file, at("link.js"))
    },
    [`write ${guide}`]: () => writeFileSync(at(guide), `Rule ${number}.\n`),
    [`delete ${guide}`]: () => rmSync(at(guide), { force: true }),
    [`write ${ignore}`]: () => writeFileSync(at(ignore), pick(["deep\n", "c.js\n", "*.js\n", ""])),
  }
  const name = pick(Object.keys(changes))
  changes[name]?.()
  return name
}
