import { randomUUID } from "node:crypto"
import { chmod, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises"
import { homedir } from "node:os"
import { join } from "node:path"
import { hashOf } from "../../util/fingerprint.ts"

const BOUNDS = { bytes: 100 * 2 ** 20, entries: 20_000, unusedMs: 30 * 24 * 3600_000 }
/** The folder is trimmed again once this share of a bound has been written. */
const SLACK = 0.02

export const cacheHome = () => process.env.XDG_CACHE_HOME || join(homedir(), ".cache")

/** The kept answers of all the user's projects, a file for each. A file is replaced whole, so runs need no lock. */
export class AnswerStore<Entry> {
  readonly #folder: string
  readonly #bounds: typeof BOUNDS
  #writtenShare = SLACK

  constructor(folder = join(cacheHome(), "opencode-workflow-answers"), bounds = BOUNDS) {
    this.#folder = folder
    this.#bounds = bounds
  }

  /** Nothing if it is missing, damaged, too old or another user's. */
  async get(key: string): Promise<Entry | undefined> {
    const file = join(this.#folder, key)
    try {
      const stats = await stat(file)
      const isOwn = stats.uid === (process.getuid?.() ?? stats.uid)
      if (!stats.isFile() || !isOwn || Date.now() - stats.mtimeMs > this.#bounds.unusedMs) return undefined
      const { sum, entry } = JSON.parse(await readFile(file, "utf8"))
      if (sum !== hashOf([key, entry])) return undefined
      await utimes(file, new Date(), new Date())
      return entry
    } catch {
      return undefined
    }
  }

  async set(key: string, entry: Entry): Promise<void> {
    const text = JSON.stringify({ sum: hashOf([key, entry]), entry })
    const share = Buffer.byteLength(text) / this.#bounds.bytes
    if (share > SLACK) throw new Error("its answer is too large")
    await mkdir(this.#folder, { recursive: true, mode: 0o700 })
    await chmod(this.#folder, 0o700)
    const draft = join(this.#folder, `${key}-${randomUUID()}`)
    try {
      await writeFile(draft, text, { mode: 0o600 })
      await rename(draft, join(this.#folder, key))
    } finally {
      await rm(draft, { force: true })
    }
    this.#writtenShare += Math.max(share, 1 / this.#bounds.entries)
    if (this.#writtenShare >= SLACK) await this.#trim()
  }

  delete(key: string): Promise<void> {
    return rm(join(this.#folder, key), { force: true })
  }

  /** What has gone unused for longest goes first. */
  async #trim(): Promise<void> {
    this.#writtenShare = 0
    const names = await readdir(this.#folder)
    // Another run may be trimming too.
    const found = await Promise.all(names.map((name) => stat(join(this.#folder, name)).catch(() => undefined)))
    const files = names.flatMap((name, at) =>
      found[at] ? { name, size: found[at].size, used: found[at].mtimeMs } : [],
    )
    const { bytes, entries, unusedMs } = this.#bounds
    let total = 0
    for (const [at, { name, size, used }] of files.sort((a, b) => b.used - a.used).entries()) {
      total += size
      if (total > bytes || at >= entries || Date.now() - used > unusedMs) await this.delete(name)
    }
  }
}
