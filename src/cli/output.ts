import { fstatSync } from "node:fs"
import type { RunState } from "../engine/state.ts"
import { jsonWithoutCommands, withoutCommands } from "../util/actions-log.ts"
import { hasCode, messageOf, UserError } from "../util/errors.ts"
import { plain } from "../util/text.ts"

export const EXIT = { completed: 0, failed: 1, usage: 2, partial: 3, stopped: 4 } as const

export const exitCodeOf = ({ status }: RunState) => EXIT[status === "running" ? "stopped" : status]

/**
 * A file gets the text unaltered. So does a pipe, unless it may lead to the runner of GitHub Actions.
 * A terminal gets its control characters spelt out.
 */
export function print(text: string): void {
  const { stdout } = process
  const safe = mayReachRunner() ? withoutCommands(text) : text
  stdout.write(`${stdout.isTTY ? plain(safe) : safe}\n`)
}

const mayReachRunner = () => process.env.GITHUB_ACTIONS === "true" && !fstatSync(process.stdout.fd).isFile()

/** For lines that need not be UTF-8. */
export function printBytes(lines: Buffer): void {
  if (!process.stdout.isTTY && !mayReachRunner()) process.stdout.write(lines)
  else if (lines.length > 0) print(lines.toString().replace(/\n$/, ""))
}

export const tell = (message: string, { json }: { json?: boolean }) => (json ? printJson({ message }) : print(message))

export function printJson(value: unknown): void {
  print(jsonWithoutCommands(JSON.stringify(value, null, 2)))
}

/** For the user, not for the pipe. */
export function say(text: string): void {
  process.stderr.write(`${withoutCommands(plain(text))}\n`)
}

export function printError(error: unknown, asJson: boolean): void {
  const isUsers = error instanceof UserError
  say(!isUsers && error instanceof Error && process.env.DEBUG ? String(error.stack) : messageOf(error))
  const diagnostics = isUsers && "diagnostics" in error ? error.diagnostics : undefined
  if (asJson) printJson({ error: messageOf(error), diagnostics })
  process.exitCode = isUsers ? EXIT.usage : EXIT.failed
}

/** A reader that has gone, such as `head`, is no fault, and a run must outlive its progress. Lost output is one. */
export function guardStreams(): void {
  process.stderr.on("error", () => {})
  process.stdout.on("error", (error) => {
    if (hasCode(error, "EPIPE")) return
    say(`The output could not be written: ${error.message}`)
    process.exitCode = EXIT.failed
  })
}

/** `process.exit` alone would cut off what a pipe has not yet taken. */
export async function exit(): Promise<never> {
  const drained = (stream: NodeJS.WriteStream) =>
    new Promise((resolve) => stream.write("", () => setImmediate(resolve)))
  await Promise.all([drained(process.stdout), drained(process.stderr)])
  process.exit()
}
