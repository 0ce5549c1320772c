import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import type { Question } from "../engine/host.ts"
import type { Reply } from "../opencode/driver.ts"
import { hunksOf, namesOf } from "../opencode/permissions/edits.ts"
import type { ApprovalRequest, User } from "../opencode/permissions/user.ts"
import { unlessAborted } from "../util/abort.ts"
import { Gate } from "../util/gate.ts"
import { oneLine, plain } from "../util/text.ts"
import type { Progress } from "./progress.ts"

const TYPE_AHEAD_MS = 50
const REPLIES = new Map<string, Reply>([
  ...["y", "yes", "once"].map((word) => [word, "once"] as const),
  ...["a", "always"].map((word) => [word, "always"] as const),
  ...["", "n", "no", "reject"].map((word) => [word, "reject"] as const),
])

/** Whoever is at the terminal. A prompt that could not be both seen and answered is never made. */
export function terminalUser(progress: Progress, { auto = false }): User {
  const turn = new Gate(1)
  const isThere = () => process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded
  const put = <T>(text: string, prompt: string, understand: (line: string) => T | undefined, signal: AbortSignal) =>
    turn.through(signal, async () =>
      isThere() ? progress.aside(() => readAnswer(text, prompt, understand, signal)) : undefined,
    )

  return {
    isWatching: Boolean(process.stderr.isTTY),

    async approve(request, signal) {
      const what = `${oneLine(request.step, 80)} (${request.permission}: ${oneLine(subjectOf(request), 200)})`
      if (auto) {
        progress.say(`allowed by --auto: ${what}`)
        return "once"
      }
      if (!isThere()) progress.say(`refused: ${what}. There is no terminal to ask on; --auto would allow it.`)
      const understand = (line: string) => REPLIES.get(line.normalize("NFKC").toLowerCase())
      return (await put(requestText(request), "Allow? [y] once, [a] always, [N] no: ", understand, signal)) ?? "reject"
    },

    async ask(question, signal) {
      const choices = question.choices?.map((choice, index) => `\n  ${index + 1}. ${oneLine(choice, 500)}`) ?? []
      return put(question.text + choices.join(""), "Answer: ", (line) => answerTo(question, line), signal)
    },
  }
}

const subjectOf = ({ command, patterns }: ApprovalRequest) => command ?? patterns.join(", ")

/** A command or a diff is never cut: the user allows all of it. */
function requestText(request: ApprovalRequest): string {
  const { step, permission, always, edits, lasts } = request
  const diff = edits?.map((edit) => `${namesOf(edit, process.cwd())}\n${hunksOf(edit)}`).join("\n")
  const head = `Step "${oneLine(step, 80)}" needs permission for ${permission}${lasts ? `, ${lasts}` : ""}:`
  const lines = [head, ...(diff || subjectOf(request)).split("\n")]
  return lines.join("\n  ") + (always.length > 0 ? `\n"Always" allows from now on: ${always.join(", ")}` : "")
}

function answerTo({ choices }: Question, line: string): string | undefined {
  if (!choices?.length) return line || undefined
  const named = choices.find((choice) => choice === line) ?? choices.find((c) => c.toLowerCase() === line.toLowerCase())
  return named ?? choices[Number(line.normalize("NFKC")) - 1]
}

/** Asks until it understands. Gives nothing at the end of input. */
async function readAnswer<T>(
  text: string,
  prompt: string,
  understand: (line: string) => T | undefined,
  signal: AbortSignal,
): Promise<T | undefined> {
  // The terminal itself edits the line, so Ctrl-C stays a signal.
  const reader = createInterface({ input: process.stdin, terminal: false })
  const ended = new Promise<undefined>((resolve) => reader.once("close", () => resolve(undefined)))
  try {
    // Lines typed before the question was shown are no answer to it.
    await sleep(TYPE_AHEAD_MS, undefined, { signal })
    process.stderr.write(`\n${plain(text)}\n`)
    for (;;) {
      process.stderr.write(prompt)
      const typed = new Promise<string>((resolve) => reader.once("line", resolve))
      const line = await unlessAborted(Promise.race([typed, ended]), signal)
      if (line === undefined) return undefined
      const understood = understand(line.trim())
      if (understood !== undefined) return understood
    }
  } finally {
    reader.close()
    process.stderr.write("\n")
  }
}
