import type { ToolResult } from "../model/request.ts"

export type Version = 1 | 2

export interface SessionEntry {
  id: string
  title: string
  agent?: string
}

export interface Message {
  role: "user" | "assistant"
  agent?: string
  text: string
  /** What the plugin shows the user, and not the model. */
  shown?: string
  /** `output` holds the error of a call that failed. */
  calls: (ToolResult & { status: string })[]
  error?: string
}

export interface PermissionRequest {
  sessionId: string
  permission: string
  patterns: string[]
  reply(answer: "once" | "always" | "reject"): Promise<unknown>
}

export interface Question {
  sessionId: string
  text: string
  choices: string[]
  answer(text: string): Promise<unknown>
  dismiss(): Promise<unknown>
}

/** As the TUI sends it: what is pasted has a `data:` URL, and a file that is named with `@` has a `file:` URL. */
export interface Attached {
  name: string
  mime: string
  url: string
}

/** One version's HTTP API, for one project. `send` and `command` resolve when the session is idle again. */
export interface Api {
  createSession(agent: string): Promise<string>
  send(sessionId: string, agent: string, text: string): Promise<unknown>
  command(sessionId: string, agent: string, name: string, text: string, files: Attached[]): Promise<unknown>
  interrupt(sessionId: string): Promise<unknown>
  /** Oldest first. */
  children(sessionId: string): Promise<SessionEntry[]>
  messages(sessionId: string): Promise<Message[]>
  /** The ids of the sessions that are working. */
  busy(): Promise<string[]>
  commands(): Promise<string[]>
  permissions(): Promise<PermissionRequest[]>
  questions(): Promise<Question[]>
}

export type Http = <Result>(method: string, route: string, body?: object) => Promise<Result>
