import stringWidth from "string-width"
import type { RunState, StepState } from "../engine/state.ts"
import { append } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { joined } from "./format.ts"
import { inputsText } from "./inputs.ts"

const MAX_LENGTH = 1000
const MAX_COMPARED = 50_000

const graphemes = new Intl.Segmenter()

/** A step's label on one line. One that was cut from the prompt is given in full, as prompts often start alike. */
function ownLabel({ label, prompt = "" }: StepState, max = MAX_LENGTH): string {
  const isCut = label.endsWith("…") && oneLine(prompt, [...label].length) === label
  return oneLine(isCut ? prompt : label, max)
}

/** A contract's step is labelled "the contract's title: its role". */
export const roleOf = ({ label }: StepState) => oneLine(label.split(": ").at(-1) ?? label, MAX_LENGTH)

/** A label that needs no other row to be understood. The title in a contract's step is cut, so it is not used. */
export function fullLabel(step: StepState, { steps }: RunState): string {
  const parent = steps.get(step.parent ?? "")
  return parent ? `${ownLabel(parent)}: ${roleOf(step)}` : ownLabel(step)
}

/** A name for each step, of about so many columns, with what tells it from the others wherever in its prompt that is. */
export function distinctNames(steps: StepState[], state: RunState, columns: number): Map<StepState, string> {
  const alike = new Map<string, StepState[]>()
  for (const step of steps) append(alike, fullLabel(step, state), step)
  const labels = new Map<StepState, string>()
  for (const [label, group] of alike) {
    const texts = group.map((step) => joined([ownLabel(step, MAX_COMPARED), inputsText(step)], " "))
    const areAllSame = new Set(texts).size === 1
    const from = areAllSame ? 0 : sharedLength(texts) - columns
    for (const [at, step] of group.entries()) {
      const text = texts[at] ?? ""
      const excerpt = from > columns ? `${text.slice(0, columns)}…${text.slice(from)}` : text
      labels.set(step, areAllSame || step.parent ? label : excerpt.slice(0, MAX_LENGTH).toWellFormed())
    }
  }
  const shortened = shortener([...labels.values()])
  return new Map([...labels].map(([step, label]) => [step, shortened(label, columns)]))
}

/** Of the start that the texts share. They are not all the same, and share at least `known` characters. */
function sharedLength(texts: string[], known = 0): number {
  let at = known
  while (texts.every((text) => text[at] === texts[0]?.[at])) at++
  return at
}

/** Gives the function that fits one of these labels into some columns, keeping what tells it from the others. */
export function shortener(labels: string[]): (label: string, columns: number) => string {
  const forks = new Map<string, number[]>()
  findForks([...new Set(labels)], [], forks)
  return (label, columns) => (stringWidth(label) <= columns ? label : shorten(label, forks.get(label) ?? [], columns))
}

/** Records for each label the offsets at which it parts from another. */
function findForks(labels: string[], before: number[], forks: Map<string, number[]>): void {
  const [first = ""] = labels
  if (labels.length < 2) {
    forks.set(first, before)
    return
  }
  const at = sharedLength(labels, (before.at(-1) ?? -1) + 1)
  const groups = new Map<string | undefined, string[]>()
  for (const label of labels) append(groups, label[at], label)
  for (const group of groups.values()) findForks(group, [...before, at], forks)
}

function shorten(label: string, forks: number[], columns: number): string {
  let words = 0
  const cells = [...graphemes.segment(label)].map(({ segment, index }) => {
    return { text: segment, index, word: /[\p{L}\d]/u.test(segment) ? words : ++words }
  })
  const marks = forks.map((at) => cells.findLastIndex(({ index }) => index <= at))
  /** What is nearest to the start or to a fork is kept first, and a fork's own word before the others. */
  const distance = (at: number) =>
    Math.min(at + 1, ...marks.map((mark) => Math.abs(at - mark) * (cells[at]?.word === cells[mark]?.word ? 0.1 : 1.5)))
  const isStartEnough = stringWidth(label.slice(0, Math.min((forks.at(-1) ?? 0) + 1, 2 * columns))) < columns - 3
  const costs = cells.map((_, at) => (isStartEnough ? at : distance(at)))
  const order = cells.map((_, at) => at).sort((a, b) => (costs[a] ?? 0) - (costs[b] ?? 0) || b - a)

  const kept = new Set<number>()
  const isGap = (at: number) => at >= 0 && at < cells.length && !kept.has(at)
  let used = 1
  for (const at of order) {
    // Keeping a cell splits its gap in two, shortens it or closes it. A gap takes one column.
    used += stringWidth(cells[at]?.text ?? "") + Number(isGap(at - 1)) + Number(isGap(at + 1)) - 1
    if (used > columns) break
    kept.add(at)
  }
  return cells.map(({ text }, at) => (kept.has(at) ? text : isGap(at - 1) ? "" : "…")).join("")
}
