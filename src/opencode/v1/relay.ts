import type { ToolContext } from "@opencode-ai/plugin"
import { oneLine, plain } from "../../util/text.ts"
import { askInSession } from "../chat/asking.ts"
import type { Driver, Edit } from "../driver.ts"
import { hunksOf, namesOf } from "../permissions/edits.ts"
import type { ApprovalRequest, User } from "../permissions/user.ts"
import { RELAY_PREFIX } from "./config.ts"

type Asked = Parameters<ToolContext["ask"]>[0]

/**
 * The TUI shows the requests of the chat and its children, but not of workers, which are grandchildren.
 * So each is asked again in the workflow agent's name.
 */
export function relayThrough(context: ToolContext, driver: Driver): User["approve"] {
  return async (request, signal) => {
    const step = `${RELAY_PREFIX} "${oneLine(request.step, 60)}"`
    const asked = request.edits?.length ? withDiff(step, request.edits, context.directory) : spelledOut(step, request)
    const ask = () => context.ask(asked)
    return askInSession({ driver, sessionId: context.sessionID, permission: asked.permission, ask }, signal)
  }
}

/** Of a permission that it does not know, the TUI shows only the name. */
function spelledOut(step: string, { permission, patterns, always, command, lasts }: ApprovalRequest): Asked {
  const what = plain(command ?? patterns.join(", ")).replaceAll("\n", " ⏎ ")
  const where = command && permission !== "bash" ? ` (${patterns.map(plain).join(", ")})` : ""
  const name = `${step} wants ${permission}${where}${lasts ? `, ${lasts}` : ""}: ${what}`
  return { permission: name, patterns: patterns.length > 0 ? patterns : ["*"], always, metadata: {} }
}

/** The TUI shows a diff only under `edit`. What the host saves for "always" holds for the chat too, so it is no file. */
function withDiff(step: string, edits: Edit[], directory: string): Asked {
  const title = `${step}: ${edits.map((edit) => namesOf(edit, directory)).join(", ")}`
  // It would show only the first of several files.
  const diff = `--- a\n+++ b\n${edits.flatMap((edit) => hunksOf(edit) || []).join("\n")}\n`
  return {
    permission: "edit",
    patterns: [title],
    always: ["every edit by the steps of workflows"],
    metadata: { filepath: `by ${title}`, diff },
  }
}
