import type { Usage } from "../engine/events.ts"
import type { Picture, ToolCall, Turn } from "../engine/host.ts"
import type { Shape } from "./sharing/shape.ts"
import type { Refusal } from "./wire/refusal.ts"

/** In OpenCode 1's words (`bash`, `edit`, `task`, ...), whichever host it came from. The last rule that matches wins. */
export interface Rule {
  permission: string
  pattern: string
  action: "allow" | "ask" | "deny"
}

export interface ModelRef {
  providerID: string
  modelID: string
  variant?: string
}

export interface AgentInfo {
  name: string
  mode: "primary" | "subagent" | "all"
  hidden: boolean
  rules: Rule[]
  model?: ModelRef
  /** The most model requests in a turn. In the last of them, the host has the model sum up unfinished work. */
  steps?: number
  /** Its own prompt takes the place of the host's base prompt. */
  hasPrompt?: boolean
}

export interface ModelInfo {
  providerID: string
  modelID: string
  /** Sorts by age: an ISO date, or empty. */
  released: string
  variants: string[]
  /** What the provider calls it. */
  apiId?: string
  /** The package that the host reaches it with. */
  npm?: string
  /** Its price list has cache reads. */
  hasCacheDiscount?: boolean
  /** The lifetime that the user has set for its cache entries. */
  cacheTtl?: string
  takesPictures?: boolean
  /** OpenCode counts what it spends as free. */
  isUnpriced?: boolean
  /** The user has signed in to its provider with an account, and not given a key. */
  isSignedIn?: boolean
}

/** What the host offers in the project's folder. */
export interface Catalog {
  agents: AgentInfo[]
  /** Of connected providers only. */
  models: ModelInfo[]
  defaultAgent: string
  defaultModel: ModelRef | undefined
  /** Whether workers on this provider are offered a web search tool. */
  hasWebSearch(providerID: string): boolean
  /** The plugin's options as the user's config gives them. */
  pluginOptions: unknown
  /** Whether the host has the hooks that act on a prompt's `shape`. */
  shapesRequests?: boolean
}

/** What else shapes a worker's answer, as the host now has it. The cache only compares these values. */
export interface HostSettings {
  agent(name: string): unknown
  model(model: ModelRef): unknown
  /** The skills and MCP servers that workers are told of. */
  offers: string[]
  /** The config's `instructions`, if the host shows them. */
  instructions: string[]
  /** The host's own tools that a plugin has replaced, if the host shows them. */
  replacedTools: string[]
}

export interface SessionInfo {
  id: string
  parentId?: string
  agent?: string
  model?: ModelRef
  /** The session's own rules, which come after its agent's. */
  rules: Rule[]
}

export interface SessionSpec {
  parentId?: string
  title: string
  agent: string
  model: ModelRef
  /** They come after the agent's rules. */
  rules: Rule[]
  /** A worktree, or another repository. The driver remembers it for every later call about the session. */
  directory?: string
}

export interface Prompt {
  /** Reaches the model as it is: nothing in it is expanded. With none, the session goes on from where it was stopped. */
  text: string | undefined
  agent: string
  model: ModelRef
  /** Added to the system prompt. */
  system?: string
  shape?: Shape
  pictures?: Picture[]
}

/** One thing in a session. A `summary` stands for all that came before it. Calls that failed are left out. */
export type Said = { kind: "prompt" | "text" | "summary"; text: string } | { kind: "call"; call: ToolCall }

export type Reply = "once" | "always" | "reject"

export interface PermissionRequest {
  id: string
  permission: string
  patterns: string[]
  /** The patterns that "always" would allow. */
  always: string[]
  /** The whole command, for `bash`. */
  command?: string
  /** For `edit`, if the host tells. */
  edits?: Edit[]
}

export interface Edit {
  file: string
  movedTo?: string
  /** A unified diff. */
  patch: string
}

export type SessionEvent =
  /** A model request began, or has sent `output`. After `unseen` output, such as a call's input, no more is shown. */
  | { type: "model"; output?: "seen" | "unseen" }
  /** The provider has taken the request, and its response has begun. */
  | { type: "begun" }
  | ({ type: "tool" } & ToolCall)
  /** Until the next `used`. */
  | { type: "compacting" }
  /** A response has ended with no finish reason, and the host would have the model go on from there. */
  | { type: "broken" }
  /** After each model request. `more`: the turn goes on with another. */
  | { type: "used"; usage: Usage; more: boolean }
  /** A request failed and the host means to repeat it at `retryAt`. `cause` tells what kind of failure it was. */
  | { type: "retry"; cause: Refusal["kind"]; message: string; retryAt?: number }
  | { type: "permission.asked"; request: PermissionRequest }
  | { type: "permission.replied"; id: string; reply: Reply }
  | { type: "deleted" }
  /** The host is gone. */
  | { type: "lost"; message: string }

/** One OpenCode version, seen from inside the plugin or over HTTP. It translates and decides nothing. */
export interface Driver {
  readonly version: 1 | 2
  catalog(): Promise<Catalog>
  settings(): Promise<HostSettings>
  session(id: string): Promise<SessionInfo>
  hasSession(id: string): Promise<boolean>
  createSession(spec: SessionSpec): Promise<string>
  /** Takes up a session of an earlier process, under the spec's rules alone. Gives false if it is gone, or never got a prompt. */
  reopenSession(id: string, spec: SessionSpec): Promise<boolean>
  /** Resolves when the turn has ended, in whatever way, with what `lastTurn` would give. */
  prompt(sessionId: string, prompt: Prompt): Promise<Turn>
  /** What the model wrote in the session's latest turn, or why it did not get to the end. */
  lastTurn(sessionId: string): Promise<Turn>
  /** Nothing if the session is gone. */
  conversation(sessionId: string): Promise<{ directory: string; said: Said[] } | undefined>
  /** Resolves when the session is idle, even if its prompt had only just been sent. */
  abort(sessionId: string): Promise<void>
  answerPermission(sessionId: string, requestId: string, reply: Reply): Promise<void>
  /** Gives back the function that ends the watch. */
  watch(sessionId: string, listener: (event: SessionEvent) => void): () => void
}
