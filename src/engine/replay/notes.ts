import { listed } from "../../util/lists.ts"
import type { RunSetup } from "../execution.ts"
import type { RunState, StepState } from "../state.ts"

const MAX_NAMED = 20

/** What the report of a resume says about the files, and about a hint that no step could take. */
export function resumeNotes({ steps }: RunState, resume: RunSetup["resume"]): string[] {
  const { files: findings, hint, from = [] } = resume ?? {}
  const takesHint = ({ kind, label }: StepState) => kind === "contract" || (kind === "agent" && from.includes(label))
  const named = (paths: Map<string, string[]> | undefined, isReused: boolean) => {
    const found = [...steps.values()].filter(({ id, reused }) => reused === isReused && paths?.has(id))
    return listed(
      found.map(({ id, label }) => `"${label}" (${listed(paths?.get(id) ?? [], 3)})`),
      MAX_NAMED,
    )
  }
  const [undone, outdated] = [named(findings?.undone, false), named(findings?.outdated, true)]
  return [
    undone && `Not reused, as their edits were gone from the files: ${undone}.`,
    outdated &&
      `Reused, though files that they read or edited have changed since: ${outdated}. To run one again, resume with --from and its label.`,
    resume?.events.some(({ type }) => type === "file.edited")
      ? "An earlier release recorded edits of this run, so those were not held against the files. If you have undone a step's edits, resume with --from and its label."
      : "",
    hint && ![...steps.values()].some(takesHint)
      ? "The hint reached no step. To give a worker feedback, name its agent() step with --from."
      : "",
  ].filter(Boolean)
}
