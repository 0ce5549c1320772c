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
export const DONE = "<done/>"
const ANY_DONE = /<done ?\/?>(?:<\/done>)?/.source
/** Models dress a tag up as code or in bold. At the very end, it is meant all the same. */
const LAST_DONE = new RegExp(`(\`|\\*\\*|)${ANY_DONE}\\1[.。]?$`, "i")
const DONE_LINE = new RegExp(`(?<mark>^${ANY_DONE}[ \\r]*$\\n?)|${QUOTED}`, "gim")
const CANNOT_LINE = new RegExp(
  `^ *<cannot>(?<reason>[\\s\\S]*?)(?:</cannot>|${END})|^<cannot(?<bare>[^<>]{0,1000})/>|${QUOTED}`,
  "gim",
)
const LAST_CANNOT =
  /(?<!\w `)<cannot>((?:(?!<cannot>)[\s\S])*)<\/cannot>[\s`"*.]{0,20}$|: ?"<cannot>([^<]*)<\/cannot>"/i

/**
 * The message without the reasoning that some models write into it. A block begins a line. One that is never
 * closed is the whole message, if it leads and no mark follows. A tag that the prompt names was asked for, unless it is the models' own `<think>`.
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
      if (!leads || withoutDone(message).isMarked) continue
      closing.lastIndex = message.length
    }
    if (!leads) kept += message.slice(from, match.index)
    from = scan.lastIndex = closing.lastIndex
  }
  return kept + message.slice(from)
}

/** The mark ends the message, or has a line to itself outside code. */
export function withoutDone(text: string): { message: string; isMarked: boolean } {
  const trimmed = text.trimEnd()
  const last = LAST_DONE.exec(trimmed)
  if (last) return { message: trimmed.slice(0, last.index).trimEnd(), isMarked: true }
  const line = /<done/i.test(text) && [...text.matchAll(DONE_LINE)].findLast(({ groups }) => groups?.mark)
  if (!line) return { message: text, isMarked: false }
  return { message: (text.slice(0, line.index) + text.slice(line.index + line[0].length)).trim(), isMarked: true }
}

/** The tag ends the message, begins a line outside code, or is a field of JSON. `rest` is what comes before it. */
export function cannotIn(message: string): { reason: string; rest: string } | undefined {
  if (!/<cannot/i.test(message)) return undefined
  const line = [...message.matchAll(CANNOT_LINE)].find(({ groups }) => (groups?.reason ?? groups?.bare) !== undefined)
  const found = line ?? LAST_CANNOT.exec(message)
  if (!found) return undefined
  const rest = message.slice(0, found.index).trim()
  const reason = line ? (line.groups?.reason ?? /"(.*)"/.exec(line.groups?.bare ?? "")?.[1]) : (found[1] ?? found[2])
  return { reason: reason?.trim() || rest || "It gave no reason.", rest }
}
