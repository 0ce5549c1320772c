import { type GitOptions, git, gitBytes, gitList } from "./git.ts"
import type { Store, Version } from "./snapshots/store.ts"

/** Carries files between the user's repository and a run's store. Every `Version` here is the store's. */
export class Blobs {
  readonly #store: Store
  readonly #on: GitOptions

  constructor(store: Store, root: string) {
    this.#store = store
    this.#on = { cwd: root }
  }

  /** What a commit or a tree has at these paths. */
  async inTree(tree: string, paths: string[]): Promise<Map<string, Version>> {
    const format = ([mode, , id]: string[]) => ({ mode, id }) as Version
    return this.#among(await gitList(["ls-tree", "-r", "-z", tree], this.#on), paths, format)
  }

  async inIndex(paths: string[]): Promise<Map<string, Version>> {
    const format = ([mode, id]: string[]) => ({ mode, id }) as Version
    return this.#among(await gitList(["ls-files", "--stage", "-z"], this.#on), paths, format)
  }

  /** A working file as `git add` would store it, with its line ends converted and through filters such as LFS. */
  async cleaned(path: string, file: Version | undefined, committed: Version | undefined) {
    if (!file?.mode.startsWith("100")) return file
    const old = committed && (await this.#store.get(committed.id))
    // Git goes on leaving CRLF alone in a text that was committed with it.
    if (old?.includes("\r\n") && !old.includes(0)) return file
    const input = await this.#store.get(file.id)
    const args = ["-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", `--path=${path}`]
    return this.#take({ mode: file.mode, id: await git(args, { ...this.#on, input }) })
  }

  /** Sets entries of the user's index, or of another. No version removes one. */
  async stage(entries: Map<string, Version | undefined>, env?: GitOptions["env"]): Promise<void> {
    const none = await git(["hash-object", "--stdin"], { ...this.#on, input: "" })
    const lines: string[] = []
    for (const [path, version] of entries) {
      const input = version && (await this.#store.get(version.id))
      const id = input ? await git(["hash-object", "-w", "--stdin"], { ...this.#on, input }) : none
      lines.push(`${version?.mode ?? 0} ${id}\t${path}\0`)
    }
    await git(["update-index", "-z", "--index-info"], { ...this.#on, env, input: lines.join("") })
  }

  async #among(lines: string[], paths: string[], versionOf: (fields: string[]) => Version) {
    const wanted = new Set(paths)
    const found = new Map<string, Version>()
    for (const line of lines) {
      const tab = line.indexOf("\t")
      const [path, version] = [line.slice(tab + 1), versionOf(line.slice(0, tab).split(" "))]
      const isSubmodule = version.mode === "160000"
      if (wanted.has(path) && !isSubmodule) found.set(path, await this.#take(version))
    }
    return found
  }

  async #take({ mode, id }: Version): Promise<Version> {
    return { mode, id: this.#store.put(await gitBytes(["cat-file", "blob", id], this.#on)) }
  }
}
