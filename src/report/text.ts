import type { Problem } from "../engine/events.ts"
import type { RunState } from "../engine/state.ts"
import { tokensOf } from "../engine/usage.ts"
import { isBundled } from "../script/find/files.ts"
import { jsonWithoutCommands, withoutCommands } from "../util/actions-log.ts"
import { append, listed } from "../util/lists.ts"
import { cutMiddle, oneLine, plain } from "../util/text.ts"
import { cacheLines } from "./cache.ts"
import { contractCaveats, endedContracts, endOf } from "./contract.ts"
import {
  cachedShare,
  counted,
  dollars,
  duration,
  elapsed,
  hasResult,
  holdTexts,
  isActive,
  joined,
  runWord,
  STATUS_LOOKS,
  shortNumber,
  spending,
  stepTime,
  tally,
  valueText,
} from "./format.ts"
import { findingsOf, numberedLine } from "./result/findings.ts"
import { readableResult } from "./result/markdown.ts"
import { undoWords } from "./undo.ts"

const LIST = { items: 20, bytes: 8000, lines: 200 }
const START = { characters: 6000, lines: 100 }
const LABELS_NAMED = 8

export interface Bounds {
  maxBytes?: number
  maxLines?: number
  /** Writes a text that does not fit to a file of that name, and gives the file's path. */
  save?(text: string, name: string): string
}

/** What the main agent and a terminal get. The result comes last, and is unaltered if it is text. */
export function reportText(state: RunState, bounds: Bounds = {}): string {
  const head = headText(state)
  if (!hasResult(state)) return head
  const { text, fileName } = readableResult(state)
  const whole = `${head}\n\nResult:\n${text}`
  if (fits(whole, bounds)) return whole
  return joined([head, findingsList(state), `The result ${inFile(text, fileName, bounds)}`], "\n\n")
}

/** What a pipe or a file gets. A program may parse what follows "Result:", so that is always the text or JSON. */
export function pipedReport(state: RunState): string {
  const head = withoutCommands(headText(state))
  if (!hasResult(state)) return head
  const text = valueText(state.result)
  return `${head}\n\nResult:\n${typeof state.result === "string" ? text : jsonWithoutCommands(text)}`
}

function headText(state: RunState): string {
  const parts = [
    problemsAndNotes(state),
    list("Fallbacks", fallbackLines(state), state),
    list("Contracts", contractLines(state), state),
    resumeAdvice(state),
  ]
  return joined([joined([headline(state), termsText(state)], "\n"), ...parts], "\n\n")
}

function findingsList(state: RunState): string {
  const lines = findingsOf(state.result, state.start.directory)?.findings.map(numberedLine)
  return list("Findings", lines ?? [], state)
}

/** The text or, if it does not fit, its start and the file that has all of it. */
export function withinBounds(text: string, name: string, bounds: Bounds): string {
  if (fits(text, bounds)) return text
  const start = text.slice(0, START.characters).split("\n", START.lines).join("\n")
  return `${start.toWellFormed()}\n…\n\nThe rest ${inFile(text, name, bounds)}`
}

function fits(text: string, { maxBytes = Infinity, maxLines = Infinity, save }: Bounds): boolean {
  return !save || (Buffer.byteLength(text) <= maxBytes && lineCount(text) <= maxLines)
}

function inFile(text: string, name: string, { save }: Bounds): string {
  const size = `${Buffer.byteLength(text)} bytes, ${counted(lineCount(text), "line")}`
  return `is too long to show here (${size}). All of it is in this file:\n${save?.(text, name)}`
}

/** What was run, and with what: a run that did something unexpected was often given something unexpected. */
export function termsText({ start: { sources, oneOff, runId, args, model, limits }, executions }: RunState): string {
  const kept = `a one-off, kept with the run. To keep it in the project: /workflow save NAME ${runId}`
  const path = sources[0]?.path ?? ""
  const { cost, tokens, minutes } = limits
  const most = joined([
    !!cost && dollars(cost),
    !!tokens && `${shortNumber(tokens)} tokens`,
    !!minutes && `${minutes} min`,
  ])
  const terms = {
    Script: oneOff === undefined ? !isBundled(path) && path : kept,
    Args: JSON.stringify(args),
    Model: model,
    Limit: most && joined([most, executions > 1 && "counted from this resume"]),
  }
  const lines = Object.entries(terms).map(([name, text]) => text && `${name}: ${oneLine(text, 500)}`)
  return joined(lines, "\n")
}

/** The answer to "what is the run doing?". */
export function statusText(state: RunState, now = Date.now()): string {
  const active = [...state.steps.values()].filter(isActive).map((step) => {
    const doing = joined([
      STATUS_LOOKS[step.status].word,
      stepTime(step, now),
      step.detail && oneLine(step.detail, 120),
    ])
    return `${oneLine(step.label, 80)} (${doing})`
  })
  const isRunning = state.status === "running"
  const phase = isRunning && state.phase !== undefined && `Phase: ${oneLine(state.phase, 80)}`
  const parts = [
    headline(state, now),
    list("Held", holdTexts(state, now), state),
    phase,
    list("Now", active, state),
    problemsAndNotes(state),
    resumeAdvice(state),
  ]
  return joined(parts, "\n")
}

