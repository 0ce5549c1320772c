import type { StepState } from "../engine/state.ts"
import { parseOptions } from "../options.ts"
import { counted, hasResult, joined, valueText } from "../report/format.ts"
import { inputsText } from "../report/inputs.ts"
import { toReport } from "../report/report.ts"
import { problemsAndNotes } from "../report/text.ts"
import { costText } from "../runs/cost-text.ts"
import { dryResume, dryRun, type Preview, siteOf } from "../runs/preview.ts"
import { append, listed } from "../util/lists.ts"
import { oneLine, plain } from "../util/text.ts"
import { limitsOf, type RunFlags } from "./flags.ts"
import { listIn } from "./listing.ts"
import { exitCodeOf, print, printJson } from "./output.ts"
import { scriptLoader } from "./script-argument.ts"

const FILES_LISTED = 50
/** Of the steps that one line of the script makes. */
const PROMPTS_SHOWN = 5

const placeFor = (flags: RunFlags) => ({ directory: process.cwd(), options: parseOptions({}), limits: limitsOf(flags) })

export async function run(name: string, flags: RunFlags): Promise<void> {
  const place = placeFor(flags)
  const script = await (await scriptLoader(name, place.directory))()
  show(await dryRun(script, flags.args?.value, place, listIn(place.directory)), flags)
}

export async function resume(runId: string | undefined, flags: RunFlags): Promise<void> {
  const request = { runId, from: flags.from, hint: flags.hint, args: flags.args?.value }
  const place = placeFor(flags)
  show(await dryResume(request, place, listIn(place.directory)), flags)
}

function show(preview: Preview, { json }: RunFlags): void {
  const { script, state, changedFiles, endlessAt } = preview
  process.exitCode = endlessAt === undefined ? exitCodeOf(state) : 0
  const steps = [...state.steps.values()]
  const cost = costText(
    script,
    state.start.directory,
    steps.filter((step) => !step.reused),
  )
  if (!json) print(dryRunText(preview, steps, cost))
  else {
    const report = toReport(state)
    const withPrompts = report.steps.map((step, index) => {
      const { prompt, files, cwd } = steps[index] ?? {}
      return { ...step, prompt, files, cwd }
    })
    printJson({ ...report, dryRun: true, steps: withPrompts, changedFiles, cost })
  }
}

function dryRunText(
  { state, listed: commands, changedFiles, endlessAt }: Preview,
  steps: StepState[],
  cost: string,
): string {
  const toRun = steps.filter((step) => !step.reused)
  const reused = changedFiles && `${steps.length - toRun.length} would be reused`
  const least = endlessAt === undefined ? "" : "at least "
  const counts = joined([`${least}${counted(toRun.length, "step")} would run`, reused], ", ")
  const result = hasResult(state) ? `, with:\n${valueText(state.result)}` : "."
  const parts = [
    `Dry run of ${oneLine(state.start.name, 80)}: ${counts}. Answers are made up, so a real run may take other branches.`,
    cost,
    commands.length > 0 && `Really run, as they only list files: ${listed(commands.map((each) => oneLine(each, 80)))}`,
    ...stepTexts(toRun),
    changedFiles && changedText(changedFiles),
    problemsAndNotes(state),
    endlessAt === undefined && `With those answers the run ends as ${state.status}${result}`,
  ]
  return joined(parts, "\n\n")
}

/** Of a wide fan-out or a long loop, the first few steps show what the rest are like. */
function stepTexts(steps: StepState[]): string[] {
  const bySite = new Map<string, StepState[]>()
  for (const step of steps) append(bySite, siteOf(step), step)
  return steps.flatMap((step, index) => {
    const alike = bySite.get(siteOf(step)) ?? []
    if (alike.slice(0, PROMPTS_SHOWN).includes(step)) return stepText(step, index)
    if (alike[PROMPTS_SHOWN] !== step) return []
    const labels = alike.slice(PROMPTS_SHOWN).map(({ label }) => oneLine(label, 80))
    return `… and ${labels.length} more from that line (--json has their prompts): ${listed([...new Set(labels)], 20)}`
  })
}

function stepText(step: StepState, index: number): string {
  const { label, kind, phase, prompt = "" } = step
  const facts = joined([kind, phase !== undefined && `phase ${oneLine(phase, 80)}`, inputsText(step)], ", ")
  return `${index + 1}. ${oneLine(label, 200)} (${facts})\n${plain(prompt).replace(/^/gm, "    ")}`
}

function changedText(files: string[]): string {
  if (files.length === 0) return "No file has changed since the run."
  const more = files.length > FILES_LISTED ? [`and ${files.length - FILES_LISTED} more`] : []
  return ["Files changed since the run:", ...files.slice(0, FILES_LISTED).map(plain), ...more].join("\n  ")
}
