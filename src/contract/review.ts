// A reviewer runs the work and the old code, in copies that are thrown away. Its "no" binds by a command that code sees fail.

import { existsSync } from "node:fs"
import { isAbsolute, join } from "node:path"
import type { ContractEventOf, FileStat } from "../engine/contract-events.ts"
import { READ_ONLY_TOOLS } from "../engine/host.ts"
import { VERDICT_SCHEMA } from "../engine/steps/judge.ts"
import type { Repository } from "../git/repository.ts"
import { applyChanges } from "../git/snapshots/apply.ts"
import { reversed } from "../git/snapshots/store.ts"
import { whyChecksMiss } from "../git/worktree/environment.ts"
import { linkOldCode, OLD_CODE } from "../git/worktree/throwaway.ts"
import { toolsOf } from "../script/contracts/spec.ts"
import { messageOf, UserError } from "../util/errors.ts"
import { cutMiddle, oneLine } from "../util/text.ts"
import { cleanCopy, runCheck, runOnCleanCopy } from "./checks.ts"
import { syntaxErrorIn, wordsIn } from "./commands.ts"
import type { OpenContract } from "./open.ts"
import { lastLines, whyItCannotRun } from "./output.ts"
import { reviewPrompt } from "./prompts.ts"
import { ask, MAX_WORK_DIFF_CHARS, tokensLeft } from "./steps.ts"
import { describeChanges, workOf } from "./work.ts"
import { directoryOf } from "./workspace.ts"

type Reviewed = ContractEventOf<"reviewed">
type Described = { files: FileStat[]; diff: string }
type Answer = Pick<Reviewed, "verdict" | "reason"> & { fault?: unknown; command?: unknown }

const MAX_COMMAND_CHARS = 8000

/** The two fields have no type, so that no verdict is refused for an empty one. */
const RUNNING_SCHEMA = { ...VERDICT_SCHEMA, properties: { ...VERDICT_SCHEMA.properties, fault: {}, command: {} } }
const REVIEWER =
  "You review a change to a project, with the tools on offer. Make independent calls together, in one response."
const RUNNING = {
  tools: ["read", "grep", "bash"],
  schema: RUNNING_SCHEMA,
  onlyReadsGit: true,
  staysInFolder: true,
  basePrompt: REVIEWER,
}
const READING = { tools: READ_ONLY_TOOLS, schema: VERDICT_SCHEMA }

/** What OpenCode loads, and may run, when it opens a folder. */
const HOST_SETTINGS = /(^|\/)(opencode\.jsonc?$|\.opencode\/(plugin|tool|agent|mode)s?\/)/

/** Asks a reviewer, and records its answer. */
export async function review(contract: OpenContract): Promise<Reviewed> {
  const work = await describeChanges(contract, await workOf(contract), MAX_WORK_DIFF_CHARS)
  const whyNot = whyOnlyRead(contract, work)
  return whyNot ? byReading(contract, work, whyNot) : byRunning(contract, work)
}

function whyOnlyRead({ spec, context, workspace }: OpenContract, { files }: Described): string | undefined {
  if (spec.review === "read") return "the contract says review: read"
  if (!toolsOf(spec).includes("bash")) return "allowed_tools has no shell"
  if (!context.hasShell()) return "your rules allow it no shell"
  if (!workspace.worktree) return "the contract works in place"
  if (files.some(({ withheld }) => withheld)) return "a shell would show it what your read rules withhold"
  if (files.some(({ path }) => HOST_SETTINGS.test(path))) return "the work changes OpenCode's own settings"
  return undefined
}

async function byReading(contract: OpenContract, work: Described, onlyRead: string, before = { tokens: 0, cost: 0 }) {
  const options = { ...READING, model: modelOf(contract), maxTokens: tokensLeft(contract) - before.tokens }
  const { outcome, spent } = await ask(contract, "review", reviewPrompt(contract, work, false), options)
  const answer = outcome.status === "done" ? (outcome.value as Answer) : noVerdict(outcome.error)
  return record(contract, answer, { onlyRead, tokens: before.tokens + spent.tokens, cost: before.cost + spent.cost })
}

