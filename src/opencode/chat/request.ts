const text = { type: "string" } as const
const flag = { type: "boolean" } as const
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
  resume: text,
  from: text,
  hint: text,
  check: flag,
  background: flag,
  status: text,
  stop: text,
}
type Fields = typeof REQUEST_FIELDS
export type Request = {
  [Name in keyof Fields]?: Fields[Name] extends typeof text
    ? string
    : Fields[Name] extends typeof flag
      ? boolean
      : unknown
}

/** Models fill optional arguments with `null`, `""` and `"false"`, and say `true` for "the last one". */
export function parseRequest(given: unknown): Request {
  const entries = Object.entries(REQUEST_FIELDS).flatMap(([name, schema]) => {
    const value: unknown = Object(given)[name]
    if (schema === anything) return value === null || value === "" ? [] : [[name, value]]
    if (!value || value === "false") return []
    return [[name, schema === flag ? true : value === true ? "last" : String(value)]]
  })
  return Object.fromEntries(entries)
}

/** A run's id or a workflow's name, as `RunStore` takes it. "The last" run is of the script that was named, if any. */
export const runOf = (given: string, script?: string) => (/^(last|latest|true)$/i.test(given) ? script : given)

const FIRST_WORD = /^(?:"([^"]*)"|'([^']*)'|(\S+))\s*/
const FLAG_AT_START = /^--(background|check)(?:\s+|$)/
const FLAG_AT_END = /(?:^|\s)--(background|check)$/

/**
 * Reads what follows `/workflow`; or, given a script, what follows that script's own command.
 * The args are the rest of the line, untouched.
 */
export function parseCommand(line: string, script: string | undefined, isWorkflow: (name: string) => boolean): Request {
  const request: Request = {}
  let rest = line.trim()
  function takeFlags() {
    for (;;) {
      const found = FLAG_AT_START.exec(rest) ?? FLAG_AT_END.exec(rest)
      if (!found) return
      request[found[1] as "background" | "check"] = true
      rest = (rest.slice(0, found.index) + rest.slice(found.index + found[0].length)).trim()
    }
  }
  function takeWord(): string | undefined {
    const found = FIRST_WORD.exec(rest)
    rest = rest.slice(found?.[0].length)
    return found?.slice(1).find((group) => group !== undefined)
  }

  takeFlags()
  const first = script ?? takeWord()
  takeFlags()
  if (!script && (first === "status" || first === "stop")) return { [first]: takeWord() ?? "last" }
  if (!script && first === "resume") {
    const whole = rest
    const word = takeWord() ?? ""
    const namesRun = /^(last$|\d{8}-)/.test(word) || isWorkflow(word)
    request.resume = namesRun ? word : "last"
    if (!namesRun) rest = whole
    if (rest.startsWith("--from") && takeWord()) request.from = takeWord()
    return { ...request, hint: rest.replace(/^--hint\s+/, "") || undefined }
  }
  return { ...request, script: first, args: rest || undefined }
}

/** The workflow agent's first message for a slash command. The args stay with the plugin, so no model retypes them. */
export function commandPrompt({ script, resume }: Request): string {
  return JSON.stringify({ next: [{ tool: "workflow-parse", args: { script, resume } }] })
}
