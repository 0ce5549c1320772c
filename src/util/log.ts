import { appendFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { messageOf } from "./errors.ts"

/**
 * Records an error that nobody can be shown, in OpenCode's own log. Never throws.
 * Version 2 gives a plugin no logger, but both versions append to this one file, in this format.
 */
export function logError(what: string, error: unknown): void {
  const file = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode", "log", "opencode.log")
  const cause = (error instanceof Error && error.stack) || messageOf(error)
  const fields = `message=${JSON.stringify(what)} cause=${JSON.stringify(cause)} plugin=opencode-workflow-plugin`
  try {
    appendFileSync(file, `timestamp=${new Date().toISOString()} level=ERROR ${fields}\n`)
  } catch {
    // OpenCode has never run here, or the disk is full.
  }
}

/** For `catch`. */
export const logged = (what: string) => (error: unknown) => void logError(what, error)
