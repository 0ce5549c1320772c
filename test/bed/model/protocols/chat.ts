import { piecesOf } from "../billing/prompt.ts"
import { errorBody, type FunctionTool, toolFaults } from "./openai.ts"
import { allInput, objectIn, type Protocol, textOf } from "./protocol.ts"

interface Message {
  role: "system" | "user" | "assistant" | "tool"
  content: string | { text?: string }[] | null
  tool_call_id?: string
  tool_calls?: { id: string; function: { name: string; arguments: string } }[]
}

interface Body {
  model: string
  max_tokens?: number
  max_completion_tokens?: number
  reasoning_effort?: string
  messages: Message[]
  tools?: { function: FunctionTool }[]
}

const END: Message = { role: "user", content: null }

/** OpenAI's Chat Completions, which most other providers and every local server speak too. */
export const chat: Protocol<Body> = {
  npm: "@ai-sdk/openai-compatible",
  family: "",
  variant: (reasoningEffort) => ({ reasoningEffort }),

  read: ({ model, max_tokens, max_completion_tokens, reasoning_effort, messages, tools = [] }) => ({
    model,
    effort: reasoning_effort,
    maxOutput: max_completion_tokens ?? max_tokens,
    system: messages.flatMap(({ role, content }) => (role === "system" ? textOf(content) : [])).join("\n"),
    tools: tools.map((tool) => tool.function.name),
    messages: messages.flatMap(({ role, content, tool_calls = [], tool_call_id }) => {
      const calls = tool_calls.map(({ id, function: f }) => ({ id, name: f.name, args: objectIn(f.arguments) ?? {} }))
      return role === "system" ? [] : { role, text: textOf(content), calls, answers: tool_call_id }
    }),
  }),

  prompt: ({ tools = [], messages }) => ({
    pieces: [...piecesOf("tools", tools), ...messages.flatMap(({ role, ...message }) => piecesOf(role, [message]))],
  }),

  *faults({ messages, tools = [] }) {
    for (const tool of tools) yield* toolFaults(tool.function)
    let waiting = new Set<string | undefined>()
    for (const { role, tool_calls, tool_call_id } of [...messages, END]) {
      if (role === "tool") {
        if (!waiting.delete(tool_call_id))
          yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
        continue
      }
      if (waiting.size > 0) yield `The following tool_call_ids did not have response messages: ${[...waiting]}`
      waiting = new Set(tool_calls?.map(({ id }) => id))
    }
  },

  errorBody,

  *stream({ model, blocks, ending, usage }) {
    const chunk = (delta: object, end?: object) => ({ id: "scripted", model, choices: [{ index: 0, delta, ...end }] })
    yield { data: chunk({ role: "assistant" }) }
    const calls = blocks.filter(({ kind }) => kind === "call")
    for (const block of blocks) {
      for (const [place, typed] of block.pieces.entries()) {
        if (block.kind === "reasoning") yield { data: chunk({ reasoning_content: typed }), typed }
        if (block.kind === "text") yield { data: chunk({ content: typed }), typed }
        if (block.kind !== "call") continue
        const opening = { id: `call_${block.id}`, type: "function", function: { name: block.name, arguments: typed } }
        const call = { index: calls.indexOf(block), ...(place === 0 ? opening : { function: { arguments: typed } }) }
        yield { data: chunk({ tool_calls: [call] }), typed }
      }
    }
    if (ending === "cut") return
    if (ending === "overloaded") {
      yield { data: { error: { message: "The server is overloaded.", type: "server_error", code: 503 } } }
      return
    }
    const counts = {
      prompt_tokens: allInput(usage),
      completion_tokens: usage.output,
      total_tokens: allInput(usage) + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
    }
    const finish_reason = ending === "unfinished" ? null : ending === "calls" ? "tool_calls" : ending
    yield { data: { ...chunk({}, { finish_reason }), usage: counts } }
    yield { data: "[DONE]" }
  },
}