async function byRunning(contract: OpenContract, work: Described): Promise<Reviewed> {
  let copy: Repository
  try {
    copy = await cleanCopy(contract)
    linkOldCode(copy.root, (await oldCopy(contract)).root, copy.prefix)
  } catch (error) {
    contract.context.signal.throwIfAborted()
    return byReading(contract, work, `no copy could be made for it: ${oneLine(messageOf(error), 200)}`)
  }
  const options = { ...RUNNING, model: modelOf(contract), directory: directoryOf(copy) }
  const { outcome, spent } = await ask(contract, "review", reviewPrompt(contract, work, true), options)
  // As when the user refuses one of its commands, or nobody is there to ask.
  if (outcome.status === "failed" && !outcome.throws && spent.tokens < tokensLeft(contract))
    return byReading(contract, work, `with a shell it gave no verdict: ${oneLine(outcome.error, 200)}`, spent)
  const answer = outcome.status === "done" ? (outcome.value as Answer) : noVerdict(outcome.error)
  return record(contract, answer, { ...spent, ...(answer.verdict === "no" && (await prove(contract, answer, copy))) })
}

const modelOf = ({ spec: { models } }: OpenContract) => models.strong ?? models.cheap
const noVerdict = (reason: string): Answer => ({ verdict: "unknown", reason })

async function record(
  { history }: OpenContract,
  { verdict, reason }: Answer,
  more: Omit<Reviewed, "type" | "round" | "verdict" | "reason">,
): Promise<Reviewed> {
  const event = { type: "reviewed", round: history.round, verdict, reason: cutMiddle(reason, 3000), ...more } as const
  await history.record(event)
  return event
}

async function oldCopy(contract: OpenContract): Promise<Repository> {
  const copy = await cleanCopy(contract, "old")
  await applyChanges(contract.workspace.store, copy.root, (await workOf(contract)).map(reversed))
  return copy
}

/** Finds out whether a "no" binds. `used` is the copy as the reviewer left it. */
async function prove(contract: OpenContract, answer: Answer, used: Repository): Promise<Partial<Reviewed>> {
  const command = typeof answer.command === "string" ? answer.command.replaceAll("\r\n", "\n").trim() : ""
  if (!command) return answer.fault === "unrunnable" ? {} : { unproved: "It gave no command." }
  const unproved = (why: string) => ({ command: cutMiddle(command, MAX_COMMAND_CHARS), unproved: why })
  const flaw = await flawIn(command, used)
  if (flaw) return unproved(flaw)
  const isThere = (path: string) => existsSync(join(directoryOf(used), path))
  const named = wordsIn(command).filter((word) => !isAbsolute(word) && isThere(word))
  try {
    const failure = await runOnCleanCopy(contract, command)
    if (failure.result === "passed") return unproved(`Its command exits with 0, and ends: ${lastLines(failure.output)}`)
    if ((await runOnCleanCopy(contract, command)).result === "passed")
      return unproved("Its command fails only at times.")
    const missing = named.find((path) => !isThere(path))
    if (missing) return unproved(`Its command needs ${missing}, which is not in a clean copy.`)
    const onOld = await runCheck(contract, command, await oldCopy(contract))
    if (onOld.result === "passed") return { command, failure, passedBefore: true }
    if (whyItCannotRun(failure, contract.spec.timeout_seconds))
      return unproved(`Its command cannot run, with exit code ${failure.exitCode}: ${lastLines(failure.output)}`)
    if (answer.fault === "broken")
      return unproved(`Its command fails on the old code too, and ends there: ${lastLines(onOld.output)}`)
    return { command, failure, passedBefore: false }
  } catch (error) {
    if (error instanceof UserError) return unproved(error.message)
    throw error
  }
}

/** Why a command would fail, or pass, whatever becomes of the work. */
async function flawIn(command: string, copy: Repository): Promise<string | undefined> {
  if (command.length > MAX_COMMAND_CHARS) return `Its command has more than ${MAX_COMMAND_CHARS} characters.`
  const error = syntaxErrorIn(command)
  if (error) return `Its command does not parse: ${error}`
  if (wordsIn(command).includes(OLD_CODE)) return `Its command uses ${OLD_CODE}, which only a reviewer has.`
  if (command.includes(copy.root)) return "Its command names the reviewer's own folder. Paths must be relative."
  return whyChecksMiss(directoryOf(copy), [command])
}
