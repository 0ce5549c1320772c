import type { RunState, StepState } from "../engine/state.ts"
import { foldName } from "../script/find/files.ts"
import { UserError } from "../util/errors.ts"
import { closest, cutMiddle, fence, oneLine, plain } from "../util/text.ts"
import { cacheRemark } from "./cache.ts"
import { counted, joined, STATUS_LOOKS, shownStatusOf, spending, stepRemark, stepTime, valueText } from "./format.ts"
import { inputsText } from "./inputs.ts"

/** With more steps than this, a list leaves out their answers. */
const MAX_WITH_ANSWERS = 60
const MAX_SHOWN_WHOLE = 3

/**
 * The steps that someone means: by their label, by their number in the list, or by words of the label. Failing that, by
 * words of the answer, since people remember what a step found better than its name. Throws if there is none.
 */
export function findSteps(state: RunState, wanted: string): StepState[] {
  const steps = stepsOf(state)
  const folded = foldName(wanted.trim())
  const number = /^(?:step\s*|#)?(\d+)$/.exec(folded)?.[1]
  const has = (text: string) => folded.split(/\s+/).every((word) => foldName(text).includes(word))
  const tests: ((step: StepState, index: number) => boolean)[] = [
    ({ label }) => label === wanted,
    ({ label }) => foldName(label) === folded,
    ...(number
      ? [(_: StepState, index: number) => index + 1 === Number(number)]
      : [({ label }: StepState) => has(label), (step: StepState) => foldName(answerOf(step) ?? "").includes(folded)]),
  ]
  for (const test of tests) if (steps.some(test)) return steps.filter(test)
  const labels = steps.map(({ label }) => label)
  const meant = closest(wanted, labels)
  const advice = meant ? `Did you mean "${oneLine(meant, 200)}"?` : `Its steps:\n${listOf(state, steps.slice(0, 40))}`
  throw new UserError(`Run ${state.start.runId} has no step "${oneLine(wanted, 200)}". ${advice}`)
}

/** A numbered line for each step, with the start of its answer. */
export function listOf(state: RunState, steps = stepsOf(state)): string {
  const numbers = numbersOf(state)
  const lines = steps.map((step) => {
    const said = stepRemark(step) ?? (steps.length <= MAX_WITH_ANSWERS && answerOf(step))
    return joined([title(step, numbers), said && oneLine(said, 160)], ": ")
  })
  return lines.join("\n") || "None."
}

/** All that is known of each step; if they are many, a list to choose from. `maxChars` bounds prompts and calls. */
export function stepsText(state: RunState, steps: StepState[], maxChars = Number.POSITIVE_INFINITY): string {
  if (steps.length > MAX_SHOWN_WHOLE)
    return `${steps.length} steps match. Name one by its number:\n${listOf(state, steps)}`
  const numbers = numbersOf(state)
  const texts = steps.map((step) => {
    const calls = step.calls.map(({ tool, input, failed }) => `${tool} ${input}${failed ? " (failed)" : ""}`)
    const part = (name: string, text: string | undefined, max = maxChars) =>
      text !== undefined && fence(name, cutMiddle(text, max))
    const remark = stepRemark(step)
    const parts = [
      `Step ${title(step, numbers)}`,
      joined([
        `run ${state.start.runId}`,
        step.model,
        step.sessionId && `session ${step.sessionId}`,
        cacheRemark(step),
      ]),
      remark && plain(remark),
      inputsText(step),
      part(step.kind === "sh" ? "command" : "prompt", step.prompt),
      calls.length > 0 && part("tool-calls", calls.join("\n")),
      ...step.repairs.map(({ answer, why }) => part("turned-down", `${answer}\n(${why})`)),
      part("answer", answerOf(step), Number.POSITIVE_INFINITY) || "It has no answer.",
    ]
    return joined(parts, "\n")
  })
  return texts.join("\n\n")
}

const stepsOf = (state: RunState) => [...state.steps.values(), ...state.earlierSteps]

function numbersOf(state: RunState) {
  return new Map(stepsOf(state).map(({ id }, index) => [id, { number: index + 1, isEarlier: !state.steps.has(id) }]))
}

function title(step: StepState, numbers: ReturnType<typeof numbersOf>): string {
  const { number, isEarlier } = numbers.get(step.id) ?? {}
  const facts = [
    isEarlier && "before the latest resume",
    STATUS_LOOKS[shownStatusOf(step)].word,
    stepTime(step, Date.now()),
    step.calls.length > 0 && counted(step.calls.length, "tool call"),
    spending(step.usage),
  ]
  return `${number}. ${oneLine(step.label, 200)} (${joined(facts)})`
}

const answerOf = ({ outcome }: StepState) => (outcome?.status === "done" ? valueText(outcome.value) : undefined)
