import { relative, resolve } from "node:path"
import type { Problem } from "../events.ts"
import type { ToolCall } from "../host.ts"
import type { RunState } from "../state.ts"

interface File {
  /** The steps whose changes it holds, and when each last made one. */
  changed: Map<string, number>
  /** When each step last read it. */
  read: Map<string, number>
}

/** Notices a step that replaces a file without having seen what a step beside it wrote there. */
export class Overwrites {
  readonly #state: RunState
  readonly #report: (problem: Problem) => void
  readonly #files = new Map<string, File>()

  constructor(state: RunState, report: (problem: Problem) => void) {
    this.#state = state
    this.#report = report
  }

  see(stepId: string, directory: string, { access = [], startedAt, endedAt = startedAt }: ToolCall): void {
    for (const { path: given, how } of access) {
      const path = resolve(directory, given)
      const file = this.#files.get(path) ?? { changed: new Map(), read: new Map() }
      this.#files.set(path, file)
      if (how === "replace") this.#replace(stepId, path, file)
      if (how === "read") file.read.set(stepId, startedAt)
      else file.changed.set(stepId, endedAt)
    }
  }

  #replace(stepId: string, path: string, { changed, read }: File) {
    const { steps, start } = this.#state
    const step = steps.get(stepId)
    for (const [otherId, at] of changed) {
      const other = steps.get(otherId)
      if (!step || !other || other === step || (read.get(stepId) ?? 0) > at) continue
      // A step that the script made after the other had ended is meant to build on it, or to replace it.
      if (other.endedAt !== undefined && other.endedAt <= step.queuedAt) continue
      const message =
        `It overwrote ${relative(start.directory, path)}, and with it what "${other.label}" had written there. ` +
        "Run the two steps in series, or give each isolation: 'worktree'."
      this.#report({ kind: "step", step: step.label, message })
    }
    changed.clear()
  }
}
