// A worker that reads another commit. Its session stays in the user's folder, since the host runs the plugins and
// servers that a session's folder names. Only the paths of its calls are led to the commit's files.

import { rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { pathFrom, readJson, writeJson } from "../../git/files.ts"
import { type Move, movedPath } from "../../git/worktree/moves.ts"
import { dataFolder } from "../../runs/folders.ts"
import { isInside } from "../../script/find/files.ts"
import type { Driver, Rule } from "../driver.ts"
import { projectOf, ruleBase } from "./reader.ts"

/** The hooks may run in another process than the run. */
const markOf = (sessionId: string) => join(dataFolder(), "readers", encodeURIComponent(sessionId))

export function leadSession(sessionId: string, directory: string, commitFolder: string): void {
  const move: Move = [projectOf(directory), commitFolder]
  writeJson(markOf(sessionId), { directory, move })
}

export const releaseSession = (sessionId: string) => rmSync(markOf(sessionId), { force: true })

/** For the hook before a tool call. It leaves the calls of every other session alone. */
export function leadCall(sessionId: string, given: unknown): void {
  const mark = readJson<{ directory: string; move: Move }>(markOf(sessionId))
  if (!mark) return
  const input: Record<string, unknown> = Object(given)
  const field = "filePath" in input ? "filePath" : "path"
  const path = resolve(mark.directory, String(input[field] ?? "."))
  if (!isInside(mark.move[1], path)) input[field] = movedPath([mark.move], path)
}

/** The folder holds only what the worker may read. */
export function rulesForCommit(version: Driver["version"], directory: string, folder: string, tools: string[]): Rule[] {
  const allow =
    (permission: string) =>
    (path: string): Rule => ({ permission, pattern: `${path}/*`, action: "allow" })
  const names = [folder, pathFrom(ruleBase(version, directory), folder)]
  return [allow("external_directory")(folder), ...(tools.includes("read") ? names.map(allow("read")) : [])]
}
