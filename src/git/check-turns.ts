import { randomUUID } from "node:crypto"
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { createMarkFile } from "../util/process-mark.ts"
import { namesIn } from "./files.ts"
import { holderOf, lockFile, POLL_MS } from "./lock.ts"
import { commonDirOf } from "./worktree/private-git.ts"

// Tests use fixed ports and files. So the checks of a repository have it to themselves, among all its working trees
// and all processes, while the commands of workers, who run the tests too, only keep clear of the checks.

/** `root` is the user's working tree. */
export async function checkLockOf(root: string): Promise<string> {
  return join(await commonDirOf(root), "opencode-workflow-checks.lock")
}

/** Holds a file for each command that a worker is running. */
const commandsFolder = (lock: string) => lock.replace(/checks\.lock$/, "commands")

/** Keeps new commands from starting, and waits for those that have. Gives the way to end the turn. */
export async function takeCheckTurn(lock: string, signal: AbortSignal, waiting: (file: string) => void) {
  const release = await lockFile(lock, signal, waiting)
  for (const name of namesIn(commandsFolder(lock))) {
    const file = join(commandsFolder(lock), name)
    while (holderOf(file) === "living" && !signal.aborted) await setTimeout(POLL_MS)
    if (holderOf(file) === "dead" && name.endsWith(".mark")) rmSync(file, { force: true })
  }
  if (signal.aborted) release()
  signal.throwIfAborted()
  return release
}

/** Waits until no check runs, and keeps any from starting until `ended` aborts. */
export async function takeCommandTurn(lock: string, ended: AbortSignal): Promise<void> {
  const file = join(commandsFolder(lock), `${randomUUID()}.mark`)
  const release = () => rmSync(file, { force: true })
  mkdirSync(commandsFolder(lock), { recursive: true })
  while (!ended.aborted) {
    // The file comes first: a check that starts at the same moment then either sees it, or is seen.
    createMarkFile(file)
    if (holderOf(lock) !== "living") return ended.addEventListener("abort", release)
    release()
    while (holderOf(lock) === "living" && !ended.aborted) await setTimeout(POLL_MS)
  }
}
