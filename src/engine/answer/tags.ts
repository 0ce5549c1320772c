/** A code block, a code span or a quotation. A tag in one is being talked about, not used. */
const QUOTED = /```[\s\S]*?(?:```|$(?![\s\S]))|`[^`\n]*`|"(?:[^"\\\n]|\\.){0,2000}"/.source
const THINK = "think|thinking|thought|reasoning|[a-z]+:think"

/** A block of reasoning begins a line. One that is never closed runs to the end. */
const REASONING = new RegExp(
  `^(?:[ \\t]*(?:<(${THINK})>[\\s\\S]*?(?:</\\1>(?![\`'"])|$(?![\\s\\S]))|\\[THINK\\][\\s\\S]*?(?:\\[/THINK\\]|$(?![\\s\\S])))\\s*)+|(${QUOTED})`,
  "gim",
)
/** Some chat templates put the opening tag in the prompt, so that only the closing one is seen. */
const REASONING_END = new RegExp(`(<think>)|(^</think>|</think>(?=[ \\t]*\\r?$)|(?<![ ('])</think>)|${QUOTED}`, "gm")
const CANNOT = new RegExp(`<cannot>([\\s\\S]*?)(?:</cannot>|$(?![\\s\\S]))|^(<cannot ?/>)|${QUOTED}`, "gim")
/** Models dress the tag up as code or as JSON text. On lines of its own at the end, it is meant all the same. */
const DRESSED_CANNOT =
  /(?:^|\n)[\s`"*]{1,20}(?:xml\s)?<cannot>([^<]*)<\/cannot>[\s`"*.]*$|: ?"<cannot>([^<]*)<\/cannot>"/i

/** The message without the reasoning that some models write into it. */
export function withoutReasoning(message: string): string {
  const rest = message.replace(REASONING, (_block, _tag, quoted: string | undefined) => quoted ?? "")
  if (!rest.includes("</think>")) return rest
  for (const { 0: found, 1: opening, 2: closing, index } of rest.matchAll(REASONING_END)) {
    if (opening) break
    if (closing) return rest.slice(index + found.length).trimStart()
  }
  return rest
}

/** The worker's reason, if the message says that it cannot do the task. */
export function cannotIn(message: string): string | undefined {
  if (!/<cannot/i.test(message)) return undefined
  for (const { 0: found, 1: reason, 2: bare, index } of message.matchAll(CANNOT)) {
    if (reason === undefined && bare === undefined) continue
    const before = message.slice(0, index)
    const isMentioned = bare === undefined && !/<\/cannot>$/i.test(found) && /\w $/.test(before.slice(-2))
    // The instruction, copied out.
    const isEchoed = reason === "the reason" && before.endsWith("end with ")
    if (!isMentioned && !isEchoed) return reason?.trim() || before.trim() || "It gave no reason."
  }
  const [, onItsOwn, asValue] = DRESSED_CANNOT.exec(message) ?? []
  return (onItsOwn ?? asValue)?.trim()
}

/** What a worker has put between the tags that confirm an answer. */
export function confirmedIn(message: string): string | undefined {
  const [from, to] = [message.indexOf("<answer>"), message.lastIndexOf("</answer>")]
  return from < 0 || to < from ? undefined : message.slice(from + "<answer>".length, to).trim()
}