/** One line for each run. */
export function runsText(states: RunState[], now = Date.now()): string {
  if (states.length === 0) return "This project has no runs yet."
  const lines = states.map((state) => {
    const { runId, name, at } = state.start
    const resumed = state.executions > 1 && `in all, resumed ${counted(state.executions - 1, "time")}`
    const facts = [
      tally(state.steps.values()),
      joined([spending(state.totalUsage), resumed], " "),
      `started ${duration(now - at)} ago`,
    ]
    return `${runId}  ${runWord(state).padEnd(9)}  ${oneLine(name, 60)}  (${joined(facts)})`
  })
  return lines.join("\n")
}

function headline(state: RunState, now = Date.now()): string {
  return `Workflow ${oneLine(state.start.name, 80)}: ${runWord(state)} (${factsText(state, now)})`
}

export function factsText(state: RunState, now = Date.now()): string {
  const steps = joined([counted(state.steps.size, "step"), tally(state.steps.values())], ": ")
  const cached = state.usage.cacheRead > 0 && `${cachedShare(state.usage)} of input from the provider's cache`
  const inAll =
    tokensOf(state.totalUsage) > tokensOf(state.usage) && `in all since its first start: ${spending(state.totalUsage)}`
  return joined([`run ${state.start.runId}`, steps, elapsed(state, now), spending(state.usage), cached, inAll])
}

export function problemsAndNotes(state: RunState): string {
  const notes = [...cacheLines(state), ...state.notes].map((note) => cutMiddle(note, 2000))
  return joined([list("Problems", problemLines(state.problems), state), list("Notes", notes, state)], "\n\n")
}

export function fallbackLines({ steps }: RunState): string[] {
  const labels = new Map<string, string[]>()
  for (const { model, inPlaceOf, label, status } of steps.values()) {
    if (inPlaceOf && status === "done") append(labels, `${model} answered in place of ${inPlaceOf}`, oneLine(label, 80))
  }
  return [...labels].map(
    ([what, names]) => `${what} in ${counted(names.length, "step")}: ${listed(names, LABELS_NAMED)}`,
  )
}

/** How each contract ended, unless the script has passed that on in its result. */
export function contractLines(state: RunState): string[] {
  const result = hasResult(state) ? valueText(state.result) : ""
  return endedContracts(state).flatMap((step) => {
    const end = endOf(step)
    if (!end || result.includes(JSON.stringify(end.undo ?? end.message))) return []
    const said = step.contract.findLast((event) => event.type === "round.finished")?.summary
    const total = (key: "added" | "removed") => end.files.reduce((sum, file) => sum + file[key], 0)
    const lines = [
      `${oneLine(step.label, 80)}: ${end.status}`,
      end.evidence && `Evidence: ${end.evidence}. ${oneLine(end.why ?? "", 300)}`,
      said && `The worker said: ${oneLine(said, 300)}`,
      end.files.length > 0 && `Changed: ${counted(end.files.length, "file")}, +${total("added")} -${total("removed")}`,
      ...contractCaveats(step),
      end.undo && `To undo: ${undoWords(state).get(end.undo)}`,
    ]
    return joined(lines, "\n")
  })
}

/** What ended the run comes first, and steps that were lost to one cause share a line. */
export function problemLines(problems: Problem[]): string[] {
  const endedRun = ({ kind }: Problem) => Number(kind === "script" || kind === "stop")
  const labelsByCause = new Map<string, string[]>()
  for (const { message, step } of problems.toSorted((a, b) => endedRun(b) - endedRun(a))) {
    const labels = labelsByCause.get(message) ?? []
    if (step !== undefined) labels.push(step)
    labelsByCause.set(message, labels)
  }
  return [...labelsByCause].map(([message, labels]) => {
    const named = labels.slice(0, LABELS_NAMED).map((label) => oneLine(label, 80))
    const rest = labels.length - named.length
    const steps = joined([named.join(", "), rest > 0 && `and ${rest} more`], " ")
    return joined([steps, cutMiddle(message, 2000)], ": ")
  })
}

function list(title: string, items: string[], state: RunState): string {
  if (items.length === 0) return ""
  let text = `${title}:`
  for (const [index, item] of items.entries()) {
    if (index === LIST.items || Buffer.byteLength(text) > LIST.bytes || lineCount(text) > LIST.lines) {
      return `${text}\n- and ${items.length - index} more: opencode-workflow show ${state.start.runId} --json`
    }
    text += `\n- ${plain(item).replaceAll("\n", "\n  ")}`
  }
  return text
}

export function canResume({ status, problems }: RunState): boolean {
  // With no lost step, a resume has nothing to run again.
  if (status === "partial") return problems.some(({ kind }) => kind !== "reported")
  return status === "failed" || status === "stopped"
}

export function resumeAdvice(state: RunState): string {
  if (!canResume(state)) return ""
  const { status, start } = state
  const { runId, oneOff } = start
  const mending =
    status === "failed" && oneOff !== undefined
      ? "\nThe script has no file to edit. To mend it in chat, give the workflow subagent `Resume` and the whole script."
      : ""
  return `To resume, reusing the finished steps: \`/workflow resume ${runId}\` in chat, or \`opencode-workflow resume ${runId}\`.${mending}`
}

const lineCount = (text: string) => text.split("\n").length
