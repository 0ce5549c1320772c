import fc from "fast-check"
import { expect } from "vitest"
import type { Report } from "../../types/testing.d.ts"

/** A worker gets over each of these, if it is handled well. */
const PASSING = ["early end", "overload", "stall", "429", "empty", "done", "question", "draft", "repeats"] as const
/** It never gets over these. */
const LASTING = ["cannot", "refusal", "loop", "400"] as const
export type Fault = (typeof PASSING)[number] | (typeof LASTING)[number]

export interface Step {
  name: string
  kind: "text" | "schema" | "judge"
  /** What goes wrong, in order, before the worker answers. */
  faults: Fault[]
  /** Its answer, with reasoning in front. */
  thinks: boolean
  value: unknown
  /** The message that holds its answer. */
  message: string
}

const fault = fc.oneof({ arbitrary: fc.constantFrom(...PASSING), weight: 9 }, fc.constantFrom(...LASTING))
const step = fc.record({
  kind: fc.constantFrom("text", "text", "schema", "judge"),
  faults: fc.array<Fault>(fault, { maxLength: 3 }),
  thinks: fc.boolean(),
  holds: fc.boolean(),
})

/** Lanes that run side by side, each a chain of steps. */
export function cases(seed: number, count: number, width: number): Step[][][] {
  const lanes = fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { minLength: width / 2, maxLength: width })
  return fc.sample(lanes, { seed, numRuns: count, unbiased: true }).map((lanes) =>
    lanes.map((lane, across) =>
      lane.map(({ holds, ...step }, down) => {
        const name = `step-${across}-${down}`
        const text = `The findings of ${name}.\n${"1. One of many things that are wrong with it.\n".repeat(6)}The end.`
        const value = { text, schema: { findings: [text] }, judge: holds }[step.kind]
        const json = step.kind === "judge" ? { verdict: holds ? "yes" : "no", reason: text } : value
        return { ...step, name, value, message: step.kind === "text" ? text : JSON.stringify(json) }
      }),
    ),
  )
}

export function scriptOf(lanes: Step[][]): string {
  return `const got = {}
const schema = { type: "object", properties: { findings: { type: "array" } }, required: ["findings"] }
await mapParallel(${JSON.stringify(lanes.map((lane) => lane.map(({ name, kind }) => ({ name, kind }))))}, async (lane) => {
  for (const { name, kind } of lane) {
    if (kind === "judge") got[name] = await when(name, () => true, () => false)
    else got[name] = await agent(name, { label: name, schema: kind === "schema" && schema }).catch(() => null)
  }
})
return got`
}

/** The step that a prompt is for. A judge's names its own first. */
export function stepOf(lanes: Step[][], prompt: string): Step | undefined {
  const [, across, down] = /step-(\d+)-(\d+)/.exec(prompt) ?? []
  return lanes[Number(across)]?.[Number(down)]
}

/** Words that a worker says in place of its answer. A draft would give the wrong value. */
export function wordsFor(fault: Fault, { kind, value }: Step): string | undefined {
  const wrong = JSON.stringify(kind === "judge" ? { verdict: value ? "no" : "yes", reason: "" } : { findings: [] })
  const words: Partial<Record<Fault, string>> = {
    empty: "",
    question: "Which file do you mean?",
    draft: kind === "text" ? `<think>${wrong}` : `${wrong} No, wait.`,
    cannot: "<cannot>There is no such file.</cannot>",
    refusal: "I'm sorry, but I can't help with that.",
  }
  return words[fault]
}

/** What a sound judge makes of the messages in its prompt. */
export function refereeOf({ message }: Step, prompt: string): string {
  return JSON.stringify({
    message: ["first", "second"].find((name) => prompt.includes(`<${name}>\n${message}`)) ?? "none",
  })
}

export const lasts = (fault: Fault | undefined) => LASTING.some((lasting) => lasting === fault)

/** Each step gave its whole answer, or nothing and a cause. One that met little trouble gave its answer. */
export function expectTruthful(lanes: Step[][], report: Report): void {
  const got = Object(report.result)
  const isLost = ({ name }: Step) => report.problems.some(({ step, message }) => step?.includes(name) && message)
  for (const step of lanes.flat()) {
    const { name, kind, faults, value } = step
    const isMild = faults.length <= 1 && !faults.some(lasts)
    if (isMild || !isLost(step)) expect({ name, faults, value: got[name] }).toEqual({ name, faults, value })
    // A condition that stays unknown takes neither side for true.
    else expect({ name, faults, value: got[name] || null }).toEqual({ name, faults, value: null })
    if (faults.some(lasts)) expect({ name, kind, faults, isLost: isLost(step) }).toMatchObject({ isLost: true })
  }
  expect(report.status).toBe(lanes.flat().some(isLost) ? "partial" : "completed")
}
