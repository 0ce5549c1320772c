import { resolve } from "node:path"
import { takeCommandTurn } from "../../git/check-turns.ts"
import { type Environment, environmentIn, environmentOf, originalsIn } from "../../git/worktree/environment.ts"
import { movedPath, movedSetting, realPathOf } from "../../git/worktree/moves.ts"
import { hasOwnGitDirectory } from "../../git/worktree/private-git.ts"
import { isInside } from "../../script/find/files.ts"

// The host's tools in a worktree. The hooks of both versions call these, whichever process runs the workflow.

/** Both hosts end a command after this long, unless its call says otherwise. */
const DEFAULT_TIMEOUT_MS = 120_000
const MAX_TIMEOUT_MS = 600_000

const running = new Map<string, AbortController>()

/** `env` holds what the host lays over its own variables, or all of them. */
export function setEnvironment(cwd: string, env: Record<string, string | undefined>): void {
  Object.assign(env, environmentIn(cwd, { ...process.env, ...env }))
}

/** `tool` is in version 1's words. Throws what the worker is to be told. */
export async function beforeTool(directory: string, call: { id: string; tool: string; input: unknown }): Promise<void> {
  const environment = environmentOf(directory)
  // One that has been kept is the user's, who may open a chat in it.
  if (!environment || !hasOwnGitDirectory(environment.root)) return
  const input: Record<string, unknown> = Object(call.input)
  refuseOriginals(environment, input)
  refuseLinks(environment, directory, input)
  if (call.tool === "bash") await takeTurn(environment.checkLock, call.id, Number(input.timeout))
}

/** The rules deny these paths too, but the host's refusal does not say what to do instead. */
function refuseOriginals(environment: Environment, { filePath, path, workdir, command }: Record<string, unknown>) {
  const { root, moves } = environment
  const paths = [filePath, path, workdir].filter((each) => typeof each === "string")
  const named = paths.find((each) => movedPath(moves, each) !== each) ?? originalsIn(`${command ?? ""}`, environment)[0]
  if (!named) return
  throw new Error(
    `You work in a copy of the project, ${root}, and must leave the original alone. ` +
      `Instead of ${named}, use ${movedSetting(moves, named)}`,
  )
}

/** A neighbour is used by its own path, which is what the user's rules name. */
function refuseLinks({ root, top }: Environment, directory: string, { filePath, path }: Record<string, unknown>) {
  const named = resolve(directory, String(filePath ?? path ?? "."))
  const real = top && isInside(top, named) && !isInside(root, named) && realPathOf(named)
  if (real && real !== named) throw new Error(`That is outside your copy of the project. Its own path is ${real}`)
}

/** Holds a command back while a contract's checks run, and them while it does. */
async function takeTurn(lock: string, callId: string, timeoutMs: number): Promise<void> {
  const ended = new AbortController()
  afterTool(callId)
  running.set(callId, ended)
  await takeCommandTurn(lock, ended.signal)
  // No hook tells of a call that is interrupted.
  const timer = setTimeout(() => afterTool(callId), Math.min(timeoutMs || DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS)).unref()
  ended.signal.addEventListener("abort", () => clearTimeout(timer))
}

export const holdsTurn = (callId: string) => running.has(callId)

export function afterTool(callId: string): void {
  running.get(callId)?.abort()
  running.delete(callId)
}
