import type { ToolContext } from "@opencode-ai/plugin"
import { unlessAborted } from "../../abort.ts"
import { oneLine, plain } from "../../text.ts"
import type { Driver, Reply } from "../driver.ts"
import type { Person } from "../person.ts"
import { RELAY_PREFIX } from "./config.ts"

/**
 * The TUI shows the requests of the chat and its children, but not of workers, which are grandchildren.
 * So each is asked again in the workflow agent's name, under a permission that spells it out: only that is shown.
 */
export function relayThrough(context: ToolContext, driver: Driver): Person["approve"] {
  const { sessionID } = context
  return async ({ step, permission, patterns, always, command }, signal) => {
    const what = plain(command ?? patterns.join(", ")).replaceAll("\n", " ⏎ ")
    const where = command && permission !== "bash" ? ` (${patterns.map(plain).join(", ")})` : ""
    const name = `${RELAY_PREFIX} "${oneLine(step, 60)}" wants ${permission}${where}: ${what}`
    let requestId: string | undefined
    const withdraw = () => requestId && driver.answerPermission(sessionID, requestId, "reject").catch(() => {})
    const replied = Promise.withResolvers<Reply>()
    const unwatch = driver.watch(sessionID, (event) => {
      if (event.type === "permission.replied" && event.id === requestId) replied.resolve(event.reply)
      if (event.type !== "permission.asked" || event.request.permission !== name) return
      requestId = event.request.id
      if (signal.aborted) void withdraw()
    })
    // `ask` resolves alike for "once" and "always", and with no event if an earlier "always" covers the request.
    const asked = context
      .ask({ permission: name, patterns: patterns.length > 0 ? patterns : ["*"], always, metadata: {} })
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
}
