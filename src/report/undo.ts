import type { RunState } from "../engine/state.ts"

/** A contract's `undo` is a shell command, for scripts. People are shown the words that do the same. */
export function undoWords(state: RunState): Map<unknown, string> {
  const steps = [...state.steps.values()]
  const contracts = steps.filter(({ kind, contract }) => kind === "contract" || contract.length > 0)
  const words = (at: number) => `/workflow undo ${state.start.runId}${contracts.length > 1 ? ` ${at + 1}` : ""}`
  return new Map(
    contracts.flatMap(({ contract }, at) =>
      contract.flatMap((event) => ("undo" in event && event.undo ? [[event.undo, words(at)]] : [])),
    ),
  )
}

export function withUndoWords(result: unknown, state: RunState): unknown {
  const words = undoWords(state)
  if (words.size === 0 || result === undefined) return result
  return JSON.parse(JSON.stringify(result), (_, value) => words.get(value) ?? value)
}
