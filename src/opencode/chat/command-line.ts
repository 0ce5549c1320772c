import { type GoalFlags, withGoalFlags } from "../../script/args.ts"
import { stemOf } from "../../script/find/files.ts"
import { UserError } from "../../util/errors.ts"
import { slipsBetween } from "../../util/text.ts"
import { GOAL } from "./commands.ts"
import { goalActionOf, requireGoal } from "./goal-line.ts"
import { amountOf, type Request } from "./request.ts"

const SWITCHES = {
  "--background": "background",
  "--check": "check",
  "--dry-run": "check",
  "--help": "check",
  "--fresh": "fresh",
} as const
const LIMITS = {
  "--max-cost": "maxCost",
  "--max-tokens": "maxTokens",
  "--max-steps": "maxSteps",
  "--max-minutes": "maxMinutes",
  "--budget": "budget",
} as const

const namesOf = (flags: object) => Object.keys(flags).join("|")
const EDGE_FLAG = `(?:(${namesOf(SWITCHES)})|--model[=\\s]\\s*(\\S+)|--wait[=\\s]\\s*(\\d+(?:\\.\\d+)?))`
/** Commands have flags of these names too, so in the middle of the args they are the script's. */
const AT_EDGES = [new RegExp(`^${EDGE_FLAG}(?:\\s+|$)`), new RegExp(`(?:^|\\s)${EDGE_FLAG}$`)]
const QUOTED = /"(?:[^"\\]|\\.)*"|(?<!\S)'[^']*'|`[^`]*`|“[^”]*”/.source
/** Chinese has no spaces, and some keyboards make one dash of two hyphens. */
const FLAG = /(?:^|\s|(?<=\P{ASCII}))(?:--|[—–]+)/u.source
/** A limit counts wherever it stands, unless it is in quotes. */
const LIMIT = new RegExp(`${QUOTED}|${FLAG}(max[-_]?[a-z]+|budget)(?:[=\\s]\\s*((?!--)\\S+)|(?!\\S))`, "giu")
/** No model reads a typed command, so as part of a goal these last words would leave the run with no limit. */
const LIMIT_IN_WORDS =
  /(?:(?:[,;.(，；。（]\s*|\b(?:for|spend(?:ing)?) )(?:at most|(?:no |don't spend )more than|max(?:imum)?|up to|under|budget:?)|最多花?费?|预算)\s*(?:\$(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) ?(?:dollars?|usd|美元))[.。)）]?$/i
/** A goal may end in words such as "node --test output", so there a command counts only in quotes. */
const GOAL_FLAGS = [
  /^--(attempts|first|rounds|test)[=\s]\s*("[^"]*"|'[^']*'|“[^”]*”|\S+)/,
  /\s--(attempts|rounds)[=\s]\s*(\d+|\S+,\S+)$/,
  /(?:^|\s)--(commit|confirm)$/,
  /^--(commit|confirm)(?=\s)/,
  // What other tools call it.
  /(?:^|\s)--(max-iterations|max-rounds)[=\s]\s*(\d+)$/,
  /^--(max-iterations|max-rounds)[=\s]\s*(\d+)/,
  /\s--(first)[=\s]\s*(\S+)$/,
  /\s--(test)[=\s]\s*("[^"]*"|'[^']*'|“[^”]*”)$/,
]
const FIRST_WORD = /^(?:"([^"]*)"|'([^']*)'|“([^”]*)”|(\S+))\s*/

/** Throws for a slip of the finger, since as args it would leave the run with no limit. */
function limitMeant(typed: string): keyof typeof LIMITS | undefined {
  const bare = (flag: string) => flag.toLowerCase().replace(/[-_]/g, "")
  const names = Object.keys(LIMITS) as (keyof typeof LIMITS)[]
  const slips = (name: string) => slipsBetween(bare(typed), bare(name))
  const name = names.find((each) => slips(each) <= 1)
  if (!name || slips(name) === 0) return name
  throw new UserError(`There is no flag --${typed}. Did you mean ${name}? If it belongs to the args, put it in quotes.`)
}

/** The words of a command, taken from the front. What is left stays as it was typed. */
class Line {
  constructor(public rest: string) {}

  word(): string | undefined {
    const found = FIRST_WORD.exec(this.rest)
    this.rest = this.rest.slice(found?.[0].length)
    return found?.slice(1).find((group) => group !== undefined)
  }

  /** Takes the next word only if it passes the test. */
  wordIf(test: (word: string) => boolean): string | undefined {
    const before = this.rest
    const word = this.word()
    if (word !== undefined && test(word)) return word
    this.rest = before
    return undefined
  }

  /** Takes a flag and its value, wherever they stand outside quotes. */
  option(name: string): string | undefined {
    const all = this.rest.matchAll(new RegExp(`${QUOTED}|(?<!\\S)(${name})[=\\s]\\s*`, "g"))
    const found = [...all].find((each) => each[1])
    if (!found) return undefined
    const after = new Line(this.rest.slice(found.index + found[0].length))
    const value = after.word()
    this.rest = (this.rest.slice(0, found.index) + after.rest).trim()
    return value
  }

  /** Takes a flag that has no value, and tells whether it was there. */
  has(name: string): boolean {
    const before = this.rest
    this.rest = before.replace(new RegExp(`(?:^|\\s+)${name}(?!\\S)`), "").trimStart()
    return this.rest !== before
  }

  /** All that is left, without quotes around the whole of it. */
  text(): string | undefined {
    return this.rest.replace(/^"([^"]*)"$|^'([^']*)'$/, "$1$2") || undefined
  }

  /** Takes a goal's own flags from both ends, and adds the others among them to `request`. */
  goalFlags(request: Request): GoalFlags {
    const found = GOAL_FLAGS.map((edge) => edge.exec(this.rest)).find(Boolean)
    if (!found) return {}
    this.rest = this.rest.slice(0, found.index) + this.rest.slice(found.index + found[0].length)
    Object.assign(request, this.flags())
    const name = (found[1] as string).replace(/^max-.*/, "rounds")
    return { [name]: found[2] ? new Line(found[2]).word() : true, ...this.goalFlags(request) }
  }

  flags(): Request {
    const request: Request = {}
    this.rest = this.rest.replace(LIMIT, (whole, typed: string | undefined, value = "") => {
      const name = typed && limitMeant(typed)
      if (name) request[LIMITS[name]] = amountOf(name, value)
      return name ? "" : whole
    })
    for (;;) {
      this.rest = this.rest.trim()
      const found = AT_EDGES.map((edge) => edge.exec(this.rest)).find(Boolean)
      if (!found) return request
      if (found[1]) request[SWITCHES[found[1] as keyof typeof SWITCHES]] = true
      else if (found[2]) request.model = found[2]
      else request.wait = Number(found[3])
      this.rest = this.rest.slice(0, found.index) + this.rest.slice(found.index + found[0].length)
    }
  }
}

export interface Known {
  /** Whether a saved workflow has that name. */
  isWorkflow(name: string): boolean
  /** Whether a recent run is of a workflow of that name. */
  wasRun(name: string): boolean
}

/**
 * Reads what follows `/workflow`; or, given a script, what follows that script's own command.
 * The args are the rest of the line, untouched. Throws a `UserError` for a limit that is no number.
 */
export function parseCommand(typed: string, script: string | undefined, known: Known): Request {
  const line = new Line(typed)
  const before = line.flags()
  const first = script ?? line.word()
  const flags = { ...before, ...line.flags(), isTyped: true }
  const isGoal = stemOf(first ?? "") === GOAL
  const isNumber = (text: string) => /^\d+$/.test(text)
  const ofWork = isGoal ? workActionOf(line.rest, isRunId, isNumber) : undefined
  const ofGoal = isGoal && !ofWork ? line.goalFlags(flags) : {}
  const ofRun = () => (script ? undefined : actionOf(first ?? "list", line, known))
  const action = isGoal ? (ofWork ?? goalActionOf(line.rest)) : ofRun()
  // Whoever adds --check or --help wants nothing done, and gets the list and the usage.
  if (action) return flags.check && !action.resume ? { isTyped: true } : { ...flags, ...action }
  if (/^--?[a-z]/.test(first ?? "")) {
    const all = [...Object.keys(SWITCHES), "--model", "--wait", ...Object.keys(LIMITS)]
    throw new UserError(`/workflow has no flag ${first}. Its flags are ${all.join(", ")}.`)
  }
  if (isGoal) requireGoal(line.rest)
  const said = isGoal && flags.maxCost === undefined && LIMIT_IN_WORDS.exec(line.rest)
  if (said) {
    throw new UserError(
      `To limit what the run may spend, write --max-cost ${said[1] ?? said[2]} in place of those words. If they belong to the goal, put them in quotes.`,
    )
  }
  const words = isGoal ? line.rest.replace(/^"([^"]*)"$|^“([^”]*)”$/, "$1$2") : line.rest
  return { ...flags, script: first, args: withGoalFlags(words || undefined, ofGoal) }
}

const isRunId = (word: string) => /^\d{8}-/.test(word)

/** `isRun`: whether a word after the first names a run. Gives nothing if the words are not of this form. */
function workActionOf(
  typed: string,
  isRun: (word: string) => boolean,
  isLabel: (text: string) => boolean,
): Request | undefined {
  const line = new Line(typed)
  const word = /^(diff|commit|undo|apply|also)[,:]?(\s|$)/i.exec(typed)?.[1]?.toLowerCase()
  if (!word) return undefined
  line.word()
  const anyway = (word === "undo" && line.has("--anyway")) || undefined
  const run = line.wordIf(word === "also" ? isRunId : isRun) ?? "last"
  if (word === "also") {
    const step = line.rest.startsWith("--to") ? line.option("--to") : undefined
    return { also: run, step, wish: line.text() }
  }
  if (word === "commit") {
    const subject = line.option("-m|--message")
    return line.rest ? undefined : { commit: run, subject }
  }
  return !line.rest || run !== "last" || isLabel(line.rest) ? { [word]: run, step: line.text(), anyway } : undefined
}

function actionOf(word: string, line: Line, { isWorkflow, wasRun }: Known): Request | undefined {
  const isId = (word: string) => /^(last$|\d{8}-)/.test(word)
  if (word === "status" || word === "stop") return { [word]: line.word() ?? "last" }
  if (word === "resume") {
    const isFromFirst = line.rest.startsWith("--from")
    const from = line.option("--from")
    // After a step's label, only an id is sure not to be the feedback's first word.
    const isRun = (word: string) => (isFromFirst ? isRunId(word) : isId(word) || isWorkflow(word) || wasRun(word))
    const resume = line.wordIf(isRun) ?? "last"
    line.rest = line.rest.replace(/^--hint[=\s]\s*/, "")
    return { resume, from, hint: line.text() }
  }
  // These words are not reserved: a workflow that has one for its name is still run by it.
  if (isWorkflow(word)) return undefined
  const isRun = (next: string) => isId(next) || wasRun(next) || isWorkflow(next)
  const ofWork = workActionOf(`${word} ${line.rest}`.trim(), isRun, () => true)
  if (ofWork) return ofWork
  if (word === "commit") throw new UserError('Nothing was committed. Type: /workflow commit [run] [-m "SUBJECT"]')
  if (!["list", "pause", "show", "save"].includes(word)) return undefined
  if (word === "pause") return { pause: line.word() ?? "last" }
  if (word === "save") return { name: line.word(), save: line.word() ?? "last" }
  if (word === "list") return {}
  const show = line.wordIf((word) => isId(word) || wasRun(word)) ?? "last"
  line.rest = line.rest.replace(/^--step[=\s]\s*/, "")
  return { show, step: line.text() }
}
