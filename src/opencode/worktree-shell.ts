import { takeCommandTurn } from "../git/check-turns.ts"
import { environmentIn, environmentOf } from "../git/environment.ts"

// The host's shell tool in a worktree. The hooks of both versions call these, whichever process runs the workflow.

/** Both hosts end a command after this long, unless its call says otherwise. */
const DEFAULT_TIMEOUT_MS = 120_000
const MAX_TIMEOUT_MS = 600_000

const running = new Map<string, AbortController>()

/** `env` holds what the host lays over its own variables, or all of them. */
export function setEnvironment(cwd: string, env: Record<string, string | undefined>): void {
  Object.assign(env, environmentIn(cwd, { ...process.env, ...env }))
}

/** Holds a call back while a contract's checks run, and them while it does. */
export async function beforeCommand(directory: string, callId: string, input: unknown): Promise<void> {
  const lock = environmentOf(directory)?.checkLock
  if (!lock) return
  const ended = new AbortController()
  afterCommand(callId)
  running.set(callId, ended)
  await takeCommandTurn(lock, ended.signal)
  // No hook tells of a call that is interrupted.
  const asked = input instanceof Object && "timeout" in input ? Number(input.timeout) : 0
  const timer = setTimeout(() => afterCommand(callId), Math.min(asked || DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS)).unref()
  ended.signal.addEventListener("abort", () => clearTimeout(timer))
}

export function afterCommand(callId: string): void {
  running.get(callId)?.abort()
  running.delete(callId)
}
