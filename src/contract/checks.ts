import { rmSync } from "node:fs"
import type { Check, ContractEventOf } from "../engine/contract-events.ts"
import { writeJson } from "../git/files.ts"
import type { Repository } from "../git/repository.ts"
import { applyChanges } from "../git/snapshots/apply.ts"
import type { Change } from "../git/snapshots/store.ts"
import { reversed } from "../git/snapshots/store.ts"
import { addChanges } from "../git/snapshots/work.ts"
import { environmentIn } from "../git/worktree/environment.ts"
import { inCheckTurn } from "../git/worktree/mutex.ts"
import { throwawayOf } from "../git/worktree/throwaway.ts"
import { scriptOf } from "./commands.ts"
import type { OpenContract } from "./open.ts"
import { checkOf, TIMED_OUT } from "./output.ts"
import { changesSince, workOf } from "./work.ts"
import { directoryOf, trialFile } from "./workspace.ts"

type Checked = ContractEventOf<"checked">
type Stage = Checked["stage"]

export const failing = (checks: Check[]) => checks.filter(({ result }) => result === "failed").map((c) => c.command)
export const isRed = (checks: Check[]) => failing(checks).length > 0
export const isGreen = (checks: Check[]) => checks.length > 0 && checks.every(({ result }) => result === "passed")

export async function runCheck(contract: OpenContract, command: string, where: Repository): Promise<Check> {
  const { context, spec, workspace } = contract
  const cwd = directoryOf(where)
  const options = { cwd, timeoutMs: spec.timeout_seconds * 1000, env: environmentIn(cwd) }
  const result = await inCheckTurn(
    workspace.home,
    context.signal,
    () => context.shell({ command, cwd: directoryOf(workspace.home) }, options, scriptOf(command)),
    (file) => context.note(`Waiting for another contract's checks to end. If none is running, delete ${file}.`),
  )
  return checkOf(command, result, where.root)
}

/** A failure counts when it repeats. One that does not is `flaky`. */
export async function runUntilSure(contract: OpenContract, command: string, where: Repository): Promise<Check> {
  const first = await runCheck(contract, command, where)
  if (first.result === "passed" || first.exitCode === TIMED_OUT) return first
  const second = await runCheck(contract, command, where)
  return second.result === "failed" ? first : { ...first, result: "flaky" }
}

/** Runs every command. One that failed the last time too has repeated already. */
export async function runChecks(contract: OpenContract, where: Repository): Promise<Check[]> {
  const failedBefore = failing(contract.history.checks)
  const checks: Check[] = []
  for (const command of contract.spec.test_command)
    checks.push(await (failedBefore.includes(command) ? runCheck : runUntilSure)(contract, command, where))
  return checks
}

/** A copy of the workers' copy as it is now. What is written there reaches nothing, and is gone at the next call. */
export async function cleanCopy({ workspace: { tree }, context }: OpenContract, side: "new" | "old" = "new") {
  return { ...tree, root: await throwawayOf(tree.root, side, context.signal) }
}

/** A reviewer's command never runs in the work itself, nor in the user's tree. */
export async function runOnCleanCopy(contract: OpenContract, command: string): Promise<Check> {
  return { ...(await runCheck(contract, command, await cleanCopy(contract))), isReviewers: true }
}

async function runObjections(contract: OpenContract): Promise<Check[]> {
  const checks: Check[] = []
  for (const { command } of contract.history.objections) {
    const first = await runOnCleanCopy(contract, command)
    const counts = first.result === "passed" || failing(contract.history.checks).includes(command)
    checks.push(counts ? first : await runOnCleanCopy(contract, command))
  }
  return checks
}

export async function recordChecks(
  { history }: OpenContract,
  stage: Stage,
  checks: Check[],
  more: Partial<Checked> = {},
) {
  await history.record({ type: "checked", stage, round: history.round, checks, putBack: [], flags: [], ...more })
  return checks
}

/** Makes the files of the copy what they were at the snapshot `files`. Gives what had changed. */
export async function restoreCopy(contract: OpenContract, files: string): Promise<Change[]> {
  const { store, tree } = contract.workspace
  const changes = await changesSince(contract, files)
  await applyChanges(store, tree.root, changes.map(reversed))
  return changes
}

/** Runs something in the copy with these changes made, and takes them and whatever it wrote out again. */
export async function trial<T>(contract: OpenContract, changes: Change[], run: () => Promise<T>) {
  const { snapshots, store, tree, folder } = contract.workspace
  const files = await snapshots.take()
  writeJson(trialFile(folder), store.save(changes))
  let result: T
  let written: Change[]
  try {
    await applyChanges(store, tree.root, changes)
    result = await run()
  } finally {
    written = await restoreCopy(contract, files)
    rmSync(trialFile(folder))
  }
  return { result, written }
}

/** Checks the workers' tree and records the result. Gives the snapshot that the result holds for. */
export async function checkTree(contract: OpenContract, stage: Stage): Promise<string> {
  const { snapshots, store, tree, worktree } = contract.workspace
  const work = await workOf(contract)
  const run = () => runChecks(contract, tree)
  if (!worktree) {
    await recordChecks(contract, stage, await run(), { work: store.save(work) })
    return snapshots.take()
  }
  const { result, written } = await trial(contract, [], run)
  const worked = new Set(work.map(({ path }) => path))
  // A formatter among the checks has a say in the work, and then all of them have to see what it made.
  const rewritten = written.filter(({ path, after }) => after && worked.has(path))
  await applyChanges(store, tree.root, rewritten)
  const checks = rewritten.length > 0 && isGreen(result) ? (await trial(contract, [], run)).result : result
  const flags = written
    .filter(({ path, before }) => before || contract.rules.isBlocked(path))
    .map(({ path }) => ({ path: contract.rules.show(path), reason: "running the checks changes it" }))
  const more = { flags, work: store.save(await addChanges(store, work, rewritten)) }
  await recordChecks(contract, stage, [...checks, ...(await runObjections(contract))], more)
  return snapshots.take()
}
