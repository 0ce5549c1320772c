import type { RunState, StepState } from "../engine/state.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"

/** How a contract ended. Nothing for any other step, or while it goes on. */
export function endOf({ contract }: StepState) {
  const end = contract.findLast(({ type }) => type === "ended" || type === "started")
  return end?.type === "ended" ? end : undefined
}

/** The contracts that have ended, without the attempts for which another was taken. */
export function endedContracts(state: RunState): StepState[] {
  const has = ({ contract }: StepState, type: string) => contract.some((event) => event.type === type)
  const isPassedOver = (step: StepState) => has(step, "passed-over") && !has(step, "applied")
  return [...state.steps.values()].filter((step) => endOf(step) && !isPassedOver(step))
}

/** What someone should know before they trust a contract's verdict. */
export function contractCaveats(step: StepState): string[] {
  const { contract } = step
  const tests = (endOf(step)?.files ?? []).filter(({ test, removed }) => test && removed > 0).map(({ path }) => path)
  const ignored = contract.flatMap((event) => (event.type === "round.finished" && event.ignored) || [])
  const whyInPlace = contract.flatMap((event) => (event.type === "started" && event.whyInPlace) || []).at(-1)
  const reviews = contract.filter((event) => event.type === "reviewed")
  const onlyRead = reviews.at(-1)?.onlyRead
  const lines = [
    tests.length > 0 && `Edited tests: ${listed(tests)}`,
    onlyRead && `The reviewer ran nothing, as ${onlyRead}`,
    ...reviews.map(({ failure }) => failure && `The reviewer's check: ${oneLine(failure.command, 300)}`),
    ignored.length > 0 && `Stayed behind, as git ignores it: ${listed([...new Set(ignored)])}`,
    whyInPlace && `It worked in place. ${whyInPlace}`,
  ]
  return lines.filter((line) => typeof line === "string")
}
