import type { Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext, SessionRequestMessage } from "@opencode/plugin/promise/session"
import { isWorktreeAdvice, withoutOwnTools } from "../sharing/lean.ts"
import { StepSessions } from "../sharing/sessions.ts"
import { NOT_FOR_WARMING, type Shape, shapeIn, WARMING_TOKENS } from "../sharing/shape.ts"

type Message = SessionRequestMessage
type Part = Message["content"][number]

/** A step has no business with the host's sessions, worktrees or models. */
const OWN_TOOLS = "session_move session_rename worktree_create worktree_list worktree_remove models".split(" ")
const MCP_TOOLS = ["list_mcp_resources", "read_mcp_resource"]

const sessions = new StepSessions<Message>()

/** Adds the hooks that give a step's requests their shape. They leave every other session alone. */
export async function addRequestHooks(ctx: Context): Promise<void> {
  await ctx.session.hook("context", async (request) => {
    const { sessionID, messages, options } = request
    const hasResponse = messages.some(({ role }) => role === "assistant")
    const shared = split(request)
    const shape = sessions.get(sessionID)?.shape
    if (!shape) return
    if (shape.isWarming && hasResponse) throw new Error(NOT_FOR_WARMING)
    if (shape.isWarming) options.maxTokens = WARMING_TOKENS
    sessions.keep(sessionID, messages, modelOf(request))
    await trim(ctx, request, shape)
    if (shape.isMarked && shared.length > 0) mark(request, shared, shape)
  })
  // A summary is asked for with the same beginning, so that it reads the session's cache.
  await ctx.session.hook("compaction", async (request) => {
    split(request)
    const shape = sessions.get(request.sessionID)?.shape
    if (shape) await trim(ctx, request, shape)
  })
  await ctx.tool.hook("execute.before", async ({ sessionID, input }) => {
    if (sessions.get(sessionID)?.shape.isWarming) throw new Error(NOT_FOR_WARMING)
    const { leadCall } = await import("../files/at-commit.ts")
    leadCall(sessionID, input)
  })
}

const modelOf = ({ model }: SessionContext) => `${model.providerID}/${model.id}`

/** The host's messages are instances of its classes. */
const changed = (message: Message, fields: object): Message =>
  Object.assign(Object.create(Object.getPrototypeOf(message)), message, fields)

/** Cuts the first prompt into its parts, and gives those at whose end other steps' requests part from this one. */
function split(request: SessionContext): Part[] {
  const { sessionID, messages } = request
  const at = messages.findIndex(({ metadata }) => shapeIn(metadata))
  const message = messages[at]
  const shape = shapeIn(message?.metadata)
  const [part, ...rest] = message?.content ?? []
  if (!message || !shape || part?.type !== "text") return []
  const { before, texts } = sessions.partsOf(sessionID, shape, part.text, modelOf(request))
  const parts = texts.map((text) => ({ ...part, text }))
  // With no shape left in it, a second copy of the plugin leaves the message alone.
  const messageOf = (content: Part[], role = "user") => changed(message, { role, content, metadata: undefined })
  const own = shape.isMarked
    ? [messageOf([...parts, ...rest])]
    : parts.map((each) => messageOf(each === parts.at(-1) ? [each, ...rest] : [each]))
  const answer = before ? [{ ...part, text: before.answer }] : []
  messages.splice(at, 1, ...(before ? [...before.messages, messageOf(answer, "assistant")] : []), ...own)
  return [...answer, ...parts.slice(0, -1)].slice(-2)
}

/** Marks of a plugin's use up the host's four, which it spends on the tools first and on the last message last. */
function mark({ system, messages }: SessionContext, shared: Part[], { ttl }: Shape): void {
  const cache = { type: "ephemeral", ...(ttl && { ttl }) }
  const tail = messages.at(-1)?.content ?? []
  const marked = new Set([...shared, tail.findLast(({ type }) => type === "text") ?? tail.at(-1)])
  for (const [index, message] of messages.entries()) {
    if (!message.content.some((part) => marked.has(part))) continue
    messages[index] = changed(message, {
      content: message.content.map((part) => (marked.has(part) ? { ...part, cache } : part)),
    })
  }
  const last = system.pop()
  if (last) system.push(Object.assign({ ...last }, { cache }))
}

async function trim(ctx: Context, request: SessionContext, { keepsOwnTools }: Shape): Promise<void> {
  const { tools } = request
  request.system = request.system.filter(({ text }) => !isWorktreeAdvice(text))
  if (keepsOwnTools || !tools.execute) return
  const withheld = (await ctx.mcp.list()).data.length > 0 ? OWN_TOOLS : [...OWN_TOOLS, ...MCP_TOOLS]
  for (const name of withheld) delete tools[`opencode_${name}`]
  request.system = request.system.flatMap((part) => {
    const { text, isEmptied } = withoutOwnTools(part.text, withheld)
    if (isEmptied) delete tools.execute
    return text.trim() ? { ...part, text } : []
  })
}
