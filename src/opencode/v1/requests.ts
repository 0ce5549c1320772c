import type { Hooks } from "@opencode-ai/plugin"
import { withoutLackedTools } from "../sharing/lean.ts"
import { StepSessions } from "../sharing/sessions.ts"
import { NOT_FOR_WARMING, shapeIn, WARMING_TOKENS } from "../sharing/shape.ts"

type Transform = NonNullable<Hooks["experimental.chat.messages.transform"]>
type Message = Parameters<Transform>[1]["messages"][number]
type UserInfo = Extract<Message["info"], { role: "user" }>

const KEY_OPTIONS = ["promptCacheKey", "prompt_cache_key"]

const sessions = new StepSessions<Message>()

/**
 * The hooks that give a step's requests their shape. They leave every other session alone, and every header: providers
 * tell by those who is asking.
 */
export const requestHooks = {
  async "experimental.chat.messages.transform"(_, { messages }) {
    const last = messages.findLast(({ info }) => info.role === "user")?.info
    if (last?.role !== "user") return
    const model = `${last.model.providerID}/${last.model.modelID}`
    const hasResponse = messages.some(({ parts }) => parts.some(({ type }) => type === "step-finish"))
    const [first] = messages
    if (first?.info.role === "user") messages.splice(0, 1, ...shaped(first.info, first.parts, model))
    if (hasResponse && sessions.get(last.sessionID)?.shape.isWarming) throw new Error(NOT_FOR_WARMING)
    sessions.keep(last.sessionID, messages, model)
  },

  async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
    const { lacks = [], basePrompt } = sessions.get(sessionID)?.shape ?? {}
    for (const [index, text] of system.entries()) system[index] = withoutLackedTools(text, lacks, basePrompt)
  },

  async "chat.params"({ sessionID, model }, params) {
    const { key, shape } = sessions.get(sessionID) ?? {}
    if (shape?.isWarming) params.maxOutputTokens &&= WARMING_TOKENS
    if (shape?.isOnPlan || shape?.model !== `${model.providerID}/${model.id}`) return
    for (const name of KEY_OPTIONS) if (key && params.options[name] === sessionID) params.options[name] = key
  },

  async "tool.execute.before"({ sessionID }, { args }) {
    if (sessions.get(sessionID)?.shape.isWarming) throw new Error(NOT_FOR_WARMING)
    const { leadCall } = await import("../files/at-commit.ts")
    leadCall(sessionID, args)
  },
} satisfies Hooks

/** The host marks only whole messages, so each shared part becomes one. Anthropic's SDKs join them again. */
function shaped(info: UserInfo, parts: Message["parts"], model: string): Message[] {
  const at = parts.findIndex((part) => part.type === "text" && shapeIn(part.metadata))
  const part = parts[at]
  const shape = part?.type === "text" && shapeIn(part.metadata)
  if (!shape || part?.type !== "text") return [{ info, parts }]
  const { before, texts } = sessions.partsOf(info.sessionID, shape, part.text, model)
  // With no shape left in it, a second copy of the plugin leaves the message alone.
  const partOf = (text: string) => ({ ...part, text, metadata: undefined })
  const own = texts.map((text, index) => ({
    info,
    parts: [...(index === 0 ? parts.slice(0, at) : []), partOf(text), ...(texts[index + 1] ? [] : parts.slice(at + 1))],
  }))
  if (!before) return own
  const reply: Message = { info: replyTo(info), parts: [partOf(before.answer)] }
  // Other plugins take the session's id from the first message, and may edit what they are given.
  const { sessionID } = info
  const earlier = structuredClone(before.messages)
  for (const message of earlier) for (const each of [message.info, ...message.parts]) each.sessionID = sessionID
  return [...earlier, reply, ...own]
}

function replyTo({ id, sessionID, time, agent, model }: UserInfo): Message["info"] {
  const tokens = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } }
  const where = { id: `${id}-source`, parentID: id, sessionID, time, path: { cwd: "", root: "" } }
  return { role: "assistant", ...where, ...model, mode: agent, cost: 0, tokens, finish: "stop" }
}
