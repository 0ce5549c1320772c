import { piecesOf } from "../billing/prompt.ts"
import { type Block, event, type Protocol, type Said, textOf } from "./protocol.ts"
import type { Schema } from "./schema.ts"

type Part = { cache_control?: object } & (
  | { type: "text"; text: string }
  | { type: "thinking"; signature?: string }
  | { type: "tool_use"; id: string; name: string; input: Record<string, unknown> }
  | { type: "tool_result"; tool_use_id: string; content?: string | { text?: string }[] }
)

interface Message {
  role: "user" | "assistant" | "system"
  content: string | Part[]
}

interface Body {
  model: string
  max_tokens?: number
  cache_control?: object
  output_config?: { effort?: string }
  system?: string | (Part & { type: "text" })[]
  messages: Message[]
  tools?: { name: string; input_schema: Schema; cache_control?: object }[]
}

const SIGNATURE = "c2NyaXB0ZWQ="
const STOPS = { stop: "end_turn", calls: "tool_use", length: "max_tokens", content_filter: "refusal", unfinished: null }
const ERRORS: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
}

/** Anthropic's Messages API, as Claude 4.6 and later have it. */
export const anthropic: Protocol<Body> = {
  npm: "@ai-sdk/anthropic",
  family: "claude-",
  variant: (effort) => ({ effort }),

  read: ({ model, max_tokens, output_config, system, messages, tools = [] }) => ({
    model,
    effort: output_config?.effort,
    maxOutput: max_tokens,
    system: textOf(system),
    tools: tools.map(({ name }) => name),
    messages: messages.flatMap(saidIn),
  }),

  prompt: ({ tools = [], system = [], messages, cache_control }) => ({
    pieces: [
      ...piecesOf("tools", tools),
      ...piecesOf("system", partsOf(system)),
      // The API joins neighbours of one role, so where a message ends makes no difference.
      ...messages.flatMap(({ role, content }) => partsOf(content).flatMap((part) => piecesOf(role, [part]))),
    ],
    marksEnd: cache_control !== undefined,
  }),

  *faults({ system = [], messages, tools = [] }) {
    for (const [index, { name, input_schema }] of tools.entries()) {
      const at = `tools.${index}.custom`
      if (!/^[\w-]{1,128}$/.test(name)) yield `${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`
      if (input_schema.type !== "object") yield `${at}.input_schema.type: Input should be 'object'`
      if (input_schema.oneOf ?? input_schema.allOf ?? input_schema.anyOf) {
        yield `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`
      }
    }
    if (messages.at(-1)?.role === "assistant") {
      yield "This model does not support assistant message prefill. The conversation must end with a user message."
    }
    const parts = [system, ...messages.map(({ content }) => content)].flatMap(partsOf)
    if (parts.some((part) => part.type === "text" && part.text === "")) yield "text content blocks must be non-empty"
    if (parts.some((part) => part.type === "thinking" && part.signature !== SIGNATURE)) {
      yield "Invalid `signature` in `thinking` block"
    }
    if (tools.length === 0 && parts.some(({ type }) => type === "tool_use")) {
      yield "Requests which include `tool_use` or `tool_result` blocks must define `tools`."
    }
    const marks = [...tools, ...parts].filter(({ cache_control }) => cache_control).length
    if (marks > 4) yield `A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`
    yield* turnFaults(messages)
  },

  errorBody({ status, message, code }) {
    const type = code ?? ERRORS[status] ?? (status >= 500 ? "api_error" : "invalid_request_error")
    return { type: "error", error: { type, message }, request_id: "req_scripted" }
  },

  *stream({ model, blocks, ending, usage }) {
    const counts = {
      input_tokens: usage.input,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
    }
    const message = { id: "msg_scripted", type: "message", role: "assistant", model, content: [], stop_reason: null }
    yield event("message_start", { message: { ...message, usage: { ...counts, output_tokens: 1 } } })
    for (const [index, block] of blocks.filter(({ kind }) => kind !== "commentary").entries()) {
      const delta = (delta: object) => event("content_block_delta", { index, delta })
      yield event("content_block_start", { index, content_block: openingOf(block) })
      for (const typed of block.pieces) yield { ...delta(pieceOf(block, typed)), typed }
      if (block.open) continue
      if (block.kind === "reasoning") yield delta({ type: "signature_delta", signature: SIGNATURE })
      yield event("content_block_stop", { index })
    }
    if (ending === "overloaded") yield event("error", { error: { type: "overloaded_error", message: "Overloaded" } })
    if (ending === "overloaded" || ending === "cut") return
    const delta = { stop_reason: STOPS[ending], stop_sequence: null }
    yield event("message_delta", { delta, usage: { ...counts, output_tokens: usage.output } })
    yield event("message_stop", {})
  },
}

const partsOf = (content: Message["content"]): Part[] =>
  typeof content !== "string" ? content : content ? [{ type: "text", text: content }] : []

function saidIn({ role, content }: Message): Said[] {
  const parts = partsOf(content)
  const texts = parts.filter((part) => part.type === "text")
  if (role === "assistant") {
    const calls = parts.filter((part) => part.type === "tool_use")
    return [{ role, text: textOf(texts), calls: calls.map(({ id, name, input }) => ({ id, name, args: input })) }]
  }
  const results = parts
    .filter((part) => part.type === "tool_result")
    .map(({ tool_use_id, content }): Said => ({ role: "tool", text: textOf(content), answers: tool_use_id }))
  // OpenCode sends the user's messages around an empty reply as one, with a block for each.
  return [...results, ...texts.map(({ text }): Said => ({ role: "user", text }))]
}

function* turnFaults(messages: Message[]): Generator<string> {
  if (messages.length === 0) yield "messages: at least one message is required"
  // The API joins neighbours of one role into one turn.
  const turns: { role: string; parts: Part[] }[] = []
  for (const [index, { role, content }] of messages.entries()) {
    const parts = partsOf(content)
    if (role === "user" && parts.length === 0) yield `messages.${index}: user messages must have non-empty content`
    if (parts.length > 0 && parts.every((part) => part.type === "text" && !part.text.trim())) {
      yield "messages: text content blocks must contain non-whitespace text"
    }
    if (turns.at(-1)?.role === role) turns.at(-1)?.parts.push(...parts)
    else turns.push({ role, parts: [...parts] })
  }
  let called: string[] = []
  for (const { parts } of turns) {
    const answered = parts.map((part) => (part.type === "tool_result" ? part.tool_use_id : undefined))
    const missing = called.filter((id) => !answered.slice(0, called.length).includes(id))
    if (missing.length > 0)
      yield `\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${missing}`
    const stray = answered.find((id) => id && !called.includes(id))
    if (stray) yield `unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${stray}`
    called = parts.flatMap((part) => (part.type === "tool_use" ? part.id : []))
  }
}

function openingOf(block: Block): object {
  if (block.kind === "call") return { type: "tool_use", id: `toolu_${block.id}`, name: block.name, input: {} }
  return block.kind === "reasoning" ? { type: "thinking", thinking: "", signature: "" } : { type: "text", text: "" }
}

function pieceOf({ kind }: Block, piece: string): object {
  if (kind === "call") return { type: "input_json_delta", partial_json: piece }
  return kind === "reasoning" ? { type: "thinking_delta", thinking: piece } : { type: "text_delta", text: piece }
}
