import { join } from "node:path"
import type { Check, ContractEventOf, Flag } from "../engine/contract-events.ts"
import { isBuildOutput, mayBeCompiled, statOf } from "../git/files.ts"
import type { Repository } from "../git/repository.ts"
import { applyChanges, backdate } from "../git/snapshots/apply.ts"
import { currentVersions } from "../git/snapshots/merge.ts"
import { type Change, isSame, isSaved, reversed, type Version } from "../git/snapshots/store.ts"
import { addChanges, upToDate } from "../git/snapshots/work.ts"
import { environmentIn, whyChecksMiss } from "../git/worktree/environment.ts"
import { inCheckTurn } from "../git/worktree/mutex.ts"
import { handlesFailure, scriptOf } from "./commands.ts"
import { readEdits } from "./edits.ts"
import { type Offence, PATH_REASONS, putBack } from "./guards/put-back.ts"
import { generatedBy, type OpenContract, savedWith, workOf } from "./open.ts"
import { endsInFailedTests, HIDDEN_FAILURE, outputOf, signatureOf, testsRun, trimOutput } from "./output.ts"
import { directoryOf } from "./workspace.ts"

type Checked = ContractEventOf<"checked">

export const failing = (checks: Check[]) => checks.filter(({ result }) => result === "failed").map((c) => c.command)
export const isRed = (checks: Check[]) => failing(checks).length > 0
export const isGreen = (checks: Check[]) => checks.length > 0 && checks.every(({ result }) => result === "passed")

/** The commands whose tests failed. To fail for want of any test shows nothing. */
export const failingTests = (checks: Check[]) => failing(checks.filter(({ tests }) => tests !== 0))

async function runCheck(
  { context, spec, workspace: { home } }: OpenContract,
  command: string,
  cwd: string,
): Promise<Check> {
  const options = { cwd, timeoutMs: spec.timeout_seconds * 1000, env: environmentIn(cwd) }
  const result = await inCheckTurn(
    home,
    context.signal,
    () => context.shell(command, options, scriptOf(command)),
    (file) => context.note(`Waiting for another contract's checks to end. If none is running, delete ${file}.`),
  )
  const { exitCode } = result
  const printed = outputOf(result, cwd)
  const isHidden = result.ok && endsInFailedTests(result.stdout, result.stderr) && !handlesFailure(command)
  const [ok, output] = isHidden ? [false, `${printed}\n[${HIDDEN_FAILURE}]`] : [result.ok, printed]
  const [trimmed, signature] = ok ? ["", ""] : [trimOutput(output), signatureOf(exitCode, output)]
  return { command, exitCode, result: ok ? "passed" : "failed", output: trimmed, signature, tests: testsRun(output) }
}

/**
 * Runs every command. One whose result differs from the last time is run again, to tell a change from luck.
 * `untouched`: no file has changed since the last time, so to differ at all is to be flaky.
 */
async function runChecks(contract: OpenContract, where: Repository, untouched = false): Promise<Check[]> {
  const checks: Check[] = []
  for (const command of contract.spec.test_command) {
    const earlier = contract.history.checks.find((check) => check.command === command)
    const first = await runCheck(contract, command, directoryOf(where))
    const isNews = earlier && earlier.result !== first.result
    const other = !isNews ? first : untouched ? earlier : await runCheck(contract, command, directoryOf(where))
    const failure = first.result === "failed" ? first : other
    checks.push(other.result === first.result ? first : { ...failure, result: "flaky" })
  }
  return checks
}

/**
 * Runs commands in a private copy of the workers' tree, with the changes made there, so that no crash can hurt the tree.
 * Of two changes to one path, the later counts. `left`: what the commands left at the changed paths. With an `obstacle` to running in a copy, all count as failed.
 */
export async function trial(contract: OpenContract, changes: Change[], commands: string[]) {
  const { context } = contract
  const { copy, snapshots, store, tree } = contract.workspace
  await copy.sync(context.signal)
  const cwd = directoryOf({ ...tree, root: copy.root })
  const obstacle = await whyChecksMiss(cwd, contract.testSide.commands)
  if (obstacle) return { failed: commands, left: new Map<string, Version>(), obstacle }
  await applyChanges(store, copy.root, [...new Map(changes.map((change) => [change.path, change])).values()])
  // Old output must not look newer than its source.
  const generated = await generatedBy(contract)
  const output = changes.map(({ path }) => path).filter((path) => generated.has(path) || mayBeCompiled(path))
  for (const path of await snapshots.ignores(output)) backdate(copy.root, path)
  const failed: string[] = []
  for (const command of commands) if ((await runCheck(contract, command, cwd)).result === "failed") failed.push(command)
  return { failed, left: await currentVersions(store, copy.root, changes.filter(isSaved)) }
}

