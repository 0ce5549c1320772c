import { lstat, readFile, stat } from "node:fs/promises"
import { resolve } from "node:path"
import type { FileInfo } from "../../types.ts"
import { isMissing, MAX_FILE_BYTES } from "./attach.ts"
import { listedPath } from "./inputs.ts"
import { type Reader, whyUnreadable } from "./reader.ts"
import { textIn } from "./text.ts"

const MAX_READ_BYTES = 16 * 1024 * 1024

/** What `files` would make of a path. Of one that may not be read it tells nothing, not even whether it exists. */
export async function infoOf(path: string, reader: Reader): Promise<FileInfo> {
  const file = resolve(reader.home, listedPath(path))
  const refused = { path, canAttach: false }
  const why = whyUnreadable(file, reader)
  if (why) return { ...refused, type: "withheld", why }
  try {
    const [stats, own] = await Promise.all([stat(file), lstat(file)])
    const found = { ...refused, ...(own.isSymbolicLink() && { isLink: true }) }
    if (stats.isDirectory()) return { ...found, type: "folder" }
    const bytes = stats.size
    if (!stats.isFile() || bytes > MAX_READ_BYTES) return { ...found, type: "other", bytes }
    const text = textIn(await readFile(file))
    if (!text) return { ...found, type: "binary", bytes }
    const { lines, encoding } = text
    return { ...found, type: "text", canAttach: bytes <= MAX_FILE_BYTES, bytes, lines: lines.length, encoding }
  } catch (error) {
    return { ...refused, type: isMissing(error) ? "missing" : "other" }
  }
}
