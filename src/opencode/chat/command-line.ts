import { stemOf } from "../../script/find/files.ts"
import { UserError } from "../../util/errors.ts"
import { GOAL } from "./commands.ts"
import { amountOf, type Request } from "./request.ts"

const SWITCHES = { "--background": "background", "--check": "check", "--fresh": "fresh" } as const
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
/** A limit counts wherever it stands, unless it is in quotes. */
const LIMIT = new RegExp(
  `"(?:[^"\\\\]|\\\\.)*"|(?<!\\S)'[^']*'|\`[^\`]*\`|(?:^|\\s)(${namesOf(LIMITS)})(?:[=\\s]\\s*(\\S+)|$)`,
  "g",
)
const FIRST_WORD = /^(?:"([^"]*)"|'([^']*)'|“([^”]*)”|(\S+))\s*/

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

  /** The value of a flag that comes next. */
  option(name: string): string | undefined {
    const found = new RegExp(`^${name}[=\\s]\\s*`).exec(this.rest)
    this.rest = this.rest.slice(found?.[0].length)
    return found ? this.word() : undefined
  }

  /** All that is left, without quotes around the whole of it. */
  text(): string | undefined {
    return this.rest.replace(/^"([^"]*)"$|^'([^']*)'$/, "$1$2") || undefined
  }

  flags(): Request {
    const request: Request = {}
    this.rest = this.rest.replace(LIMIT, (whole, name: keyof typeof LIMITS | undefined, value = "") => {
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
  const action = script ? goalActionOf(script, line) : actionOf(first ?? "list", line, known)
  if (action) return { ...flags, ...action }
  if (/^--?[a-z]/.test(first ?? "")) {
    const all = [...Object.keys(SWITCHES), "--model", "--wait", ...Object.keys(LIMITS)]
    throw new UserError(`/workflow has no flag ${first}. Its flags are ${all.join(", ")}.`)
  }
  return { ...flags, script: first, args: line.rest || undefined }
}

/** Other tools' `/goal` takes these words, OpenCode 2's among them, and none of them is a goal. */
function goalActionOf(script: string, { rest }: Line): Request | undefined {
  const word = rest.toLowerCase().replace(/^clear$/, "stop")
  return stemOf(script) === GOAL && ["pause", "resume", "status", "stop"].includes(word) ? { [word]: GOAL } : undefined
}

function actionOf(word: string, line: Line, { isWorkflow, wasRun }: Known): Request | undefined {
  const isId = (word: string) => /^(last$|\d{8}-)/.test(word)
  if (word === "status" || word === "stop") return { [word]: line.word() ?? "last" }
  if (word === "resume") {
    const resume = line.wordIf((word) => isId(word) || isWorkflow(word) || wasRun(word)) ?? "last"
    const from = line.option("--from")
    line.rest = line.rest.replace(/^--hint[=\s]\s*/, "")
    return { resume, from, hint: line.text() }
  }
  // These words are not reserved: a workflow that has one for its name is still run by it.
  if (!["list", "pause", "show", "save"].includes(word) || isWorkflow(word)) return undefined
  if (word === "pause") return { pause: line.word() ?? "last" }
  if (word === "save") return { name: line.word(), save: line.word() ?? "last" }
  if (word === "list") return {}
  const show = line.wordIf((word) => isId(word) || wasRun(word)) ?? "last"
  line.rest = line.rest.replace(/^--step[=\s]\s*/, "")
  return { show, step: line.text() }
}
