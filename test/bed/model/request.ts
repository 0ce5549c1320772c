import type { IncomingHttpHeaders } from "node:http"
import type { Conversation, Said, Usage } from "./protocols/protocol.ts"
import { type Call, neutralWord, type Response } from "./reply.ts"

export type Role = "main" | "workflow" | "worker" | "judge" | "referee" | "probe" | "title"

export interface ToolResult extends Call {
  output: string
}

export interface ModelRequest {
  /** Any session with no parent is `main`. */
  role: Role
  sessionId: string
  parentId?: string
  model: string
  effort?: string
  maxOutput?: number
  system: string
  /** The session's first user message, without the plugin's `<workflow-note>`. */
  prompt: string
  /** Its latest user message, likewise. */
  latest: string
  /** All but the system prompt, unaltered. Each tool reply is a message of its own. */
  messages: { role: "user" | "assistant" | "tool"; text: string }[]
  /** The names of the tools on offer. */
  tools: string[]
  /** The replies to the latest batch of calls. Empty if a user message came after them. */
  results: ToolResult[]
  /** Every tool reply in the session. */
  history: ToolResult[]
  /** How many responses the session has had. */
  turn: number
  /** The request as it was sent. */
  raw: string
  headers: IncomingHttpHeaders
  bytesIn: number
  /** Of the text, and the calls' names and arguments. */
  bytesOut: number
  /** What the reply said it had used. Set once the reply has begun. */
  usage?: Usage
  startedAt: number
  /** Set once the connection has closed, by either side. */
  endedAt?: number
  /** Whether the host hung up before the reply was complete. */
  aborted: boolean
  response?: Response
}

const NOTE = /\n\n<workflow-note>\n(?:(?!<workflow-note>).)*?\n<\/workflow-note>/gs

export function readRequest(conversation: Conversation, raw: string, headers: IncomingHttpHeaders): ModelRequest {
  const { messages, tools, ...settings } = conversation
  const from = (role: Said["role"]) => messages.filter((message) => message.role === role)
  const said = from("user").map(({ text }) => text.replace(NOTE, ""))
  const history = resultsIn(messages)
  const answered = messages.findLastIndex(({ role }) => role === "assistant" || role === "user")
  const request = {
    sessionId: String(headers["x-opencode-session-id"]),
    parentId: headers["x-opencode-parent-session-id"]?.toString(),
    ...settings,
    prompt: said[0] ?? "",
    latest: said.at(-1) ?? "",
    messages: messages.map(({ role, text }) => ({ role, text })),
    tools: tools.map(neutralWord),
    results: resultsIn(messages.slice(answered)),
    history,
    turn: from("assistant").length,
  }
  const traffic = { raw, bytesIn: Buffer.byteLength(raw), bytesOut: 0, startedAt: performance.now(), aborted: false }
  return { role: roleOf(request), ...request, headers, ...traffic }
}

function roleOf(request: Pick<ModelRequest, "system" | "prompt" | "tools" | "parentId">): Role {
  if (/You are a title generator|Reply with a title for it/.test(request.system)) return "title"
  if (request.tools.includes("workflow-parse")) return "workflow"
  if (!request.parentId) return "main"
  if (request.prompt.startsWith("Reply with the word OK.")) return "probe"
  if (request.prompt.includes('"message":{"enum":["first"')) return "referee"
  return request.prompt.includes('"verdict":{"enum":["yes","no","unknown"]}') ? "judge" : "worker"
}

function resultsIn(messages: Said[]): ToolResult[] {
  const outputs = new Map(messages.map(({ answers, text }) => [answers, text]))
  return messages
    .flatMap(({ calls = [] }) => calls)
    .flatMap(({ id, name, args }) => {
      const output = outputs.get(id)
      return output === undefined ? [] : { tool: neutralWord(name), args, output }
    })
}
