import { isMap, isPair, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml"
import { UserError } from "../../util/errors.ts"

const NUMBERS = ["max_rounds", "token_budget", "timeout_seconds"]
const SWITCHES = ["lessons", "merge", "commit", "branch", "only_if_failing", "edit_tests", "task_list"]
const LISTS_OF_WORDS = ["allowed_tools", "allow_paths", "block_paths", "test_paths", "read_first", "models"]
const PROSE = ["mission", "acceptance", "constraints"]
const FACTORS: Record<string, number> = { "": 1, k: 1e3, m: 1e6, 万: 1e4 }

/** The keys of a YAML contract, or of front matter. Nothing is a number or a switch unless its key needs one. */
export function readYaml(text: string, path: string): Record<string, unknown> {
  const source = tidy(text)
  const lineCounter = new LineCounter()
  const document = parseDocument(source, { schema: "failsafe", lineCounter, prettyErrors: false })
  const refuse = (offset: number, fault: string): never => {
    const { line, col } = lineCounter.linePos(offset)
    throw new UserError(
      `${path}:${line}:${col}: ${fault}.\n  ${source.split("\n")[line - 1]}\n` +
        'Check the indentation, and put quotes around a value that holds ": " or starts with one of * ! & [ { ` @.',
    )
  }
  for (const error of document.errors) refuse(error.pos[0], error.message)
  visit(document, {
    Alias: (_, node) => void (node.resolve(document) ?? refuse(node.range?.[0] ?? 0, "YAML reads * as an alias")),
    Scalar(_, node, parents) {
      const [start = 0, end] = node.range ?? []
      // `! grep x` would lose its "!", and with it turn the check around.
      if (node.tag) refuse(start, "YAML reads ! as a tag")
      // In "Fix issue #12 and …", the # starts no comment.
      const isProse = node.type === "PLAIN" && PROSE.includes(keyOf(String(parents.find(isPair)?.key)))
      if (isProse) node.value = String(node.value) + (/^ +#\d.*/.exec(source.slice(end))?.[0] ?? "")
    },
    // An item such as `- page 0: 422` is meant as a sentence.
    Map: (_, node, parents) =>
      isSeq(parents.at(-1)) ? document.createNode(source.slice(node.range?.[0], node.range?.[1]).trim()) : undefined,
  })
  if (document.contents === null || (isScalar(document.contents) && !document.contents.value)) return {}
  if (!isMap(document.contents)) refuse(0, 'Expected keys, such as "mission:" and "test_command:"')
  const fields = new Map<string, unknown>()
  for (const [written, value] of Object.entries(document.toJS())) {
    const key = keyOf(written)
    if (fields.has(key)) refuse(source.lastIndexOf(written), `"${key}" is given twice`)
    fields.set(key, typed(key, value))
  }
  return Object.fromEntries(fields)
}

/** `Max Rounds`, `maxRounds` and `max-rounds` are all `max_rounds`. */
function keyOf(written: string): string {
  return written
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[\s-]+/g, "_")
    .toLowerCase()
}

function typed(key: string, value: unknown): unknown {
  if (key === "models" && typeof value === "object" && value && !Array.isArray(value)) {
    return Object.fromEntries(Object.entries(value).map(([role, model]) => [keyOf(role), model]))
  }
  if (Array.isArray(value)) return value.filter((item) => item !== "")
  if (typeof value !== "string" || value === "") return value
  if (value === "null" || value === "~") return undefined
  const word = value.normalize("NFKC").toLowerCase()
  if (NUMBERS.includes(key)) {
    const [, digits, unit = ""] = /^(\d+|\d{1,3}(?:[,_ ]\d{3})+) ?([km万]?)$/.exec(word) ?? []
    return digits ? Number(digits.replace(/\D/g, "")) * (FACTORS[unit] ?? 1) : value
  }
  if (SWITCHES.includes(key) && /^(true|yes|on|false|no|off)$/.test(word)) return /^(true|yes|on)$/.test(word)
  // A comma inside braces belongs to a pattern, as in `*.{js,ts}`.
  return LISTS_OF_WORDS.includes(key) ? value.split(/\s*[,，、\n](?![^{]*\})\s*/).filter(Boolean) : value
}

/** Mends what keyboards and word processors do to YAML's punctuation. Block text is left as it is, and no line moves. */
function tidy(text: string): string {
  let inBlock = false
  const lines = text.split("\n").map((written) => {
    if (inBlock && /^(\s|$)/.test(written)) return written
    const line = written
      .trimEnd()
      .replace(/^\s+/, (indent) => indent.replace(/[\t\u3000]/g, "  ").replace(/\s/g, " "))
      .replace(/^([a-z][\w -]*?| +(?:cheap|strong)) ?[:：]\s*/i, "$1: ")
      .replace(/^( *)(?:[-*+–—]\s+|[•·●○◦▪‣・－]\s*)/, "$1- ")
      .replace(/^([\w -]+: | *- )[“‘](.*)[”’]$/, (_, start, quoted) => start + JSON.stringify(quoted))
    inBlock = /(:|^ *-) [|>][+\d-]*( +#.*)?$/.test(line)
    return line
  })
  return lines.join("\n")
}
