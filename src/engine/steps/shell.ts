import { resolve } from "node:path"
import { parseShellOptions } from "../../script/step-options.ts"
import type { Edit } from "../../types.ts"
import { UserError } from "../../util/errors.ts"
import type { Execution } from "../execution.ts"
import type { Command } from "../host.ts"
import { quoteCommand } from "./quote.ts"
import { labelFor, type MakeStep } from "./step.ts"

/** `sh()`. */
export const shellStep: MakeStep<"sh"> = ({ kind, pieces, values, options }, context) => {
  const { setup, record, control, edits } = context
  const { label: given, cwd: folder = ".", timeoutMs, isolation, edits: wanted } = parseShellOptions(options)
  if (wanted && !isolation) throw new UserError("sh() makes edits only in a copy. Add isolation: 'copy'.")
  const inCopyWith = isolation && (wanted ?? [])
  const command = quoteCommand(pieces, values)
  const label = labelFor(given, command)
  return {
    kind,
    label,
    prompt: command,
    identity: [command, folder, timeoutMs, ...(inCopyWith ? [inCopyWith] : [])],
    async perform(id, signal) {
      const cwd = resolve(setup.start.directory, folder)
      if (inCopyWith && !(await mayEdit(context, id, { label, cwd }, inCopyWith, signal))) {
        return { outcome: { status: "done", value: null } }
      }
      await permit(context, id, { label, command, cwd }, signal)
      const value = await control.slots.through(signal, async () => {
        await edits.suspect(id, command)
        signal.throwIfAborted()
        record.emit({ type: "step.started", id })
        return setup.machine.shell(command, { cwd, timeoutMs, inCopyWith }, signal)
      })
      return { outcome: { status: "done", value }, changedFiles: await edits.hasChanged(id) }
    },
  }
}

/** Whether the rules let the caller edit at all, and each of these files. */
async function mayEdit(
  context: Execution,
  id: string,
  step: Omit<Command, "command">,
  edits: Edit[],
  signal: AbortSignal,
) {
  try {
    for (const file of [true as const, ...edits.map(({ file }) => resolve(step.cwd, file))])
      await permit(context, id, { ...step, command: "", edits: file }, signal)
    return true
  } catch (error) {
    if (error instanceof UserError) return false
    throw error
  }
}

/** Resolves once the user's rules, or the user, allow the step `id` its command. */
export function permit({ setup, record }: Execution, id: string, wanted: Command, signal: AbortSignal): Promise<void> {
  const waiting = () =>
    record.emit({ type: "step.activity", id, activity: "waiting", detail: wanted.command || wanted.cwd })
  return setup.host.permit(wanted, waiting, signal)
}
