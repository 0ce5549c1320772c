import type { IncomingHttpHeaders } from "node:http"
import { type Call, neutralWord, type Response } from "./reply.ts"

export type Role = "main" | "workflow" | "worker" | "judge" | "title"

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
  system: string
  /** The session's first user message. */
  prompt: string
  /** Its latest user message. */
  latest: string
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
  bytesIn: number
  /** Of the text, and the calls' names and arguments. */
  bytesOut: number
  startedAt: number
  /** Set once the connection has closed, by either side. */
  endedAt?: number
  /** Whether the host hung up before the reply was complete. */
  aborted: boolean
  response?: Response
}

interface Message {
  role: "system" | "user" | "assistant" | "tool"
  content: string | { text?: string }[] | null
  tool_call_id?: string
  tool_calls?: { id: string; function: { name: string; arguments: string } }[]
}

interface Body {
  model: string
  reasoning_effort?: string
  messages: Message[]
  tools?: { function: { name: string } }[]
}

export function readRequest(raw: string, headers: IncomingHttpHeaders): ModelRequest {
  const { model, reasoning_effort, messages, tools = [] }: Body = JSON.parse(raw)
  const from = (role: Message["role"]) => messages.filter((message) => message.role === role)
  const said = from("user").map(textOf)
  const history = resultsIn(messages)
  const answered = messages.findLastIndex(({ role }) => role === "assistant" || role === "user")
  const request = {
    sessionId: String(headers["x-opencode-session-id"]),
    parentId: headers["x-opencode-parent-session-id"]?.toString(),
    model,
    effort: reasoning_effort,
    system: from("system").map(textOf).join("\n"),
    prompt: said[0] ?? "",
    latest: said.at(-1) ?? "",
    tools: tools.map((tool) => neutralWord(tool.function.name)),
    results: resultsIn(messages.slice(answered)),
    history,
    turn: from("assistant").length,
  }
  const traffic = { raw, bytesIn: Buffer.byteLength(raw), bytesOut: 0, startedAt: performance.now(), aborted: false }
  return { role: roleOf(request), ...request, ...traffic }
}

function roleOf(request: Pick<ModelRequest, "system" | "prompt" | "tools" | "parentId">): Role {
  if (/You are a title generator|Reply with a title for it/.test(request.system)) return "title"
  if (request.tools.includes("workflow-parse")) return "workflow"
  if (!request.parentId) return "main"
  return request.prompt.includes('"verdict":{"enum":["yes","no","unknown"]}') ? "judge" : "worker"
}

function textOf({ content }: Message): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n")
}

function resultsIn(messages: Message[]): ToolResult[] {
  const outputs = new Map(messages.map((message) => [message.tool_call_id, message]))
  return messages
    .flatMap((message) => message.tool_calls ?? [])
    .flatMap(({ id, function: called }) => {
      const reply = outputs.get(id)
      return reply
        ? [{ tool: neutralWord(called.name), args: JSON.parse(called.arguments), output: textOf(reply) }]
        : []
    })
}
