import { combineLimits } from "../../engine/limits/spending.ts"
import type { Limits } from "../../options.ts"
import type { Starting } from "../../runs/starting.ts"
import type { OneOff } from "../../script/one-off.ts"
import { UserError } from "../../util/errors.ts"
import { oneLine } from "../../util/text.ts"
import type { Attachment } from "./context.ts"

const text = { type: "string" } as const
const flag = { type: "boolean" } as const
/** OpenCode 2 refuses a call that misses its schema, and a model might then try again with no limit. */
const number = { anyOf: [{ type: "number" }, text] } as const
/** Some providers refuse a list of types, a list with no `items` and an object with no `properties`. */
const anything = {
  anyOf: [
    text,
    { type: "object", properties: {}, additionalProperties: {} },
    { type: "array", items: {} },
    { type: "number" },
    flag,
  ],
}

/** The arguments of `workflow-parse`, and the JSON Schema of each. All are optional. */
export const REQUEST_FIELDS = {
  script: text,
  args: anything,
  check: flag,
  background: flag,
  fresh: flag,
  model: text,
  maxCost: number,
  maxTokens: number,
  maxSteps: number,
  maxMinutes: number,
  resume: text,
  from: text,
  hint: text,
  status: text,
  pause: text,
  stop: text,
  show: text,
  step: text,
  save: text,
  name: text,
}
type Fields = typeof REQUEST_FIELDS
type ValueOf<Schema> = Schema extends typeof text
  ? string
  : Schema extends typeof flag
    ? boolean
    : Schema extends typeof number
      ? number
      : unknown

/** What a chat asks of the plugin. `resume`, `status`, `pause`, `stop`, `show` and `save` each name a run. */
export type Request = { [Name in keyof Fields]?: ValueOf<Fields[Name]> } & {
  oneOff?: OneOff
  /** Each names a run, whose work only the user can ask about. `step` is then one of its contracts. */
  diff?: string
  commit?: string
  undo?: string
  apply?: string
  also?: string
  /** For `commit`. */
  subject?: string
  /** For `undo`. */
  anyway?: boolean
  /** For `also`. */
  wish?: string
  attachments?: Attachment[]
  budget?: number
  /** In minutes. */
  wait?: number
  /** The user typed it after a slash, so no model has had a part in it. */
  isTyped?: boolean
  /** What stands for its run, until that begins. */
  starting?: Starting
}

/** Models fill optional arguments with `null`, `""`, `0` and `"false"`, and say `true` for "the last one". */
export function parseRequest(given: unknown): Request {
  const entries = Object.entries(REQUEST_FIELDS).flatMap(([name, schema]) => {
    const value: unknown = Object(given)[name]
    if (schema === anything) return value === null || value === "" || value === undefined ? [] : [[name, value]]
    if (!value || value === "false" || (schema === number && Number(value) === 0)) return []
    if (schema === number) return [[name, amountOf(name, String(value))]]
    return [[name, schema === flag ? true : value === true ? "last" : String(value)]]
  })
  const request: Request = Object.fromEntries(entries)
  // A redo must never become a whole new run.
  if (request.from || request.resume || (request.step && request.hint))
    return { resume: "last", from: request.step, ...request, step: undefined }
  if (request.step) return { show: request.status ?? "last", ...request, status: undefined }
  return request
}

/** A limit that cannot be read is refused, since leaving it out would let the run spend what it was meant to forbid. */
export function amountOf(name: string, given: string): number {
  const amount = Number(given.replace(/^\$/, ""))
  const isCount = !/cost|minutes/i.test(name)
  if (amount > 0 && (isCount ? Number.isSafeInteger(amount) : Number.isFinite(amount))) return amount
  throw new UserError(`${name} is "${oneLine(given, 40)}". Give a ${isCount ? "whole " : ""}number above 0.`)
}

/** What the user typed may raise the limits in the options, as a flag does. What a model passes on can only lower them. */
export function limitsOf(request: Request, configured: Limits): Limits {
  const { maxSteps: steps, maxTokens: tokens, maxCost: cost, maxMinutes: minutes, budget: outputTokens } = request
  const given = Object.entries({ steps, tokens, cost, minutes, outputTokens }).flatMap(([name, limit]) => {
    const most = request.isTyped ? undefined : combineLimits(configured)[name as keyof Limits]
    return limit === undefined ? [] : [[name, Math.min(limit, most ?? limit)]]
  })
  return Object.fromEntries(given)
}

/** A run's id or a workflow's name, as `RunStore` takes it. "The last" run is of the script that was named, if any. */
export const runOf = (given: string, script?: string) =>
  /^(the )?((last|latest|current)( run)?|true)$/i.test(given) ? script : given

/** The workflow agent's first message for a slash command. The args stay with the plugin, so no model retypes them. */
export function commandPrompt({ script, resume }: Request): string {
  return JSON.stringify({ next: [{ tool: "workflow-parse", args: { script, resume } }] })
}
