import { UserError } from "../errors.ts"
import type { Outcome } from "./events.ts"
import type { Question, StepOptions } from "./host.ts"
import { bareVerdict, READ_ONLY_TOOLS, SECOND_OPINION, VERDICT_SCHEMA } from "./judge.ts"
import type { Isolation, ShellOptions, ShellResult } from "./machine.ts"
import type { Sitting } from "./sitting.ts"
import type { Performed } from "./steps.ts"
import { LimitReached, type Task, Work } from "./work.ts"

/** A step with a worker: a fresh one for each retry, and each in the step's worktree if it has one. */
export async function performTask(sitting: Sitting, task: Task, signal: AbortSignal, directory?: string) {
  const { host, machine } = sitting.setup
  const { options } = task
  const assignment = host.assign(options, task.prompt)
  for (const note of assignment.notes) sitting.note(note)
  let changedFiles = false
  for (let retries = options.retries ?? 0; ; retries--) {
    const work = new Work(sitting, task, assignment, signal)
    let outcome: Outcome | undefined
    try {
      await work.hire()
      outcome = await sitting.slots.through(signal, async () => {
        if (sitting.mustWindDown()) throw new LimitReached()
        const haveFilesChanged = await machine.watchFiles()
        const isolation = options.isolation && (await machine.isolate(task.id, task.label, signal))
        const result = await (isolation ? inWorktree(sitting, task, work, isolation) : work.run(directory))
        changedFiles ||= (work.wrote === "yes" && !isolation) || (work.wrote !== "no" && (await haveFilesChanged()))
        return result
      })
      if (outcome.status === "done" || retries <= 0 || work.final) return { outcome, changedFiles }
      outcome = undefined
    } finally {
      await work.close(outcome)
    }
  }
}

/** Only finished work is merged; the rest is kept in its worktree, and named in the report. */
async function inWorktree(sitting: Sitting, task: Task, work: Work, isolation: Isolation): Promise<Outcome> {
  let outcome: Outcome | undefined
  try {
    outcome = await work.run(isolation.directory)
    return outcome
  } finally {
    const { note, problem } = await isolation.finish({ merge: outcome?.status === "done" && !!task.options.merge })
    if (note) sitting.note(note)
    if (problem) sitting.emit({ type: "problem", problem: { kind: "step", step: task.label, message: problem } })
  }
}

/** One call with no tools; if that is not enough, one more that can read the project. */
export async function performJudge(sitting: Sitting, task: Omit<Task, "options">, signal: AbortSignal) {
  const judge = (text: string, options: StepOptions) =>
    performTask(
      sitting,
      { ...task, text, shorthand: bareVerdict, options: { label: task.label, schema: VERDICT_SCHEMA, ...options } },
      signal,
    )
  let { outcome } = await judge(task.text, { tools: [] })
  if (outcome.status === "done" && (outcome.value as { verdict: string }).verdict === "unknown") {
    const reader = { agentType: "explore", tools: READ_ONLY_TOOLS }
    const second = await judge(`${task.text}\n${SECOND_OPINION}`, reader).catch((error) => {
      // Where the user allows no such agent, the first verdict stands.
      if (!(error instanceof UserError)) throw error
    })
    outcome = second?.outcome ?? outcome
  }
  return { outcome: outcome.status === "failed" ? { ...outcome, throws: false } : outcome } satisfies Performed
}

/** Runs a command for the step `id`, once the user's rules or the user allow it. */
export async function runPermitted(
  sitting: Sitting,
  { id, label }: { id: string; label: string },
  command: string,
  options: ShellOptions,
  signal: AbortSignal,
  { needsSlot = true } = {},
): Promise<ShellResult> {
  const { host, machine } = sitting.setup
  const waiting = () => sitting.emit({ type: "step.activity", id, activity: "waiting", detail: command })
  await host.permit({ label, command, cwd: options.cwd }, waiting, signal)
  const run = () => {
    sitting.emit({ type: "step.started", id })
    return machine.shell(command, options, signal)
  }
  return needsSlot ? sitting.slots.through(signal, run) : run()
}

export async function performAsk(
  sitting: Sitting,
  id: string,
  question: Question & { default?: unknown },
  signal: AbortSignal,
): Promise<Performed> {
  sitting.emit({ type: "step.started", id })
  sitting.emit({ type: "step.activity", id, activity: "waiting", detail: question.text })
  const value = (await sitting.setup.host.ask(question, signal)) ?? question.default
  if (value !== undefined) return { outcome: { status: "done", value } }
  sitting.stop(`Nobody answered "${question.text}". Resume where you can answer it, or give ask() a default.`)
  throw sitting.signal.reason
}
