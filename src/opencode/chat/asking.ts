import { deferred, unlessAborted } from "../../util/abort.ts"
import { logged } from "../../util/log.ts"
import type { Driver, Reply } from "../driver.ts"

export interface Asking {
  driver: Driver
  sessionId: string
  /** The permission that the request will name. */
  permission: string
  /** Has the host ask the user. Rejects on a refusal. */
  ask(): Promise<unknown>
}

/** Raises a permission request in a session, and takes it off the screen when the signal aborts. */
export async function askInSession(
  { driver, sessionId, permission, ask }: Asking,
  signal: AbortSignal,
): Promise<Reply> {
  let requestId: string | undefined
  const withdraw = () =>
    requestId &&
    driver.answerPermission(sessionId, requestId, "reject").catch(logged("A permission request could not be withdrawn"))
  const replied = deferred<Reply>()
  const unwatch = driver.watch(sessionId, (event) => {
    if (event.type === "permission.replied" && event.id === requestId) replied.resolve(event.reply)
    if (event.type !== "permission.asked" || event.request.permission !== permission) return
    requestId = event.request.id
    if (signal.aborted) void withdraw()
  })
  // `ask` resolves alike for "once" and "always", and with no event if an earlier "always" covers the request.
  const asked = ask()
    .then(
      () => (requestId ? replied.promise : "once"),
      () => "reject" as const,
    )
    .finally(unwatch)
  try {
    return await unlessAborted(asked, signal)
  } finally {
    // A rejection takes every request of the session with it, so this one must be gone before the next is asked.
    if (signal.aborted) await Promise.all([withdraw(), asked])
  }
}
