import type { Turn } from "../../engine/host.ts"
import { type Refusal, turnFor } from "./refusal.ts"

/** One response of a model, as either host has stored it. */
export interface Response {
  /** What it wrote for the reader, and did not mark as commentary. */
  text: string
  /** Whether anything of it is in the session, even if only reasoning or the start of a call. */
  hasContent: boolean
  /** `calls`: it goes on after its tool calls. `broken`: it has no proper end. */
  end: "stop" | "calls" | "length" | "filtered" | "broken"
}

const ENDS: Record<string, Response["end"]> = { stop: "stop", length: "length", "content-filter": "filtered" }

/** Both hosts have the same words for a finish reason. */
export const endFor = (finish: string | undefined): Response["end"] => ENDS[finish ?? ""] ?? "broken"

/** Why the host ended a turn before the model did. */
export type Ending = Refusal | { kind: "aborted" } | { kind: "refused"; tool: string }

export const HOST_GONE = "The connection to OpenCode was lost."
export const CHAT_DELETED = "Its chat, or one of its sessions, was deleted."
export const NO_FINISH = "It ended with no finish reason."
export const ABORTED = "The worker was interrupted."

/** What the responses since the latest prompt amount to. */
export function turnOf(all: Response[], ending: Ending | undefined): Turn {
  const responses = all.filter(({ hasContent, end }) => hasContent || end !== "broken")
  const last = responses.at(-1)
  // A host that has the model go on after the output limit leaves the answer in pieces.
  const first = responses.findLastIndex((response) => response !== last && response.end !== "length") + 1
  const [earlier, pieces] = [responses.slice(0, first), responses.slice(first)]
  const text = pieces.reduce((text, piece) => joined(text, piece.text), "")
  // After a break it may only have written the rest, and nobody can tell where the two halves meet.
  const half = earlier.findLast(({ end, text }) => (end === "broken" || end === "length") && text.trim())
  const partial = half ? half.text + text : last && last.end !== "calls" ? text : undefined

  if (ending?.kind === "refused") {
    return { kind: "failed", message: `Permission to use ${ending.tool} was refused.`, final: true }
  }
  if (ending?.kind === "aborted") return { kind: "failed", message: ABORTED, final: true, partial }
  // A server error in the middle of a response is a break.
  if (ending && ending.kind !== "other" && (ending.kind !== "outage" || partial === undefined))
    return { ...turnFor({ ...ending, kind: ending.kind }), partial }
  if (last?.end === "length") return { kind: "failed", message: "The answer was cut off at the model's output limit." }
  if (last?.end === "filtered") {
    const words = text.trim() && ` It had written: ${text.trim().slice(0, 500)}`
    return { kind: "failed", message: `The provider refused or filtered the answer.${words}` }
  }
  if (ending && !half && last?.end !== "broken") {
    const { message, status, isTooLong } = ending
    return { kind: "failed", message, refusal: { status, isTooLong } }
  }
  if (half || last?.end !== "stop") return { kind: "broken", message: ending?.message ?? NO_FINISH, partial }
  return { kind: "answer", text }
}

/** A model that is told to go on may begin again instead. */
function joined(text: string, rest: string): string {
  return rest.startsWith(text) ? rest : text + rest
}
