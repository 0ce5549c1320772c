import type { Host } from "../../engine/host.ts"
import { unlessAborted } from "../../util/abort.ts"
import { UserError } from "../../util/errors.ts"
import { chooseModel } from "../agents/models.ts"
import { WORKFLOW_AGENT } from "../agents/names.ts"
import type { Reply as Approval } from "../driver.ts"
import { createHost, type HostSetup } from "../host.ts"
import { evaluate } from "../permissions/rules.ts"
import type { User } from "../permissions/user.ts"
import type { ChatAdapter } from "./adapter.ts"
import { type Attachment, latestMessages, readAttachments } from "./context.ts"
import { notApproved, notShown } from "./messages.ts"

export interface Sessions {
  /** The workflow agent's. */
  sessionId: string
  /** The one that gets the report. An agent with no parent is its own chat. */
  chatId: string
  /** A chat's call has started the agent, but not as that chat's child. */
  hasLostChat?: boolean
  /** The model that the chat's call has named for the agent. It is meant for the run. */
  model?: string
}

interface ChatHostSetup extends Sessions, Pick<User, "ask">, Pick<HostSetup, "dispatch"> {
  /** With none, workers are made children of the chat, where the host shows their requests itself. */
  approve: User["approve"] | undefined
  attachments?: Attachment[]
}

/** The host of a run that a chat starts: under that chat's rules and, unless another is named, on its model. */
export async function chatHost(adapter: ChatAdapter, setup: ChatHostSetup): Promise<Host> {
  const { sessionId, chatId, hasLostChat, model: asked, approve, ask, dispatch } = setup
  if (hasLostChat) {
    throw new UserError(
      "Another plugin's task tool started the workflow agent outside the chat, so the chat's permission rules " +
        "cannot be applied. Type /workflow NAME instead.",
    )
  }
  const { driver, directory, options, addedRules, showsRequests } = adapter
  const [catalog, own] = await Promise.all([driver.catalog(), driver.session(sessionId)])
  const chat = own.parentId ? await driver.session(own.parentId) : own
  const session = chat.model ?? own.model ?? catalog.defaultModel
  if (!session) throw new UserError("This chat has no model. Choose one with /models.")
  const model = asked ? chooseModel(asked, { models: catalog.models, aliases: options.models, session }) : session
  // A chat with the workflow agent itself has no caller, so the default agent's rules hold.
  const agent = chat.agent && chat.agent !== WORKFLOW_AGENT ? chat.agent : catalog.defaultAgent
  const rules = chat === own ? own.rules.slice(0, own.rules.length - addedRules.length) : chat.rules
  const caller = { agent, rules, model }
  // `opencode run` too marks its session as unattended by denying it questions.
  const agentRules = catalog.agents.find(({ name }) => name === agent)?.rules ?? []
  const isWatching = showsRequests && evaluate([...agentRules, ...rules], "question", "*") !== "deny"
  const host = createHost({
    driver,
    catalog,
    directory,
    options,
    caller,
    parentId: approve ? sessionId : chatId,
    user: {
      approve: showsRequests ? (approve ?? leaveToHost) : refuseUnseen,
      isWatching,
      ask: async (question, signal) => (isWatching ? ask(question, signal) : undefined),
    },
    dispatch,
  })
  return {
    ...host,
    chat: async () => ({
      messages: latestMessages((await driver.conversation(chatId))?.said ?? []),
      ...(await readAttachments(setup.attachments ?? [], directory, (file) => host.mayShow(file, directory))),
    }),
  }
}

/** A worker's request is on the screen already, and its answer aborts the signal. The plugin's own cannot be shown. */
const leaveToHost: User["approve"] = async ({ sessionId, isReopened, permission, patterns, command }, signal) => {
  if (sessionId && !isReopened) return unlessAborted(new Promise<Approval>(() => {}), signal)
  throw new UserError(notApproved(permission, command ?? patterns.join(", ")))
}

const refuseUnseen: User["approve"] = async ({ permission, patterns, command }) => {
  throw new UserError(notShown(permission, command ?? patterns.join(", ")))
}

/** Only for its rules: what a chat's own model may be shown. */
export const rulesHost = (adapter: ChatAdapter, chatId: string) =>
  chatHost(adapter, { sessionId: chatId, chatId, approve: undefined, ask: async () => undefined })
