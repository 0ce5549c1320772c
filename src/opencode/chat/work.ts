// The words for a run's work, in a chat.

import type { Host } from "../../engine/host.ts"
import { applyRun } from "../../runs/apply.ts"
import { commitRun } from "../../runs/commit.ts"
import { diffRun } from "../../runs/diff.ts"
import { RunStore } from "../../runs/store.ts"
import { undoRun } from "../../runs/undo.ts"
import { plain } from "../../util/text.ts"
import { type Request, runOf } from "./request.ts"

/** The chat pays for it on every later turn. */
const MOST = { lines: 400, chars: 16_000 }

export interface WorkPlace {
  directory: string
  /** Has the chat's permission rules. */
  host?(): Promise<Pick<Host, "mayShow">>
}

/** Gives nothing for any other request. */
export async function manageWork(request: Request, { directory, host }: WorkPlace): Promise<string | undefined> {
  const { apply, undo, commit, diff, step, subject, anyway } = request
  const store = new RunStore(directory)
  if (apply) return applyRun(store, directory, runOf(apply), step)
  if (undo) return undoRun(store, directory, { run: runOf(undo), label: step, anyway })
  if (commit) return commitRun(store, directory, runOf(commit), subject)
  if (!diff || !host) return undefined
  const { mayShow } = await host()
  const { runId, patch, notes } = await diffRun(store, directory, { run: runOf(diff), label: step, mayShow })
  return [...notes, ...(patch.length > 0 ? bounded(plain(patch.toString()), runId) : [])].join("\n")
}

function bounded(patch: string, runId: string): string[] {
  const lines = patch.split("\n").slice(0, -1)
  const shown = patch.slice(0, MOST.chars).split("\n").slice(0, -1).slice(0, MOST.lines)
  const rest = lines.length - shown.length
  const more = `${rest} more lines. For all of it, in a terminal: opencode-workflow diff ${runId}`
  return [...shown, ...(rest > 0 ? [more] : [])]
}
