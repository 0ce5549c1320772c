import { isUtf8 } from "node:buffer"
import type { FileInfo } from "../../types.ts"

export interface Text {
  lines: string[]
  encoding: NonNullable<FileInfo["encoding"]>
}

/** Nothing for a binary file. A byte order mark names UTF-16. Anything else is read as UTF-8, as the host's `read` does. */
export function textIn(bytes: Buffer): Text | undefined {
  const utf16 = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toString("hex")]
  const text = new TextDecoder(utf16).decode(bytes)
  if (text.includes("\0") || text.startsWith("%PDF-")) return undefined
  const controls = text.match(/[^\P{Cc}\s]/gu)?.length ?? 0
  if (controls > 0.3 * text.length) return undefined
  const lines = text.split(/\r\n?|\n/)
  if (lines.at(-1) === "") lines.pop()
  return { lines, encoding: utf16 ? "utf-16" : isUtf8(bytes) ? "utf-8" : "unknown" }
}
