import { mkdirSync, readdirSync, writeFileSync } from "node:fs"
import { mkdir, rm } from "node:fs/promises"
import { join } from "node:path"
import { namesIn } from "../files.ts"
import { git } from "../git.ts"
import { Store } from "./store.ts"

const keptFolder = ({ gitDir }: Store) => join(gitDir, "kept")

/** Spares these objects, and what they hold, whenever the store is trimmed. */
export function keepObjects(store: Store, ids: string[]): void {
  mkdirSync(keptFolder(store), { recursive: true })
  for (const id of ids) writeFileSync(join(keptFolder(store), id), "")
}

/** Deletes all in a run's snapshot store but these objects and what they hold. A crash midway loses none of them. */
export async function trimStore(runFolder: string, kept: string[]): Promise<void> {
  const store = new Store(runFolder)
  const objects = join(store.gitDir, "objects")
  await mkdir(join(objects, "pack"), { recursive: true })
  const pack = await git(["pack-objects", "--quiet", "--revs", join(objects, "pack", "pack")], {
    ...store.on(),
    input: [...kept, ...namesIn(keptFolder(store))].map((id) => `${id}\n`).join(""),
  })
  // An index would make a later snapshot skip the files that it lists, whose copies are about to go.
  const contracts = join(runFolder, "contracts")
  const indexes = namesIn(contracts).flatMap((name) =>
    ["home", "worktree"].map((tree) => join(contracts, name, tree, "index")),
  )
  const loose = readdirSync(objects).filter((name) => name !== "pack")
  const packs = namesIn(join(objects, "pack")).filter((name) => !name.includes(pack))
  const paths = [
    ...indexes,
    join(runFolder, "isolated"),
    ...loose.map((name) => join(objects, name)),
    ...packs.map((name) => join(objects, "pack", name)),
  ]
  for (const path of paths) await rm(path, { recursive: true, force: true })
}
