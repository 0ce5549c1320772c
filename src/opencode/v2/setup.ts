import { setTimeout as sleep } from "node:timers/promises"
import type { Cleanup, Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext } from "@opencode/plugin/promise/session"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { LEAN_AGENT, namesWorkflowAgent, WORKFLOW_AGENT } from "../agents/names.ts"
import { GOAL, slashCommands, WORKFLOW_COMMAND } from "../chat/commands.ts"
import { tooOld } from "../versions.ts"
import type { Chats } from "./chats.ts"
import { addAgents, addSkill, holdsFiles, keepOwnPrompt, keepTools, NOTHING } from "./register.ts"
import { addRequestHooks } from "./requests.ts"
import { dropMoveNotice, dropWorktreeRemoval, refuseBackground } from "./steps.ts"
import { addWorktreeHooks } from "./worktree-hooks.ts"

const DISPOSE_MS = 1000

/** The plugin on OpenCode 2. Until a workflow is asked for, it loads no more than it takes to say what it offers. */
export async function setup(ctx: Context): Promise<Cleanup | undefined> {
  const complaint = tooOld(ctx.app.version)
  if (complaint) return offerOnly(ctx, complaint)
  const unloaded = new AbortController()
  let chats: Chats | undefined

  async function loadChats(): Promise<Chats> {
    const { Chats } = await import("./chats.ts")
    chats ??= new Chats(ctx, unloaded.signal)
    return chats
  }

  await offer(ctx, loadChats)
  await ctx.session.hook("prompt", async (prompt) => {
    const session = await ctx.session.get({ sessionID: prompt.sessionID })
    if (session.agent === WORKFLOW_AGENT) await (await loadChats()).begin(session, prompt)
    else await chats?.beforePrompt(prompt)
  })
  await ctx.session.hook("context", async (request) => {
    await withholdTools(ctx, request)
    if (request.agent === LEAN_AGENT.name && !holdsFiles(request)) keepOwnPrompt(request, LEAN_AGENT.config.prompt)
    await dropMoveNotice(ctx, request)
    await chats?.beforeRequest(request)
  })
  await ctx.session.hook("compaction", async (request) => {
    await withholdTools(ctx, request)
    await chats?.commands.beforeCompaction(request.sessionID)
  })
  await ctx.session.hook("retry", (retry) => chats?.commands.beforeRetry(retry))
  await ctx.session.hook("generate", (request) => withholdTools(ctx, request))
  await ctx.session.hook("experimental.idle", ({ sessionID }) => chats?.beforeIdle(sessionID))
  await ctx.tool.hook("execute.before", async (call) => {
    if (call.tool === "shell") await refuseBackground(ctx, call)
    if (namesWorkflowAgent(call.input)) await loadChats()
    await chats?.beforeTool(call)
  })
  await ctx.tool.hook("execute.after", (call) => chats?.afterTool(call))
  await addWorktreeHooks(ctx)
  await addRequestHooks(ctx)

  return async () => {
    const disposed = chats?.dispose(DISPOSE_MS).finally(() => unloaded.abort())
    // On a reload the host holds every prompt until this returns, and stopping a worker waits for its prompt.
    await Promise.race([disposed, sleep(DISPOSE_MS)])
  }
}

async function withholdTools(ctx: Context, request: SessionContext): Promise<void> {
  if (request.agent !== WORKFLOW_AGENT) keepTools(request, (name) => !(name in WORKFLOW_TOOLS))
  await dropWorktreeRemoval(ctx, request)
}

/** A plugin that throws is only logged, so the message goes where a workflow would be asked for. */
async function offerOnly(ctx: Context, message: string): Promise<undefined> {
  const description = `Cannot run workflows. Tell the user: ${message}`
  await ctx.agent.transform((agents) => {
    agents.update(WORKFLOW_AGENT, (agent) => {
      Object.assign(agent, { mode: "subagent", description, system: description, permissions: [NOTHING] })
    })
  })
  await ctx.command.transform((commands) => {
    const execute = async ({ sessionID }: { sessionID: string }) =>
      void (await ctx.session.prompt({ sessionID, text: message }))
    commands.add({ name: WORKFLOW_COMMAND, description: message, execute })
  })
}

async function offer(ctx: Context, loadChats: () => Promise<Chats>): Promise<void> {
  await ctx.agent.transform(addAgents)
  await ctx.skill.transform(addSkill)
  await ctx.tool.transform((tools) => {
    for (const [name, { description, args }] of Object.entries(WORKFLOW_TOOLS)) {
      tools.add({
        name,
        description,
        input: { type: "object", properties: structuredClone(args) },
        options: { codemode: false },
        execute: async (given, context) => ({ content: await (await loadChats()).callTool(name, given, context) }),
      })
    }
  })
  // These are the host's own. The user's are added later, and replace ours.
  const own = (await ctx.command.list()).data.map(({ name }) => name)
  // Its /goal asks a model whether the work looks done. Ours runs the checks.
  const taken = Object(ctx.options).goalCommand === false ? [...own, GOAL] : own.filter((name) => name !== GOAL)
  const offered = await slashCommands(ctx.location.directory, taken)
  await ctx.command.transform((commands) => {
    for (const command of offered) {
      const { name, description } = command
      commands.add({ name, description, execute: async (call) => (await loadChats()).commands.run(command, call) })
    }
  })
}
