import type { Question } from "../../engine/host.ts"
import { Gate } from "../../util/gate.ts"
import type { PermissionRequest, Reply, Rule } from "../driver.ts"
import { evaluate } from "./rules.ts"

export interface ApprovalRequest extends Omit<PermissionRequest, "id"> {
  /** The label of the step that asks. */
  step: string
  /** The worker's session, if it is the host that asks. Otherwise the plugin does: for `sh()`, or to start a worker. */
  sessionId?: string
  /** The session is from an earlier execution, and so may belong to another chat. */
  isReopened?: boolean
  /** A yes holds for the same request until the run ends. This is how the user is told so. */
  lasts?: string
}

/** Whoever is watching the run. When the signal aborts, the request is taken off their screen. */
export interface User {
  /** Whether they can see a run that waits, and stop it. */
  isWatching?: boolean
  approve(request: ApprovalRequest, signal: AbortSignal): Promise<Reply>
  /** `undefined` if nobody is there. */
  ask(question: Question, signal: AbortSignal): Promise<string | undefined>
}

/** Puts requests to the user one at a time, and does not ask again for what they have allowed "always", or for this run. */
export class Approvals {
  readonly #user: User
  readonly #granted: Rule[]
  readonly #turn = new Gate(1)
  /** The lasting requests that the user has said yes to. */
  readonly #forRun: ApprovalRequest[] = []

  /** `granted` is added to, and may be shared with other runs. */
  constructor(user: User, granted: Rule[]) {
    this.#user = user
    this.#granted = granted
  }

  /** Whether an earlier yes holds for it. One to `cat t.sh | sh` is none to `sh`, so the whole command must be the same. */
  isSettled({ command, lasts }: ApprovalRequest): boolean {
    return lasts !== undefined && this.#forRun.some((each) => each.command === command && each.lasts === lasts)
  }

  /** The rules to put after a worker's, so that it is not asked about the very commands that are allowed for this run. */
  rulesAfter(rules: Rule[]): Rule[] {
    return this.#forRun.flatMap(({ permission, patterns, command = "" }): Rule[] => {
      // A rule matches one part of a command, and has wildcards.
      const isNameable = patterns.includes(command) && !/[*?\\]/.test(command)
      const isAsked = evaluate(rules, permission, command) === "ask"
      return isNameable && isAsked ? [{ permission, pattern: command, action: "allow" }] : []
    })
  }

  decide(request: ApprovalRequest, signal: AbortSignal): Promise<Reply> {
    const { permission, patterns, always } = request
    return this.#turn.through(signal, async () => {
      const isGranted = (pattern: string) => evaluate(this.#granted, permission, pattern) === "allow"
      if (this.isSettled(request) || (patterns.length > 0 && patterns.every(isGranted))) return "once"
      const reply = await this.#user.approve(request, signal)
      if (request.lasts && reply !== "reject") this.#forRun.push(request)
      if (reply === "always")
        this.#granted.push(...always.map((pattern) => ({ permission, pattern, action: "allow" as const })))
      return reply
    })
  }
}
