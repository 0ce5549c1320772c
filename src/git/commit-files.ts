import { mkdirSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { isInside } from "../script/find/files.ts"
import { gitBytes, gitList } from "./git.ts"
import { openRepository } from "./repository.ts"
import { folderName, objectsIn } from "./snapshots/store.ts"

const MAX_FILE_BYTES = 16 * 1024 * 1024
const BATCH_BYTES = 32 * 1024 * 1024

/** The files of commits, for workers to read. No filter or hook runs, and a link becomes a file that names its target. */
export class CommitFiles {
  readonly #directory: string
  readonly #folder: string
  readonly #written = new Map<string, Promise<string>>()

  constructor(directory: string, runFolder: string) {
    this.#directory = directory
    this.#folder = join(runFolder, "commits")
  }

  /** Gives the folder that stands for the top of the repository. It has only the files that `reader` may be shown. */
  of(commit: string, reader: string, mayShow: (file: string) => boolean): Promise<string> {
    const folder = join(this.#folder, folderName(`${commit} ${reader}`))
    const written = this.#written.get(folder) ?? this.#write(commit, folder, mayShow)
    this.#written.set(folder, written)
    return written
  }

  async remove(): Promise<void> {
    await Promise.allSettled(this.#written.values())
    await rm(this.#folder, { recursive: true, force: true, maxRetries: 3 })
  }

  async #write(commit: string, folder: string, mayShow: (file: string) => boolean): Promise<string> {
    const { root: cwd } = await openRepository(this.#directory)
    await rm(folder, { recursive: true, force: true })
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    const files = (await gitList(["ls-tree", "-r", "-l", "-z", commit], { cwd })).flatMap((line) => {
      const path = line.slice(line.indexOf("\t") + 1)
      const [, type, id = "", size] = line.split(/\s+/, 4)
      // Git fetches a tree with any names in it, though it would not check that out.
      const isPlain = isInside(folder, join(folder, path)) && !/(^|[\\/])\.git([\\/]|$)/i.test(path)
      const isWanted = type === "blob" && isPlain && Number(size) <= MAX_FILE_BYTES && mayShow(join(cwd, path))
      return isWanted ? { file: join(folder, path), id, size: Number(size) } : []
    })
    while (files.length > 0) {
      let bytes = 0
      const end = files.findIndex(({ size }) => {
        bytes += size
        return bytes > BATCH_BYTES
      })
      const batch = files.splice(0, end < 0 ? files.length : end)
      const input = batch.map(({ id }) => `${id}\n`).join("")
      const contents = objectsIn(await gitBytes(["cat-file", "--batch"], { cwd, input }), cwd)
      for (const { file, id } of batch) {
        mkdirSync(dirname(file), { recursive: true })
        writeFileSync(file, contents.get(id) as Buffer)
      }
    }
    return folder
  }
}
