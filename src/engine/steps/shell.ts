import { resolve } from "node:path"
import { parseShellOptions } from "../../script/step-options.ts"
import type { Execution } from "../execution.ts"
import type { Command } from "../host.ts"
import { quoteCommand } from "./quote.ts"
import { labelFor, type MakeStep } from "./step.ts"

/** `sh()`. */
export const shellStep: MakeStep<"sh"> = ({ kind, pieces, values, options }, context) => {
  const { setup, record, control, edits } = context
  const { label: given, cwd: folder = ".", timeoutMs } = parseShellOptions(options)
  const command = quoteCommand(pieces, values)
  const label = labelFor(given, command)
  return {
    kind,
    label,
    prompt: command,
    identity: [command, folder, timeoutMs],
    async perform(id, signal) {
      const cwd = resolve(setup.start.directory, folder)
      await permit(context, id, { label, command, cwd }, signal)
      const value = await control.slots.through(signal, async () => {
        await edits.suspect(id, command)
        signal.throwIfAborted()
        record.emit({ type: "step.started", id })
        return setup.machine.shell(command, { cwd, timeoutMs }, signal)
      })
      return { outcome: { status: "done", value }, changedFiles: await edits.hasChanged(id) }
    },
  }
}

/** Resolves once the user's rules, or the user, allow the step `id` its command. */
export function permit({ setup, record }: Execution, id: string, wanted: Command, signal: AbortSignal): Promise<void> {
  const waiting = () =>
    record.emit({ type: "step.activity", id, activity: "waiting", detail: wanted.command || wanted.cwd })
  return setup.host.permit(wanted, waiting, signal)
}
