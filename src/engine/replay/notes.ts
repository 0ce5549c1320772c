import { listed } from "../../util/lists.ts"
import type { FileFindings } from "../execution.ts"
import type { RunState } from "../state.ts"

const MAX_NAMED = 20

/** What the report of a resume says about the files. */
export function fileNotes({ steps }: RunState, findings: FileFindings | undefined): string[] {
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
      `Reused, though files that they read have changed since: ${outdated}. To run one again, resume with --from and its label.`,
  ].filter(Boolean)
}
