import { InvalidArgumentError } from "commander"
import type { Limits } from "../options.ts"
import { messageOf } from "../util/errors.ts"

export interface Flags {
  json?: boolean
}

export const FORMATS = ["markdown", "sarif", "github"] as const
export type Format = (typeof FORMATS)[number]

/** Of the commands that print a report. */
export interface ReportFlags extends Flags {
  format?: Format
}

/** Of `run` and `resume`. */
export interface RunFlags extends ReportFlags {
  args?: { value: unknown }
  attach?: string
  auto?: boolean
  fresh?: boolean
  model?: string
  agent?: string
  concurrency?: number
  wait?: number
  maxSteps?: number
  maxTokens?: number
  maxCost?: number
  maxMinutes?: number
  budget?: number
  from?: string[]
  hint?: string
}

export function limitsOf({ maxSteps, maxTokens, maxCost, maxMinutes, budget }: RunFlags): Limits {
  return { steps: maxSteps, tokens: maxTokens, cost: maxCost, minutes: maxMinutes, outputTokens: budget }
}

/** Wrapped, since commander turns a flag's `null` into an empty string. */
export function json(text: string): { value: unknown } {
  try {
    return { value: JSON.parse(text) }
  } catch (error) {
    throw new InvalidArgumentError(
      `It is not JSON (${messageOf(error)}). Write an object as '{"key": "value"}', and text as '"some words"'.`,
    )
  }
}

function numberFlag(expected: string, accepts: (value: number) => boolean) {
  return (text: string): number => {
    if (text.trim() && accepts(Number(text))) return Number(text)
    throw new InvalidArgumentError(`Give ${expected}.`)
  }
}

export const whole = numberFlag("a whole number, 0 or more", (value) => Number.isSafeInteger(value) && value >= 0)
export const count = numberFlag("a whole number, 1 or more", (value) => Number.isSafeInteger(value) && value > 0)
export const minutes = numberFlag("a number of minutes, 0 or more", (value) => Number.isFinite(value) && value >= 0)
export const amount = numberFlag("a number above 0", (value) => Number.isFinite(value) && value > 0)
