// Copies of a contract's copy, for commands whose writes must reach nothing. They are kept in its side folder, so that
// making one again copies only what differs.

import { mkdirSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { namesIn } from "../files.ts"
import { commandLine } from "../snapshots/undo.ts"
import { environmentIn, sideFolder } from "./environment.ts"
import { placeBelow } from "./neighbours.ts"
import { PrivateCopy } from "./private-copy.ts"

/** `. old-code` moves a shell to the old code. It wraps no command, so the user's rules see each as it is written. */
export const OLD_CODE = "old-code"

const SIDES = ["new", "old"] as const

/** Makes one of the two equal to the copy at `source`, and gives its root. */
export async function throwawayOf(source: string, side: (typeof SIDES)[number], signal: AbortSignal): Promise<string> {
  const top = join(sideFolder(source), side)
  const copy = new PrivateCopy(source, placeBelow(top, source), top)
  await copy.sync(signal)
  return copy.root
}

export async function removeThrowaways(source: string): Promise<void> {
  for (const side of SIDES) await rm(join(sideFolder(source), side), { recursive: true, force: true, maxRetries: 3 })
}

/**
 * Puts `OLD_CODE` on the PATH of the copy `root`, until that is made again. `prefix` leads to the folder that commands start in.
 * A script imports what is beside it, so the files that were added to that folder go along.
 */
export function linkOldCode(root: string, oldRoot: string, prefix: string): void {
  const [from, to] = [join(root, prefix), join(oldRoot, prefix)]
  for (const folder of [from, to]) mkdirSync(folder, { recursive: true })
  const known = [".git", ...namesIn(from)].map((name) => commandLine(join(from, name))).join("|")
  const lines = [
    `for added in ${commandLine(join(from, "."))}/*; do`,
    `  case $added in ${known}) ;; *) [ ! -f "$added" ] || cp -p "$added" ${commandLine(to)} ;; esac`,
    "done",
    commandLine("cd", to),
    ...Object.entries(environmentIn(to)).map(([name, value]) => commandLine("export", `${name}=${value}`)),
  ]
  writeFileSync(join(sideFolder(root), "bin", OLD_CODE), `${lines.join("\n")}\n`)
}
