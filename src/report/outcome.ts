import { wishesIn } from "../engine/contract-events.ts"
import type { RunState, StepState } from "../engine/state.ts"
import { isRecord } from "../script/schema/dialect.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { contractCaveats, endedContracts, endOf } from "./contract.ts"
import { counted, elapsed, hasResult, joined, runWord, spending } from "./format.ts"
import { findingsOf, numberedLine } from "./result/findings.ts"
import { canResume, problemLines } from "./text.ts"

const MOST = { problems: 3, contracts: 5, wishes: 5, findings: 8, textLines: 4, chars: 400 }

/** What the user is shown when a run ends, whatever the chat's model then says: a few lines of plain text. */
export function outcomeText(state: RunState): string {
  const { name, directory } = state.start
  const result = hasResult(state) ? state.result : null
  const contracts = endedContracts(state)
  const [only] = contracts.length === 1 ? contracts : []
  // A run is also `partial` if its contract did not pass, which says less than the contract's own status.
  const isContractAlone = only && (state.status === "completed" || endOf(only)?.status !== "passed") && hasResult(state)
  const verdict = isContractAlone ? endOf(only)?.status : runWord(state)
  const summary = textsIn(result, "summary")
  const findings = findingsOf(result, directory)?.findings ?? []
  const problems = problemLines(state.problems).filter((line) => !summary.some((said) => line.includes(said)))
  const lines = [
    joined([`${name}: ${verdict}`, elapsed(state, state.updatedAt), spending(state.usage)]),
    ...textsIn(result, "understood").map((line) => `Understood as: ${line}`),
    ...atMost(wishesIn(only?.contract ?? []), MOST.wishes, "addition").map((wish) => `You added: ${wish}`),
    ...summary,
    ...(typeof result === "string" ? atMost(result.split("\n").filter(Boolean), MOST.textLines, "line") : []),
    ...atMost(problems, MOST.problems, "problem").map((line) => `Problem: ${line}`),
    ...(only ? workLines(only) : atMost(contracts.map(contractLine), MOST.contracts, "contract")),
    ...atMost(textsIn(result, "leftOut"), MOST.problems, "check").map((line) => `Left out: ${line}`),
    ...atMost(findings.map(numberedLine), MOST.findings, "finding"),
    `Next: ${joined([...textsIn(result, "next"), ...nextWords(state, contracts)])}`,
  ]
  return lines.map((line) => oneLine(line, MOST.chars)).join("\n")
}

function textsIn(result: unknown, field: string): string[] {
  return isRecord(result) ? [result[field]].flat().filter((each) => typeof each === "string") : []
}

function atMost(lines: string[], most: number, noun: string): string[] {
  const rest = lines.length - most
  return rest > 1 ? [...lines.slice(0, most), `… and ${counted(rest, `more ${noun}`)}`] : lines
}

function workLines(step: StepState): string[] {
  const { status, why, files = [], worktree } = endOf(step) ?? {}
  const stats = listed(files.map(({ path, added, removed }) => `${path} +${added} -${removed}`))
  const lines = [
    status === "passed" && why && `Evidence: ${why}`,
    files.length > 0 && `${worktree ? "In its copy, and not in your files" : "In your files"}: ${stats}`,
  ]
  return [...lines.filter((line) => typeof line === "string"), ...contractCaveats(step)]
}

function contractLine(step: StepState): string {
  const { status, evidence, files = [], worktree } = endOf(step) ?? {}
  const place = files.length > 0 && `${listed(files.map(({ path }) => path))}${worktree ? ", still in its copy" : ""}`
  return joined([`${oneLine(step.label, 80)}: ${status}`, status === "passed" && `evidence: ${evidence}`, place])
}

function nextWords(state: RunState, contracts: StepState[]): string[] {
  const ends = contracts.flatMap((step) => endOf(step) ?? []).filter(({ files }) => files.length > 0)
  const isInFiles = ends.some(({ worktree }) => !worktree)
  const hasPassed = ends.some(({ status, worktree }) => status === "passed" && !worktree)
  const isCommitted = contracts.every(({ contract }) => contract.at(-1)?.type === "committed")
  const words = [
    ends.length > 0 && "diff",
    hasPassed && !isCommitted && "commit",
    hasPassed && contracts.length === 1 && "also WISH",
    canResume(state) && (contracts.length > 0 ? "resume [ADVICE]" : "resume"),
    ends.some(({ worktree }) => worktree) && "apply",
    isInFiles && "undo",
    ends.length === 0 && "show",
  ]
  const command = state.start.name === "goal" ? "/goal" : "/workflow"
  return words.flatMap((word) => (word ? `${command} ${word}` : []))
}
