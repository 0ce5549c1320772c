import { dirname, isAbsolute, join, relative } from "node:path"
import * as z from "zod/mini"
import { environmentOf } from "../../git/worktree/environment.ts"
import { isInside } from "../../script/find/files.ts"
import { plain } from "../../util/text.ts"
import type { Edit } from "../driver.ts"

const patch = z.string()
/** The metadata of a request to edit: from version 2, from version 1's `apply_patch`, and from its other tools. */
const Files = z.object({ files: z.array(z.object({ file: z.string(), patch })) })
const Patched = z.object({
  files: z.array(z.object({ filePath: z.string(), movePath: z.optional(z.string()), patch })),
})
const Single = z.object({ filepath: z.string(), diff: patch })

export function editsIn(metadata: unknown): Edit[] | undefined {
  const single = Single.safeParse(metadata).data
  return (
    Files.safeParse(metadata).data?.files ??
    Patched.safeParse(metadata).data?.files.map(({ filePath: file, movePath: movedTo, patch }) => ({
      file,
      movedTo,
      patch,
    })) ??
    (single && [{ file: single.filepath, patch: single.diff }])
  )
}

/** The files by the names that they have in the user's `directory`, even if the worker is in a copy. */
export function namesOf({ file, movedTo }: Edit, directory: string): string {
  return [file, movedTo ?? []]
    .flat()
    .map((path) => plain(ownPath(path, directory)).replaceAll("\n", " ⏎ "))
    .join(" → ")
}

function ownPath(path: string, directory: string): string {
  if (!isAbsolute(path)) return path
  const move = environmentOf(dirname(path))?.moves.find(([, copy]) => isInside(copy, path))
  const own = move ? join(move[0], relative(move[1], path)) : path
  return isInside(directory, own) ? relative(directory, own) : own
}

/** A patch's header names the copy. */
export function hunksOf({ patch }: Edit): string {
  const start = patch.search(/^@@ /m)
  return start < 0 ? "" : plain(patch.slice(start)).replace(/\n$/, "")
}
