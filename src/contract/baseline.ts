// How the checks stand before any work, and whether the copy gives the same results as the user's tree.

import type { Check } from "../engine/contract-events.ts"
import type { ShellResult } from "../engine/machine.ts"
import { openRepository, type Repository } from "../git/repository.ts"
import { applyChanges } from "../git/snapshots/apply.ts"
import { reversed } from "../git/snapshots/store.ts"
import { whyChecksMiss } from "../git/worktree/environment.ts"
import { inCheckTurn } from "../git/worktree/mutex.ts"
import { takeCopy, type WarmCopy } from "../git/worktree/warm.ts"
import { failing, isRed, recordChecks, runCheck, runUntilSure } from "./checks.ts"
import { pathsIn, scriptOf } from "./commands.ts"
import type { OpenContract } from "./open.ts"
import { checkOf, lastLines, linesButForNumbers, TIMED_OUT } from "./output.ts"
import { type Measured, Remembered } from "./remembered.ts"
import { isSameFailure } from "./steps.ts"
import { directoryOf, UnfaithfulCopy } from "./workspace.ts"

/** How much of its end a failure in the user's tree must share with the copy's to be the same beyond doubt. */
const COMPARED_LINES = 20

type Run = (command: string, where: Repository) => Promise<Check>

/** Records the baseline. Throws an `UnfaithfulCopy` if the copy is no place to judge the work. */
export async function takeBaseline(contract: OpenContract): Promise<void> {
  const { spec, workspace } = contract
  const { home, tree, fresh, store } = workspace
  if (!fresh) {
    const checks: Check[] = []
    for (const command of spec.test_command) checks.push(await runUntilSure(contract, command, tree))
    return record(contract, checks)
  }
  const missed = await whyChecksMiss(directoryOf(tree), spec.test_command)
  if (missed) throw new UnfaithfulCopy(missed)
  const remembered = new Remembered(fresh, home)
  // Whoever says that tests fail is not answered from an earlier run.
  const measured =
    remembered.take(spec.test_command, { ofThisRun: spec.only_if_failing }) ??
    (await measure(spec.test_command, fresh, home, (command, where) => runCheck(contract, command, where)))
  for (const { check, inCopy } of measured) {
    if (!inCopy || (await isCopyRight(contract, check, inCopy))) continue
    const there = check.result === "passed" ? "passes" : "fails in another way"
    throw new UnfaithfulCopy(
      `\`${check.command}\` fails in a copy of the project, but ${there} in your folder. In the copy it ends: ${lastLines(inCopy.output)}`,
    )
  }
  const made = measured.flatMap(({ made }) => made)
  const generated = made.length > 0 ? store.put(made.join("\0")) : undefined
  await record(
    contract,
    measured.map(({ check }) => check),
    generated,
  )
}

async function record(contract: OpenContract, checks: Check[], generated?: string): Promise<void> {
  const unwritten = isRed(checks) ? await withNoTestYet(contract, failing(checks)) : undefined
  await recordChecks(contract, "baseline", checks, { generated, unwritten })
}

/** All of the commands if the project has no tests, and otherwise those that name a test which is not there. */
async function withNoTestYet({ rules, workspace: { snapshots } }: OpenContract, commands: string[]): Promise<string[]> {
  await snapshots.take()
  const files = await snapshots.paths()
  if (!files.some(rules.isTest)) return commands
  // A command may change its folder first.
  const isThere = (path: string) => files.some((file) => `/${file}/`.includes(`/${path}/`))
  const isMissingTest = (path: string) => !/[*$]/.test(path) && rules.isTest(rules.fromShown(path)) && !isThere(path)
  return commands.filter((command) => pathsIn(command).some(isMissingTest))
}

async function isCopyRight(contract: OpenContract, atHome: Check, inCopy: Check): Promise<boolean> {
  if (atHome.exitCode !== inCopy.exitCode) return false
  const printed = new Set(linesButForNumbers(inCopy.output))
  const end = linesButForNumbers(atHome.output).slice(-COMPARED_LINES)
  const isPlain = atHome.exitCode === TIMED_OUT || end.every((line) => printed.has(line))
  return isPlain || isSameFailure(contract, [atHome.output, inCopy.output])
}

/** What fails in the copy is tried in the user's tree. If it passes there, the copy is asked again, as it may be luck. */
async function measure(commands: string[], copy: WarmCopy, home: Repository, run: Run): Promise<Measured[]> {
  const tree = { ...home, root: copy.root }
  /** A command may need what those before it build. */
  async function runUpTo(last: number, where: Repository): Promise<Check[]> {
    const checks: Check[] = []
    for (const command of commands.slice(0, last + 1)) checks.push(await run(command, where))
    return checks
  }
  const fails = (check: Check | undefined) => check?.result === "failed"
  const first = await runUpTo(commands.length, tree)
  const atHome = await runUpTo(first.findLastIndex(fails), home)
  const results: Omit<Measured, "made">[] = []
  for (const [at, check] of first.entries()) {
    const inCopy =
      fails(check) && !fails(atHome[at]) && check.exitCode !== TIMED_OUT ? await run(check.command, tree) : check
    results.push(fails(inCopy) ? { check: atHome[at] as Check, inCopy } : { check: inCopy })
  }
  const written = await copy.snapshots.changesSince(copy.files)
  await applyChanges(copy.snapshots.store, copy.root, written.map(reversed))
  const made = written.filter(({ before }) => !before).map(({ path }) => path)
  return results.map((result) => ({ ...result, made }))
}

/** `sh()` with `check`: the baseline of one command, ahead of the contract that will use it. */
export async function tryCheck(
  command: string,
  { cwd, runFolder }: { cwd: string; runFolder: string },
  shell: (cwd: string, script: string) => Promise<ShellResult>,
  signal: AbortSignal,
): Promise<ShellResult> {
  const home = await openRepository(cwd)
  const run: Run = async (_, where) => {
    const result = await inCheckTurn(home, signal, () => shell(directoryOf(where), scriptOf(command)))
    return checkOf(command, result, where.root)
  }
  const resultOf = ({ exitCode, output }: Check) => ({ exitCode, stdout: output, stderr: "", ok: exitCode === 0 })
  // Where no copy can be made, the contract will say why.
  const copy = await takeCopy(home.root, runFolder, [], signal).catch(() => signal.throwIfAborted())
  if (!copy) return resultOf(await run(command, home))
  try {
    const remembered = new Remembered(copy, home)
    const known = remembered.passOf(command)
    if (known) return resultOf(known)
    const [measured] = (await measure([command], copy, home, run)) as [Measured]
    await remembered.keep([measured], copy.files, { hasRunAtHome: !!measured.inCopy })
    return resultOf(measured.check)
  } finally {
    await copy.giveBack()
  }
}
