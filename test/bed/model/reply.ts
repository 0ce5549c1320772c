import type { Version } from "../host/api.ts"
import type { ModelRequest } from "./request.ts"

export interface Call {
  tool: string
  args: Record<string, unknown>
  /** Sent as the arguments in place of `args`, to be malformed. */
  raw?: string
}

export interface HttpError {
  status: number
  message: string
  code?: string
  headers?: Record<string, string>
  /** The exact JSON body, in place of the protocol's usual shape. */
  body?: unknown
}

export interface Response {
  /** In the protocol's own channel for reasoning. */
  reasoning?: string
  /** On OpenAI Responses, a message of the phase `commentary` before the final one. Elsewhere, ignored. */
  commentary?: string
  text?: string
  /** By default a worker's last message ends with `<done/>`, if it was asked for that and does not decline. */
  unmarked?: boolean
  calls?: Call[]
  /** An HTTP error in place of an answer. */
  error?: HttpError
  /** In tokens. By default, a quarter of the bytes. */
  usage?: { input: number; output: number; cacheRead?: number }
  finish?: "stop" | "length" | "content_filter"
  /**
   * What follows the text and the calls. `early`: the body ends cleanly, with no closing events.
   * `overloaded`: the protocol's overload event. `unfinished`: the closing events, with no finish reason.
   */
  ends?: "early" | "overloaded" | "unfinished"
  /** Follows the text and the calls, in place of the closing events. */
  lastEvent?: object
  /** Streams the text and the calls' arguments in small pieces, spread over this long. */
  typingMs?: number
  /** Sends the text, if any, then nothing more, and keeps the connection open. */
  silent?: boolean
  /** Sends the text and the calls, and once this resolves, drops the connection before the end. */
  breaksOff?: Promise<unknown>
}

export type Reply = string | Response

/** Await inside it to delay or hold the reply. With `undefined`, the role's default answers. */
export type Player = (request: ModelRequest) => Reply | undefined | Promise<Reply | undefined>

export const call = (tool: string, args: Call["args"] = {}): Response => ({ calls: [{ tool, args }] })
export const bash = (command: string) => call("bash", { command })
export const read = (filePath: string) => call("read", { filePath })
export const write = (filePath: string, content: string) => call("write", { filePath, content })
export const edit = (filePath: string, oldString: string, newString: string) =>
  call("edit", { filePath, oldString, newString })
export const task = (agent: string, prompt: string, description = "Delegate") =>
  call("task", { subagent_type: agent, description, prompt })

/** Several calls in one response. */
export const together = (...responses: Response[]): Response => ({
  calls: responses.flatMap((response) => response.calls ?? []),
})

export const failure = (status: number, message: string, headers?: Record<string, string>): Response => ({
  error: { status, message, headers },
})

export const unmarked = (text: string): Response => ({ text, unmarked: true })

/** What the judge of an answer says. */
export const picks = (message: "first" | "second" | "none") => JSON.stringify({ message })

export const verdict = (answer: "yes" | "no" | "unknown", reason = "The results say so.") =>
  JSON.stringify({ verdict: answer, reason })

/** What version 2 takes for a compaction's summary. */
export const SUMMARY = ["Objective", "Important Details", "Work State", "Next Move", "Relevant Files"]
  .map((heading) => `## ${heading}\n- none`)
  .join("\n\n")

/** For the role `main`: version 1 asks for a worker's summary with no tools, and does not name the worker's parent. */
export function compactions(player: Player): Player {
  return (request) => (request.tools.length === 0 ? player(request) : undefined)
}

export const SILENCE: Response = { silent: true }

/** One reply for each response of a session, in order. The last one repeats. */
export function inTurn(...replies: (Reply | Player)[]): Player {
  return (request) => {
    const reply = replies[Math.min(request.turn, replies.length - 1)]
    return typeof reply === "function" ? reply(request) : reply
  }
}

/** Tests use OpenCode 1's words. These are version 2's. */
const TOOLS: Record<string, string> = { bash: "shell", task: "subagent" }
const ARGUMENTS: Record<string, string> = { filePath: "path", subagent_type: "agent" }

export function neutralWord(word: string): string {
  return Object.keys(TOOLS).find((neutral) => TOOLS[neutral] === word) ?? word
}

export function inHostWords({ tool, args }: Call, version: Version): Call {
  if (version === 1) return { tool, args }
  const renamed = Object.entries(args).map(([name, value]) => [ARGUMENTS[name] ?? name, value])
  return { tool: TOOLS[tool] ?? tool, args: Object.fromEntries(renamed) }
}
