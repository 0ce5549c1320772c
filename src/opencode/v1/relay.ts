import type { ToolContext } from "@opencode-ai/plugin"
import { oneLine, plain } from "../../util/text.ts"
import { askInSession } from "../chat/asking.ts"
import type { Driver } from "../driver.ts"
import type { User } from "../permissions/user.ts"
import { RELAY_PREFIX } from "./config.ts"

/**
 * The TUI shows the requests of the chat and its children, but not of workers, which are grandchildren.
 * So each is asked again in the workflow agent's name, under a permission that spells it out: only that is shown.
 */
export function relayThrough(context: ToolContext, driver: Driver): User["approve"] {
  return async ({ step, permission, patterns, always, command }, signal) => {
    const what = plain(command ?? patterns.join(", ")).replaceAll("\n", " ⏎ ")
    const where = command && permission !== "bash" ? ` (${patterns.map(plain).join(", ")})` : ""
    const name = `${RELAY_PREFIX} "${oneLine(step, 60)}" wants ${permission}${where}: ${what}`
    const ask = () =>
      context.ask({ permission: name, patterns: patterns.length > 0 ? patterns : ["*"], always, metadata: {} })
    return askInSession({ driver, sessionId: context.sessionID, permission: name, ask }, signal)
  }
}
