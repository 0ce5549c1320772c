import { resolve } from "node:path"
import { parseShellOptions } from "../../script/step-options.ts"
import { UserError } from "../../util/errors.ts"
import type { Execution } from "../execution.ts"
import type { Command } from "../host.ts"
import { quoteCommand } from "./quote.ts"
import { labelFor, type MakeStep } from "./step.ts"

/** `sh()`. */
export const shellStep: MakeStep<"sh"> = ({ kind, pieces, values, options }, context) => {
  const { setup, record, control, edits } = context
  const {
    label: given,
    cwd: folder = ".",
    timeoutMs,
    isolation,
    edits: wanted,
    commit,
    check: isCheck,
    ifAllowed,
  } = parseShellOptions(options)
  if (wanted && !isolation) throw new UserError("sh() makes edits only in a copy. Add isolation: 'copy'.")
  if (commit && !isolation) throw new UserError("sh() runs at a commit only in a copy. Add isolation: 'copy'.")
  if (isCheck && isolation) throw new UserError("sh() with check: true chooses its own copy. Leave isolation out.")
  const inCopyWith = isolation && (wanted ?? [])
  const command = quoteCommand(pieces, values)
  const label = labelFor(given, command)
  return {
    kind,
    label,
    prompt: command,
    identity: [command, folder, timeoutMs, ...[inCopyWith, isCheck, commit].filter(Boolean)],
    async perform(id, signal) {
      const cwd = resolve(setup.start.directory, folder)
      const files = [true as const, ...(wanted ?? []).map(({ file }) => resolve(cwd, file))]
      const needs: Command[] = [
        ...(inCopyWith || isCheck ? files.map((file) => ({ label, command: "", cwd, edits: file })) : []),
        ...(ifAllowed ? [{ label, command, cwd, neverAsks: true }] : []),
      ]
      if (!(await arePermitted(context, id, needs, signal))) return { outcome: { status: "done", value: null } }
      await (isCheck || isolation ? permitCheck : permit)(context, id, { label, command, cwd }, signal)
      const run = async () => {
        await edits.suspect(id, command)
        signal.throwIfAborted()
        record.emit({ type: "step.started", id })
        return setup.machine.shell(command, { cwd, timeoutMs, inCopyWith, isCheck, commit }, signal)
      }
      const value = await control.slots.through(signal, run, record.visitor(id))
      return { outcome: { status: "done", value }, changedFiles: await edits.hasChanged(id) }
    },
  }
}

async function arePermitted(context: Execution, id: string, needs: Command[], signal: AbortSignal) {
  try {
    for (const need of needs) await permit(context, id, need, signal)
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

/** A check runs many times, in the copy and in the user's tree. One yes holds for all of them. */
export async function permitCheck(execution: Execution, id: string, wanted: Command, signal: AbortSignal) {
  const key = JSON.stringify([wanted.command, wanted.cwd])
  if (!execution.permittedChecks.has(key)) await permit(execution, id, { ...wanted, isRepeated: true }, signal)
  execution.permittedChecks.add(key)
}
