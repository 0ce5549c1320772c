import type { RunState, StepState } from "../engine/state.ts"
import { parseOptions } from "../options.ts"
import { counted, hasResult, joined, valueText } from "../report/format.ts"
import { toReport } from "../report/report.ts"
import { findings } from "../report/text.ts"
import { dryResume, dryRun } from "../runs/simulate.ts"
import { oneLine, plain } from "../util/text.ts"
import { limitsOf, type RunFlags } from "./flags.ts"
import { exitCodeOf, print, printJson } from "./output.ts"
import { scriptLoader } from "./script-argument.ts"

const FILES_LISTED = 50

const placeFor = (flags: RunFlags) => ({ directory: process.cwd(), options: parseOptions({}), limits: limitsOf(flags) })

export async function run(name: string, flags: RunFlags): Promise<void> {
  const place = placeFor(flags)
  const script = await (await scriptLoader(name, place.directory))()
  show(await dryRun(script, flags.args?.value, place), undefined, flags)
}

export async function resume(runId: string | undefined, flags: RunFlags): Promise<void> {
  const request = { runId, from: flags.from, hint: flags.hint, args: flags.args?.value }
  const { state, changedFiles } = await dryResume(request, placeFor(flags))
  show(state, changedFiles, flags)
}

function show(state: RunState, changedFiles: string[] | undefined, { json }: RunFlags): void {
  process.exitCode = exitCodeOf(state)
  const steps = [...state.steps.values()]
  if (!json) print(dryRunText(state, steps, changedFiles))
  else {
    const report = toReport(state)
    const withPrompts = report.steps.map((step, index) => ({ ...step, prompt: steps[index]?.prompt }))
    printJson({ ...report, dryRun: true, steps: withPrompts, changedFiles })
  }
}

function dryRunText(state: RunState, steps: StepState[], changedFiles: string[] | undefined): string {
  const toRun = steps.filter((step) => !step.reused)
  const reused = changedFiles && `${steps.length - toRun.length} would be reused`
  const counts = joined([`${counted(toRun.length, "step")} would run`, reused], ", ")
  const parts = [
    `Dry run of ${oneLine(state.start.name, 80)}: ${counts}. Answers are made up, so a real run may take other branches.`,
    ...toRun.map(stepText),
    changedFiles && changedText(changedFiles),
    findings(state),
    `With those answers the run ends as ${state.status}${hasResult(state) ? `, with:\n${valueText(state.result)}` : "."}`,
  ]
  return joined(parts, "\n\n")
}

function stepText({ label, kind, phase, prompt = "" }: StepState, index: number): string {
  const facts = joined([kind, phase !== undefined && `phase ${oneLine(phase, 80)}`], ", ")
  return `${index + 1}. ${oneLine(label, 200)} (${facts})\n${plain(prompt).replace(/^/gm, "    ")}`
}

function changedText(files: string[]): string {
  if (files.length === 0) return "No file has changed since the run."
  const more = files.length > FILES_LISTED ? [`and ${files.length - FILES_LISTED} more`] : []
  return ["Files changed since the run:", ...files.slice(0, FILES_LISTED).map(plain), ...more].join("\n  ")
}
