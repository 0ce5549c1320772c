import { createHash } from "node:crypto"
import { createReadStream } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { hasCode } from "./errors.ts"

export const MISSING = "missing"

export const hashOf = (value: unknown) => createHash("sha256").update(JSON.stringify(value)).digest("hex")

/** Stands for a file's bytes, or for the names in a folder. Never throws, and opens no pipe or device. */
export async function fingerprint(path: string): Promise<string> {
  try {
    const stats = await stat(path)
    if (!stats.isFile() && !stats.isDirectory()) return "special"
    const hash = createHash("sha256").update(stats.isFile() ? "file" : "folder")
    if (stats.isFile()) for await (const chunk of createReadStream(path)) hash.update(chunk)
    else {
      const entries = await readdir(path, { withFileTypes: true })
      hash.update(JSON.stringify(entries.map((entry) => entry.name + (entry.isDirectory() ? "/" : "")).sort()))
    }
    return hash.digest("hex").slice(0, 32)
  } catch (error) {
    return hasCode(error, "ENOENT") || hasCode(error, "ENOTDIR") ? MISSING : "unreadable"
  }
}
