// What follows `/goal`, where it is no goal.

import { UserError } from "../../util/errors.ts"
import { oneLine } from "../../util/text.ts"
import { GOAL } from "./commands.ts"
import type { Request } from "./request.ts"
import { wishIn } from "./wishes.ts"

/** Other tools' `/goal` takes most of these, OpenCode 2's among them. */
const ALONE = {
  pause: /^(pause|暂停)$/i,
  resume: /^(resume|continue|继续)$/i,
  status: /^(status|状态)$/i,
  show: /^show$/i,
  stop: /^(stop|clear|cancel|off|停止|取消)$/i,
}
const WITH_ID = /^(pause|resume|status|show|stop) (\d{8}-\S+)$/i

/** More words after one of these may be a goal, or may be meant for the latest run. Each has the way to say the latter. */
const UNCLEAR = new Map([
  ["diff", "/goal diff"],
  ["commit", '/goal commit, or /goal commit -m "SUBJECT"'],
  ["undo", "/goal undo"],
  ["apply", "/goal apply"],
  ["resume", "/workflow resume goal ADVICE"],
  ["continue", "/workflow resume goal ADVICE"],
  ["show", "/workflow show goal STEP"],
  ["edit", "/goal also WISH"],
])

/** As the sentence may be about a flag, one at its end counts only if it has a value like a limit's. */
const STRAY_FLAG = /^(--[a-z][\w-]*)|\s(--[a-z][\w-]*)=\S*$|\s(--max[\w-]*)\s+\d+$/i

/** What is asked of the latest goal's run, if the words are no goal. */
export function goalActionOf(words: string): Request | undefined {
  const [, named, id] = WITH_ID.exec(words) ?? []
  if (named) return { [named.toLowerCase()]: id }
  const wish = wishIn(words)
  const action = Object.entries(ALONE).find(([, word]) => word.test(words))?.[0] ?? (wish === "go" ? "resume" : wish)
  return action ? { [action]: GOAL } : undefined
}

/** Throws for words that would be paid for as a goal, though they may be a command. Quotes make any words a goal. */
export function requireGoal(words: string): void {
  const quoted = `/goal "${oneLine(words, 200)}"`
  const first = words.split(/\s/, 1)[0]?.toLowerCase() ?? ""
  const command = UNCLEAR.get(first)
  if (command) {
    throw new UserError(
      `Nothing was started, as "${first}" is also a command. For a new goal, put it in quotes: ${quoted}\nFor the latest run: ${command}`,
    )
  }
  const flag = /^["“{]/.test(words) ? undefined : STRAY_FLAG.exec(words)?.slice(1).find(Boolean)
  if (flag) {
    throw new UserError(
      `Nothing was started, as /goal has no flag ${flag} that takes this. Its own are --rounds N, --attempts N, --first MODEL, --test "COMMAND", --commit and --confirm. If it belongs to the goal, put that in quotes: ${quoted}`,
    )
  }
}