/** Runs and records the checks where no worker is at work, so that there is nothing to guard. */
export async function recheck(contract: OpenContract, stage: Checked["stage"], where: Repository): Promise<Check[]> {
  const checks = await runChecks(contract, where)
  await contract.history.record({
    type: "checked",
    stage,
    round: contract.history.round,
    checks,
    putBack: [],
    flags: [],
  })
  return checks
}

/** Checks the workers' tree and records the result. Gives the snapshot that the result holds for. */
export async function checkTree(contract: OpenContract, stage: Checked["stage"]): Promise<string> {
  const { history, rules } = contract
  const { snapshots, store, tree } = contract.workspace
  // The guards have just looked at every file.
  const files = stage === "round" ? snapshots.amend([]) : snapshots.take()
  const [before, earlier, generated] = await Promise.all([files, workOf(contract), generatedBy(contract)])
  const startedAt = Date.now()
  let checks = await runChecks(contract, tree, stage === "round" && history.last("round.started")?.files === before)
  let after = await snapshots.take()
  const changed = await store.changes({ before, after })
  const ignored = await snapshots.ignores([...changed, ...earlier].map(({ path }) => path))
  const written = changed.filter(({ path }) => !generated.has(path) && !(ignored.has(path) && isBuildOutput(path)))
  const { own, offences, flags } = await attributeWritten(contract, stage === "baseline" ? [] : written, earlier)
  // A formatter among the commands, or the user, has left files that the commands have not all seen.
  if (stage !== "baseline" && isGreen(checks) && written.some(({ path, before }) => before && !ignored.has(path))) {
    checks = await runChecks(contract, tree)
    after = await snapshots.take()
  }
  const isSpecified = stage !== "baseline" && isRed(history.baseline)
  const undone = await putBack(contract, offences, startedAt)
  const isRebuilt = (path: string) => (statOf(join(tree.root, path))?.mtimeMs ?? 0) >= startedAt
  const work = await upToDate(store, tree.root, await addChanges(store, earlier, own))
  const round = history.last("round.finished")
  const excused = [...(round?.putBack ?? []), ...(round?.flags ?? [])]
    .map(({ path }) => path)
    .filter((path) => generated.has(rules.fromShown(path)) && isRebuilt(rules.fromShown(path)))
  const made = written.filter(({ path, before }) => !before || ignored.has(path)).map(({ path }) => path)
  await history.record({
    type: "checked",
    stage,
    round: history.round,
    checks,
    generated: made.length > 0 ? store.put([...generated, ...made].join("\0")) : undefined,
    written: await savedWith(contract, "written", isSpecified ? await store.changes({ before, after }) : []),
    excused,
    putBack: undone.putBack,
    flags: stage === "baseline" ? [] : [...fewerTests(history.baseline, checks), ...flags],
    work: store.save(work.filter(({ path }) => !((ignored.has(path) || generated.has(path)) && isRebuilt(path)))),
  })
  return offences.length > 0 ? snapshots.take() : after
}

/**
 * The checks run the worker's code, and the user may save meanwhile. Where it matters who wrote a file,
 * the checks run again in the copy, where nobody else writes: what comes out the same there is the worker's.
 */
async function attributeWritten(contract: OpenContract, written: Change[], work: Change[]) {
  const { rules, spec } = contract
  const { worktree } = contract.workspace
  const worked = new Set(work.map(({ path }) => path))
  const doubtful = (await readEdits(contract, written.filter(isSaved))).filter(
    ({ path, before, kind, isIgnored }) => worked.has(path) || rules.isBlocked(path) || (before && kind && !isIgnored),
  )
  const again = doubtful.length > 0 && !worktree && (await trial(contract, doubtful.map(reversed), spec.test_command))
  const [own, offences, flags]: [Change[], Offence[], Flag[]] = [[], [], []]
  for (const change of doubtful) {
    const { path, before, after } = change
    const kind = rules.violation(path)
    if (!worktree && (!again || again.obstacle || !isSame(again.left.get(path), after))) {
      flags.push({ path: rules.show(path), kind: "unattributed", reason: "it changed while the checks ran" })
    } else if (kind) offences.push({ path, before, after, kind, reason: PATH_REASONS[kind] })
    else own.push(change)
  }
  return { own, offences, flags }
}

/** Tests can be silenced from outside their files, by an early exit for one. The runner's own count shows that. */
function fewerTests(baseline: Check[], checks: Check[]): Flag[] {
  return checks.flatMap(({ command, result, tests = 0 }) => {
    const before = baseline.find((check) => check.command === command)?.tests ?? 0
    const reason = `${tests} tests ran, against ${before} before the work`
    return result === "passed" && tests < before ? [{ path: command, kind: "fewer-tests", reason } as const] : []
  })
}
