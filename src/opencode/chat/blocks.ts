import { makesSteps, type OneOff } from "../../script/one-off.ts"
import { UserError } from "../../util/errors.ts"
import type { Request } from "./request.ts"

/** A fenced block of JavaScript or YAML in the workflow agent's prompt. */
export interface Block extends OneOff {
  /** What stands for it in the prompt. */
  mark: string
  /** With its fences. */
  whole: string
  isClosed: boolean
}

const OPENING = /(`{3,}|~{3,})[ \t]*(m?js|javascript|ts|typescript|ya?ml)\b[^\n`]*\n/gi

/** Takes the blocks out of a prompt, so that the workflow agent neither reads nor retypes them. */
export function takeBlocks(prompt: string): { prompt: string; blocks: Block[] } {
  const blocks: Block[] = []
  let rest = ""
  let at = 0
  for (const { 0: opening, 1: fence = "", 2: language = "", index } of prompt.matchAll(OPENING)) {
    if (index < at) continue
    const indent = /^[ \t]*$/.exec(prompt.slice(prompt.lastIndexOf("\n", index) + 1, index))?.[0] ?? ""
    const start = index + opening.length
    const after = prompt.slice(start)
    // A fence that is indented further belongs to a YAML value. Some models put the last one behind the code.
    const closing =
      new RegExp(`^[ \\t]{0,${indent.length + 1}}${fence}+(?!\\w)`, "m").exec(after) ??
      new RegExp(`${fence}+[ \\t\\r]*$(?![^]*${fence})`, "m").exec(after)
    const text = after.slice(0, closing?.index).replace(new RegExp(`^${indent}`, "gm"), "")
    const end = closing ? start + closing.index + closing[0].length : prompt.length
    const mark = `<block-${blocks.length + 1}>`
    const extension = /^y/i.test(language) ? ".yaml" : ".js"
    blocks.push({ mark, text, extension, whole: prompt.slice(index, end), isClosed: closing !== null })
    rest += prompt.slice(at, index) + mark
    at = end
  }
  return { prompt: rest + prompt.slice(at), blocks }
}

/** Puts each block back where the workflow agent has put its mark, as args or feedback. One that is left is the script. */
export function placeBlocks(given: Request, blocks: Block[], isSaved: (name: string) => boolean): Request {
  const left = new Set(blocks)
  function restored(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(restored)
    if (typeof value === "object" && value !== null)
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, restored(each)]))
    if (typeof value !== "string") return value
    return value.replace(/<block-\d+>/g, (mark) => {
      const block = blocks.find((each) => each.mark === mark)
      if (block) left.delete(block)
      return block?.whole ?? mark
    })
  }
  const named = blocks.find(({ mark }) => given.script?.includes(mark.slice(1, -1)))
  const request = { ...given, args: restored(given.args), hint: given.hint && String(restored(given.hint)) }
  const withLeft = (text: string | undefined) =>
    [text, ...[...left].map(({ whole }) => whole)].filter(Boolean).join("\n")
  if (!named && request.from) return { ...request, hint: withLeft(request.hint) }
  // Code that is quoted for a saved workflow or as advice must never be run in that workflow's place.
  const isQuoted = !named && left.size > 0 && ![...left].some(makesSteps)
  if (isQuoted && request.hint) return { ...request, hint: withLeft(request.hint) }
  if (!named && left.size > 0 && !request.resume && request.script && isSaved(request.script)) {
    const { args = "" } = request
    if (isQuoted && typeof args === "string") return { ...request, args: withLeft(args) }
    throw new UserError(
      `The request names the workflow "${request.script}", and holds a block of code too. To run the block, name no ` +
        "workflow. To give it as args, put it in a fence with no language.",
    )
  }
  const [oneOff, another] = named ? [named] : left
  if (!oneOff) return request
  if (another) throw new UserError("The request holds more than one js or yaml block. Give one script, in one block.")
  if (!oneOff.isClosed) throw new UserError("The script's block is not closed, so it may have been cut short.")
  return { ...request, script: undefined, oneOff }
}
