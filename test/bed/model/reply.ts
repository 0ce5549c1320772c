import type { Version } from "../host/api.ts"
import type { ModelRequest } from "./request.ts"

export interface Call {
  tool: string
  args: Record<string, unknown>
}

export interface Response {
  text?: string
  calls?: Call[]
  /** An HTTP error in place of an answer. */
  error?: { status: number; message: string; code?: string; headers?: Record<string, string> }
  /** In tokens. By default, a quarter of the bytes. */
  usage?: { input: number; output: number; cacheRead?: number }
  finish?: "stop" | "length" | "content_filter"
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

export const verdict = (answer: "yes" | "no" | "unknown", reason = "The results say so.") =>
  JSON.stringify({ verdict: answer, reason })

/** What version 2 takes for a compaction's summary. */
export const SUMMARY = ["Objective", "Important Details", "Work State", "Next Move", "Relevant Files"]
  .map((heading) => `## ${heading}\n- none`)
  .join("\n\n")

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
