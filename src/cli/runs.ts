import { open } from "node:fs/promises"
import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { RunState, StepState } from "../engine/state.ts"
import { counted } from "../report/format.ts"
import { stepDetails } from "../report/report.ts"
import { findSteps, stepsText } from "../report/step.ts"
import { runsText } from "../report/text.ts"
import { treeRows } from "../report/tree.ts"
import { ownerOf } from "../runs/owner.ts"
import { POLL_MS } from "../runs/requests.ts"
import { askStarting } from "../runs/starting.ts"
import { RunStore } from "../runs/store.ts"
import { withoutCommands } from "../util/actions-log.ts"
import { messageOf, UserError } from "../util/errors.ts"
import type { Flags, ReportFlags } from "./flags.ts"
import { exitCodeOf, print, printJson, say, tell } from "./output.ts"
import { columnsOf, paint } from "./paint.ts"
import { printReport } from "./report.ts"

const KEPT_BY_DEFAULT = 20

const store = () => new RunStore(process.cwd())

export function list({ json, limit }: Flags & { limit: number }): void {
  const states = store().list(limit)
  if (json) printJson(states.map(summary))
  else print(runsText(states))
}

function summary({ start: { runId, name, at }, status, updatedAt, steps, totalUsage }: RunState) {
  const times = { startedAt: new Date(at).toISOString(), updatedAt: new Date(updatedAt).toISOString() }
  return { runId, name, status, ...times, steps: steps.size, usage: totalUsage }
}

export async function show(
  runId: string | undefined,
  flags: ReportFlags & { html?: string; step?: string },
): Promise<void> {
  const { json, format, html, step } = flags
  const { state } = store().read(runId)
  if (step !== undefined) return showSteps(state, findSteps(state, step), flags)
  if (html !== undefined) await writePage(state, resolve(html))
  if (json || format) return printReport(state, flags)
  if (html !== undefined) return print(`Wrote ${resolve(html)}`)
  const { stdout } = process
  const tree = paint(treeRows(state, { columns: columnsOf(stdout), rows: Infinity }, Date.now()), stdout)
  stdout.write(`${withoutCommands(tree)}\n`)
  await printReport(state, flags)
}

function showSteps(state: RunState, steps: StepState[], { json }: Flags): void {
  if (json) printJson(steps.map(stepDetails))
  else print(stepsText(state, steps))
}

async function writePage(state: RunState, path: string): Promise<void> {
  const { runPage } = await import("../report/page/page.ts")
  await writePrivately(path, await runPage(state, store().folder(state.start.runId))).catch((error) => {
    throw new UserError(`The page cannot be written (${messageOf(error)}). Give --html a file in a folder that exists.`)
  })
}

/** The page holds prompts, answers and what commands printed. A file that is there already keeps its mode when opened. */
async function writePrivately(path: string, text: string): Promise<void> {
  const file = await open(path, "w", 0o600)
  try {
    if ((await file.stat()).isFile()) await file.chmod(0o600)
    await file.writeFile(text)
  } finally {
    await file.close()
  }
}

export async function stop(runId: string | undefined, flags: Flags): Promise<void> {
  const said = askStarting(store(), "stop", { name: runId })
  const stopped = await (said
    ? store()
        .stop(runId)
        .catch(() => undefined)
    : store().stop(runId))
  if (!stopped) return tell(said ?? "", flags)
  if (said) say(said)
  await printReport(store().read(stopped).state, flags)
}

export async function save(name: string, runId: string | undefined, { json }: Flags): Promise<void> {
  const { path, text } = await (await import("../runs/save.ts")).saveRun({ name, runId }, process.cwd())
  if (json) printJson({ path })
  else print(text)
}

export async function pause(runId: string | undefined, flags: Flags): Promise<void> {
  const said = askStarting(store(), "pause", { name: runId })
  const paused = (await import("../runs/pause.ts")).pause(store(), runId)
  tell(
    await (said
      ? paused.then(
          (more) => `${said}\n${more}`,
          () => said,
        )
      : paused),
    flags,
  )
}

/** The run belongs to another process, so this one can only wait for its report. */
export async function goOnWith(held: RunState, flags: ReportFlags): Promise<void> {
  const { runId } = held.start
  say(
    `${await (await import("../runs/pause.ts")).goOn(store(), held)} Waiting for its report; Ctrl-C leaves it running.`,
  )
  while (ownerOf(store().folder(runId))) await sleep(POLL_MS)
  const { state } = store().read(runId)
  process.exitCode = exitCodeOf(state)
  await printReport(state, flags)
}

export function prune({ json, keep, olderThan }: Flags & { keep?: number; olderThan?: number }): void {
  const pruned = store().prune({ keep: keep ?? (olderThan ? 0 : KEPT_BY_DEFAULT), olderThanDays: olderThan })
  if (json) printJson({ pruned })
  else print(`Deleted ${counted(pruned.length, "run")}.`)
}
