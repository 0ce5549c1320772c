import { createHash } from "node:crypto"
import { realpathSync } from "node:fs"
import { homedir } from "node:os"
import { basename, join } from "node:path"
import { projectRoot } from "../script/find/files.ts"

/** Where a project's runs are kept: in the user's data folder, so never in a commit. */
export function projectFolder(directory: string): string {
  const root = realpathSync(projectRoot(directory))
  const name = `${basename(root).slice(0, 40)}-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`
  return join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode-workflow", name)
}
