import { join } from "node:path"
import type { Check, ContractEventOf, Flag } from "../engine/contract-events.ts"
import { statOf } from "../git/files.ts"
import type { Repository } from "../git/repository.ts"
import type { Change } from "../git/store.ts"
import { type Offence, PATH_REASONS, putBack } from "./guards/put-back.ts"
import { outputOf, signatureOf, testsRun, trimOutput } from "./output.ts"
import { directoryOf, generatedBy, MAX_LISTED, type Site, workOf } from "./site.ts"

type Checked = ContractEventOf<"checked">

/** Files are stamped by a coarser clock than ours. */
const CLOCK_TICK_MS = 4

export const isRed = (checks: Check[]) => checks.some(({ result }) => result === "failed")
export const isGreen = (checks: Check[]) => checks.length > 0 && checks.every(({ result }) => result === "passed")

async function runCheck({ context, spec }: Site, command: string, where: Repository): Promise<Check> {
  const cwd = directoryOf(where)
  const result = await context.shell(command, { cwd, timeoutMs: spec.timeout_seconds * 1000 })
  const { exitCode, ok } = result
  const output = outputOf(result, cwd)
  const failure = ok
    ? { output: "", signature: "" }
    : { output: trimOutput(output), signature: signatureOf(exitCode, output) }
  return { command, exitCode, result: ok ? "passed" : "failed", ...failure, tests: testsRun(output) }
}

/**
 * Runs every command. One whose result differs from the last time is run again, to tell a change from luck.
 * `untouched`: no file has changed since the last time, so to differ at all is to be flaky.
 */
async function runChecks(site: Site, where: Repository, untouched = false): Promise<Check[]> {
  const checks: Check[] = []
  for (const command of site.spec.test_command) {
    const earlier = site.history.checks.find((check) => check.command === command)
    const first = await runCheck(site, command, where)
    const isNews = earlier && earlier.result !== first.result
    const other = !isNews ? first : untouched ? earlier : await runCheck(site, command, where)
    const failure = first.result === "failed" ? first : other

    checks.push(other.result === first.result ? first : { ...failure, result: "flaky" })
  }
  return checks
}

/** Runs and records the checks where no worker is at work, so that there is nothing to guard. */
export async function recheck(site: Site, stage: Checked["stage"], where: Repository): Promise<Check[]> {
  const checks = await runChecks(site, where)
  await site.history.record({ type: "checked", stage, round: site.history.round, checks, putBack: [], flags: [] })
  return checks
}

/** Checks the workers' tree and records the result. Gives the snapshot that the result holds for. */
export async function checkTree(site: Site, stage: Checked["stage"], untouched = false): Promise<string> {
  const { snapshots, store, history, tree } = site
  const [before, work, generated] = await Promise.all([snapshots.take(), workOf(site), generatedBy(site)])
  const startedAt = Date.now()
  let checks = await runChecks(site, tree, untouched)
  let after = await snapshots.take()
  // A command that rewrites the work, as a formatter does, leaves files that the commands before it have not seen.
  const worked = new Set(work.map(({ path }) => path))
  if (isGreen(checks) && (await store.changes({ before, after })).some(({ path }) => worked.has(path))) {
    checks = await runChecks(site, tree)
    after = await snapshots.take()
  }
  const written = (await store.changes({ before, after })).filter(({ path }) => !generated.has(path))
  const { offences, flags } = await sortWritten(site, written, generated, stage === "baseline")
  if (stage === "round") flags.push(...(await forgeries(site, before, startedAt)))
  const undone = await putBack(site, offences)
  await history.record({
    type: "checked",
    stage,
    round: history.round,
    checks,
    generated: written.length > 0 ? await store.put([...generated].join("\0")) : undefined,
    putBack: undone.putBack.slice(0, MAX_LISTED),
    flags: stage === "baseline" ? [] : [...fewerTests(history.baseline, checks), ...flags].slice(0, MAX_LISTED),
  })
  return offences.size > 0 ? snapshots.take() : after
}

/** Adds to `generated`. After the baseline, the checks run the worker's code, which may write where the worker may not. */
async function sortWritten(site: Site, written: Change[], generated: Set<string>, isBaseline: boolean) {
  const { snapshots, rules } = site
  const ignored = await snapshots.ignores(written.map(({ path }) => path))
  const offences = new Map<Change, Offence>()
  const flags: Flag[] = []
  for (const change of written) {
    const { path, before } = change
    const violation = isBaseline ? undefined : rules.violation(path)
    if (violation === "blocked") offences.set(change, { kind: violation, reason: PATH_REASONS[violation] })
    else if (!before || ignored.has(path)) generated.add(path)
    else if (violation) {
      flags.push({
        path: rules.show(path),
        kind: "unattributed",
        reason: `changed while the checks ran, and ${PATH_REASONS[violation]}`,
      })
    }
  }
  return { offences, flags }
}

/** The guards pass over what the checks write, trusting them to write it again. These they have not. */
async function forgeries(site: Site, before: string, checkedAt: number): Promise<Flag[]> {
  const { store, history, snapshots, rules, tree } = site
  const [generated, work] = await Promise.all([generatedBy(site), workOf(site)])
  const changed = await store.changes({ before: history.last("round.started")?.files ?? before, after: before })
  const paths = changed
    .map(({ path }) => path)
    .filter((path) => generated.has(path) && !work.some((each) => each.path === path))
  const ignored = await snapshots.ignores(paths)
  const reason = "the checks wrote it once, and the round changed it"
  return paths
    .filter((path) => !ignored.has(path) && (statOf(join(tree.root, path))?.ctimeMs ?? 0) < checkedAt - CLOCK_TICK_MS)
    .map((path) => ({ path: rules.show(path), kind: "unattributed", reason }))
}

/** Tests can be silenced from outside their files, by an early exit for one. The runner's own count shows that. */
function fewerTests(baseline: Check[], checks: Check[]): Flag[] {
  return checks.flatMap(({ command, result, tests = 0 }) => {
    const before = baseline.find((check) => check.command === command)?.tests ?? 0
    const reason = `${tests} tests ran, against ${before} before the work`
    return result === "passed" && tests < before ? [{ path: command, kind: "fewer-tests", reason } as const] : []
  })
}
