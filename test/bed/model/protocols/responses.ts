import { piecesOf } from "../billing/prompt.ts"
import { errorBody, type FunctionTool, toolFaults } from "./openai.ts"
import {
  type Answer,
  allInput,
  type Block,
  type Event,
  event,
  objectIn,
  type Protocol,
  type Said,
  textOf,
} from "./protocol.ts"

type Content = string | { text?: string }[]

type Item =
  | { type?: "message"; role: "system" | "developer" | "user" | "assistant"; content: Content }
  | { type: "function_call"; call_id: string; name: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: Content }
  | { type: "reasoning" | "item_reference"; id?: string; encrypted_content?: string }

interface Body {
  model: string
  max_output_tokens?: number
  prompt_cache_key?: string
  prompt_cache_options?: { mode?: "implicit" | "explicit" }
  reasoning?: { effort?: string }
  instructions?: string
  input: Item[]
  tools?: FunctionTool[]
}

const INCOMPLETE: Record<string, string> = { length: "max_output_tokens", content_filter: "content_filter" }

/** OpenAI's Responses API. It stores nothing, so each request must hold the whole conversation. */
export const responses: Protocol<Body> = {
  npm: "@ai-sdk/openai",
  family: "",
  variant: (reasoningEffort) => ({ reasoningEffort, forceReasoning: true }),

  read: ({ model, max_output_tokens, reasoning, instructions, input, tools = [] }) => ({
    model,
    effort: reasoning?.effort,
    maxOutput: max_output_tokens,
    system: [instructions ?? [], ...input.map((item) => (isSystem(item) ? textOf(item.content) : []))]
      .flat()
      .join("\n"),
    tools: tools.map(({ name }) => name),
    messages: saidIn(input),
  }),

  prompt: ({ tools = [], instructions, input, prompt_cache_key, prompt_cache_options }) => ({
    pieces: [
      ...piecesOf("tools", tools),
      ...piecesOf("system", instructions ? [instructions] : []),
      ...input.flatMap((item) => ("role" in item ? piecesOf(item.role, [item.content].flat()) : piecesOf("", [item]))),
    ],
    key: prompt_cache_key,
    marksEnd: prompt_cache_options?.mode !== "explicit",
  }),

  *faults({ input, tools = [] }) {
    for (const tool of tools) yield* toolFaults(tool)
    const has = (type: Item["type"], id: string) =>
      input.some((item) => item.type === type && "call_id" in item && item.call_id === id)
    for (const item of input) {
      if (item.type === "function_call" && !has("function_call_output", item.call_id)) {
        yield `No tool output found for function call ${item.call_id}.`
      }
      if (item.type === "function_call_output" && !has("function_call", item.call_id)) {
        yield `No tool call found for function call output with call_id ${item.call_id}.`
      }
      if (item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content)) {
        yield `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.`
      }
    }
  },

  errorBody,

  *stream(answer) {
    let sequence_number = 0
    for (const { data, ...rest } of eventsOf(answer))
      yield { ...rest, data: { ...data, sequence_number: sequence_number++ } }
  },
}

const isSystem = (item: Item): item is Item & { content: Content } =>
  "role" in item && (item.role === "system" || item.role === "developer")

/** The items of one response make one assistant message. */
function saidIn(input: Item[]): Said[] {
  const said: Said[] = []
  const reply = (): Said => {
    const last = said.at(-1)
    if (last?.role === "assistant") return last
    said.push({ role: "assistant", text: "", calls: [] })
    return reply()
  }
  for (const item of input) {
    if (item.type === "function_call") {
      reply().calls?.push({ id: item.call_id, name: item.name, args: objectIn(item.arguments) ?? {} })
    } else if (item.type === "function_call_output") {
      said.push({ role: "tool", text: textOf(item.output), answers: item.call_id })
    } else if (!("role" in item)) reply()
    else if (item.role === "user") said.push({ role: "user", text: textOf(item.content) })
    else if (item.role === "assistant") reply().text = [reply().text, textOf(item.content)].filter(Boolean).join("\n")
  }
  return said
}

function* eventsOf({ model, blocks, ending, usage }: Answer): Generator<Event<object>> {
  const response = { id: "resp_scripted", object: "response", created_at: Math.floor(Date.now() / 1000), model }
  yield event("response.created", { response: { ...response, status: "in_progress", output: [] } })
  for (const [index, block] of blocks.entries()) yield* itemEvents(block, index)
  if (ending === "overloaded") {
    const error = {
      code: "server_is_overloaded",
      message: "Our servers are currently overloaded. Please try again later.",
    }
    yield event("error", { error: { type: "service_unavailable_error", ...error, param: null } })
    yield event("response.failed", { response: { ...response, status: "failed", error, output: [] } })
  }
  if (ending === "overloaded" || ending === "cut") return
  const reason = INCOMPLETE[ending]
  const status = reason || ending === "unfinished" ? "incomplete" : "completed"
  const counts = {
    input_tokens: allInput(usage),
    input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    output_tokens: usage.output,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: allInput(usage) + usage.output,
  }
  const output = blocks.map((block) => itemOf(block, block.pieces.join("")))
  yield event(`response.${status}`, {
    response: { ...response, status, incomplete_details: reason ? { reason } : null, output, usage: counts },
  })
}

function* itemEvents(block: Block, output_index: number): Generator<Event<object>> {
  const whole = block.pieces.join("")
  const item = itemOf(block, whole)
  const at = { item_id: item.id, output_index }
  yield event("response.output_item.added", { output_index, item: itemOf(block) })
  if (block.kind === "call") {
    for (const typed of block.pieces)
      yield { ...event("response.function_call_arguments.delta", { ...at, delta: typed }), typed }
    yield event("response.function_call_arguments.done", { ...at, arguments: whole })
  } else {
    const [part, stream, type, place] =
      block.kind === "reasoning"
        ? ["reasoning_summary_part", "reasoning_summary_text", "summary_text", { ...at, summary_index: 0 }]
        : ["content_part", "output_text", "output_text", { ...at, content_index: 0 }]
    yield event(`response.${part}.added`, { ...place, part: { type, text: "" } })
    for (const typed of block.pieces) yield { ...event(`response.${stream}.delta`, { ...place, delta: typed }), typed }
    if (block.open) return
    yield event(`response.${stream}.done`, { ...place, text: whole })
    yield event(`response.${part}.done`, { ...place, part: { type, text: whole } })
  }
  yield event("response.output_item.done", { output_index, item })
}

/** Without `text`, the item as it begins. */
function itemOf(block: Block, text?: string) {
  const status = text === undefined ? "in_progress" : "completed"
  const parts = (type: string, more?: object) => (text === undefined ? [] : [{ type, text, ...more }])
  if (block.kind === "call") {
    const { id, name } = block
    return { type: "function_call", id: `fc_${id}`, call_id: `call_${id}`, name, arguments: text ?? "", status }
  }
  if (block.kind === "reasoning") {
    return {
      type: "reasoning",
      id: `rs_${block.id}`,
      summary: parts("summary_text"),
      encrypted_content: "c2NyaXB0ZWQ=",
    }
  }
  const phase = block.kind === "commentary" ? "commentary" : "final_answer"
  const content = parts("output_text", { annotations: [] })
  return { type: "message", id: `msg_${block.id}`, role: "assistant", phase, content, status }
}
