import { writeFile, writeFileSync } from "node:fs"
import { join } from "node:path"
import { statOf } from "../git/files.ts"

const BEAT_MS = 250
/** A worker can outlive the run by a moment. */
const GRACE_MS = 1000

/** Keeps touching a file while a worker is at work, so that after a crash there is a record of when it stopped. */
export function startHeartbeat(folder: string): () => void {
  const file = join(folder, "heartbeat")
  writeFileSync(file, ".")
  const timer = setInterval(() => writeFile(file, ".", () => {}), BEAT_MS).unref()
  return () => clearInterval(timer)
}

/** What changed after this time was not changed by the worker. */
export function workerGoneAt(folder: string): number {
  return (statOf(join(folder, "heartbeat"))?.mtimeMs ?? Number.POSITIVE_INFINITY) + GRACE_MS
}
