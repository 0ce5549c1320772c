import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Machine } from "../engine/machine.ts"
import { textOf } from "../git/files.ts"
import { UserError } from "../util/errors.ts"
import { hashOf } from "../util/fingerprint.ts"
import { oneLine } from "../util/text.ts"

/** Pictures lie beside the journal, which is read too often to hold them. */
export function picturesIn(runFolder: string): NonNullable<Machine["pictures"]> {
  const folder = join(runFolder, "pictures")
  const fileOf = (name: string) => join(folder, `${Buffer.from(hashOf(name)).toString("hex")}.json`)
  return {
    keep(picture) {
      // The name stands for the content in a step's id, and so in the cache.
      const name = `${oneLine(picture.name, 80)} (${hashOf(picture.data).slice(0, 10)})`
      mkdirSync(folder, { recursive: true })
      writeFileSync(fileOf(name), JSON.stringify(picture), { mode: 0o600, flush: true })
      return name
    },
    get(name) {
      const stored = textOf(fileOf(name))
      if (!stored) throw new UserError(`This run has no picture "${oneLine(name, 100)}". Give one that chat() gave.`)
      return JSON.parse(stored)
    },
  }
}
