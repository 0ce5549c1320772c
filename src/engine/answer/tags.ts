const END = /$(?![\s\S])/.source
/** A code block, a code span or a quotation. A tag in one is being talked about, not used. */
const QUOTED = [
  `(?<fence>\`{3,9}|^~{3,9})[\\s\\S]*?(?:\\k<fence>|${END})`,
  /`[^`\n]*`|(?<!\\)"(?:[^"\\\n]|\\.){0,2000}"|^>.*/.source,
].join("|")

/** How models open a block of reasoning, and how they close it. */
const BLOCKS = new Map([
  ...["think", "thinking", "thought", "reasoning", "seed:think", "mm:think"].map(
    (name) => [`<${name}>`, `</${name}>`] as const,
  ),
  ["[think]", "[/think]"],
  ["◁think▷", "◁/think▷"],
  ["<|channel>thought", "<channel|>"],
  ["<|channel|>analysis", "<|channel|>final<|message|>"],
])
const literal = (text: string) => text.replace(/[[\]|]/g, "\\$&")
const OPENING = `(?<opening>${[...BLOCKS.keys()].map(literal).join("|")})`
/** Some chat templates put the opening tag in the prompt, so that only the closing one is seen. */
const REASONING_END = new RegExp(
  `(?<opening><think>)|(?<closing>(?<=[.!?] |[^ (/'‘“「\\p{sc=Han}])</think>|^</think>)|${QUOTED}`,
  "gmu",
)
const CANNOT = new RegExp(
  `<cannot>(?<reason>[\\s\\S]*?)(?:</cannot>|${END})|^<cannot(?<bare>[^<>]{0,1000})/>|${QUOTED}`,
  "gim",
)
/** Models dress the tag up as code or as JSON text. At the very end, it is meant all the same. */
const DRESSED_CANNOT =
  /(?:^|\n)[\s`"*>]{1,20}(?:xml\s)?<cannot>([^<]*)<\/cannot>[\s`"*.]*$|: ?"<cannot>([^<]*)<\/cannot>"|<cannot>([^<]*)<\/cannot>\s*$/i
/** Small models fill the tag in as if it were a field of a form. */
const UNUSED_CANNOT = /\s?<cannot>\s*(?:none|n\/a|false|无)\.?\s*<\/cannot>\s*$/i

/**
 * The message without the reasoning that some models write into it. A block begins a line, and one that is never
 * closed runs to the end. A tag that the prompt names was asked for, unless it is the models' own `<think>`.
 */
export function withoutReasoning(message: string, prompt = ""): string {
  const rest = withoutBlocks(message, prompt)
  if (!rest.includes("</think>")) return rest
  for (const { 0: found, groups = {}, index } of rest.matchAll(REASONING_END)) {
    if (groups.opening) break
    if (groups.closing) return rest.slice(index + found.length).trimStart()
  }
  return rest
}

function withoutBlocks(message: string, prompt: string): string {
  const wanted = [...BLOCKS.keys()].filter((tag) => tag !== "<think>" && prompt.includes(tag))
  const scan = new RegExp(`${OPENING}|${QUOTED}`, "gim")
  const neverClosed = new Set<string>()
  const start = message.length - message.trimStart().length
  let kept = ""
  let from = 0
  for (let match = scan.exec(message); match; match = scan.exec(message)) {
    const tag = match.groups?.opening?.toLowerCase()
    if (!tag || wanted.includes(tag)) continue
    const leads = !kept && match.index === Math.max(start, from)
    // Further down, `<reasoning>` and `<thought>` are likelier to be parts of the answer.
    const beginsLine = (match.index === from || message[match.index - 1] === "\n") && tag.includes("think")
    if (!leads && !beginsLine) continue
    const closing = new RegExp(`${literal(BLOCKS.get(tag) ?? "")}(?![\`'"])\\s*`, "gi")
    closing.lastIndex = scan.lastIndex
    if (neverClosed.has(tag) || !closing.test(message)) {
      neverClosed.add(tag)
      if (isSubject(message, scan.lastIndex)) continue
      closing.lastIndex = message.length
    }
    if (!leads) kept += message.slice(from, match.index)
    from = scan.lastIndex = closing.lastIndex
  }
  return kept + message.slice(from)
}

/** A sentence goes on after the tag that ends here, as in "<think> is not handled". */
function isSubject(message: string, end: number): boolean {
  return /^(?:,? [a-z]| ?标签)/.test(message.slice(end, end + 3))
}

/** The message without a last `<cannot>` that says that nothing was in the way. */
export function withoutUnusedCannot(message: string): string {
  return message.replace(UNUSED_CANNOT, "")
}

/** A model that has to write JSON may make a field of the tag. */
export function cannotField(value: unknown): string | undefined {
  const { cannot } = Object(value)
  return typeof cannot === "string" && withoutUnusedCannot(`<cannot>${cannot}</cannot>`) ? cannot.trim() : undefined
}

/** The worker's reason, if the message says that it cannot do the task. */
export function cannotIn(message: string): string | undefined {
  if (!/<cannot/i.test(message)) return undefined
  for (const { 0: found, groups: { reason, bare } = {}, index } of message.matchAll(CANNOT)) {
    if (reason === undefined && bare === undefined) continue
    const before = message.slice(0, index)
    const isInSentence = /\w $/.test(before.slice(-2))
    const isMentioned = /<\/cannot>$/i.test(found)
      ? isInSentence && isSubject(message, index + found.length)
      : isInSentence
    // The instruction, copied out.
    const isEchoed = reason === "the reason" && before.endsWith("end with ")
    if (bare === undefined && (isMentioned || isEchoed)) continue
    return (reason ?? /"(.*)"/.exec(bare ?? "")?.[1])?.trim() || before.trim() || "It gave no reason."
  }
  const [, ...reasons] = DRESSED_CANNOT.exec(message) ?? []
  return reasons.find((reason) => reason !== undefined)?.trim()
}

/** What a worker has put between the tags that confirm an answer. */
export function confirmedIn(message: string): string | undefined {
  const [from, to] = [message.indexOf("<answer>"), message.lastIndexOf("</answer>")]
  return from < 0 || to < from ? undefined : message.slice(from + "<answer>".length, to).trim()
}
