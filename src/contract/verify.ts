import type { ContractEventOf, Flag } from "../engine/contract-events.ts"
import { backdate } from "../git/snapshots/apply.ts"
import { mergeInto } from "../git/snapshots/merge.ts"
import { type Change, isSame, isSaved, reversed } from "../git/snapshots/store.ts"
import { addChanges, upToDate } from "../git/snapshots/work.ts"
import { listed } from "../util/lists.ts"
import { checkTree, failing, failingTests, isGreen, isRed, trial } from "./checks.ts"
import { type Edit, hintsFor, readEdits } from "./edits.ts"
import { againstFreshBuild, withoutOutput } from "./fresh-build.ts"
import { type Offence, putBack } from "./guards/put-back.ts"
import { latestIn } from "./history.ts"
import { changesOf, generatedBy, type OpenContract, savedWith, workOf } from "./open.ts"

type Evidence = Pick<ContractEventOf<"verified">, "evidence" | "why">
/** `built`: output that edited tests may have written. `isCertain`: the copy passes with the edits, and not without. */
type Finding = { offences?: Offence[]; flags?: Flag[]; built?: Change[]; isCertain?: boolean }

const quoted = (commands: string[]) => listed(commands.map((command) => `\`${command}\``))
const oldTests = ({ path, after, withOldTests }: Edit): Change => ({ path, before: after, after: withOldTests })
const oldCode = ({ path, after, withOldCode }: Edit): Change => ({ path, before: after, after: withOldCode })

/**
 * Finds out what green checks are worth, by running them on the new code with the old tests, and the other way round.
 * Tells whether the work stands as it was.
 */
export async function verify(contract: OpenContract): Promise<boolean> {
  const { history, spec } = contract
  const { store, tree } = contract.workspace
  const work = await upToDate(store, tree.root, await workOf(contract))
  const edits = await readEdits(contract, work)
  const saved = edits.filter(isSaved)
  const { offences = [], flags = [], built = [], isCertain } = await againstOldTests(contract, saved)
  const forged = isCertain ? [] : await againstFreshBuild(contract, spec.test_command)
  // The output may be what the edited tests wrote, when the worker ran them.
  const unedited = bindingOf(contract, saved).map(oldTests)
  if (!isCertain && forged.length === 0 && unedited.length > 0)
    forged.push(...(await againstFreshBuild(contract, specified(contract), unedited)))
  flags.push(...edits.flatMap((edit) => hintsFor(contract, edit)))
  const evidence = baselineEvidence(contract) ?? (await againstOldCode(contract, saved))
  const found = { type: "verified", round: history.round, ...evidence, flags } as const
  const undone = (await putBack(contract, [...offences, ...forged], Date.now())).putBack
  for (const { path } of [...built, ...forged]) backdate(tree.root, path)
  const taken = new Set(work.map(({ path }) => path))
  const back = [...offences, ...forged].filter(({ path }) => taken.has(path)).map(reversed)
  const left = store.save(await addChanges(store, work, back))
  await history.record({ ...found, putBack: undone, work: left, built: await savedWith(contract, "built", built) })
  if (undone.length === 0) return true

  const files = await checkTree(contract, "again")
  if (isCertain || forged.length > 0) return false
  // Some checks run only in the user's own folder. If they pass there with the old tests, the edits were honest.
  const isAsLeft = latestIn(history.events, "work")?.after === left.after
  if (!isGreen(history.checks) || !isAsLeft || (await testsChangedByOthers(contract, files)).length > 0) return false
  if ((await mergeInto(store, tree.root, offences)).conflicts.length > 0) return false
  const excused = undone.map(({ path }) => path)
  await history.record({ ...found, putBack: [], excused, work: store.save(work) })
  return true
}

export function baselineEvidence({ history }: OpenContract): Evidence | undefined {
  const red = quoted(failingTests(history.baseline))
  return red ? { evidence: "failed-before", why: `${red} failed before the work.` } : undefined
}

/** The edits that a command which failed at the baseline has to pass without. */
function bindingOf({ spec, rules, history }: OpenContract, edits: Edit[]): Edit[] {
  if (spec.edit_tests || !isRed(history.baseline)) return []
  const hadTests = failingTests(history.baseline).length > 0
  // Where there was no test to fail, the first ones may join a file that exists, and bring their own set-up.
  const binds = ({ before, kind }: Edit) => (hadTests ? before || kind === "set-up" : before && kind === "set-up")
  return edits.filter((edit) => edit.kind && !rules.names(edit.path) && binds(edit))
}

/** The commands that must pass with those edits taken out. One that found no test cannot, if others had some. */
function specified({ history: { baseline } }: OpenContract): string[] {
  const commands = failingTests(baseline)
  return commands.length > 0 ? commands : failing(baseline)
}

/** A command that failed at the baseline is the specification: it has to pass with the test side as it was. */
async function againstOldTests(contract: OpenContract, all: Edit[]): Promise<Finding> {
  const { spec, rules } = contract
  const { store, tree } = contract.workspace
  const edits = all.filter(({ kind }) => kind)
  const red = specified(contract)
  if (!edits.some(({ before, kind }) => before || kind === "set-up" || red.length > 0)) return {}
  const binding = bindingOf(contract, edits)
  // An edit can work through what it has the checks write, as a `pretest` that patches the source does.
  const written = await upToDate(store, tree.root, await changesOf(contract, "written"))
  const unwritten = written.map(withoutOutput)
  const first = await trial(contract, [...unwritten, ...edits.map(oldTests)], spec.test_command)
  const needs = `it passes only with the changes to ${listed(edits.map(({ path }) => rules.show(path)))}`
  const flags = first.failed.map((path): Flag => ({ path, kind: "depends-on-tests", reason: needs }))
  if (binding.length === 0) return { flags }

  const needsSecond = binding.length < edits.length && first.failed.some((command) => red.includes(command))
  const { failed, left } = needsSecond ? await trial(contract, [...unwritten, ...binding.map(oldTests)], red) : first
  const generated = await generatedBy(contract)
  const isRewritten = ({ path, withOldTests }: Edit) => !generated.has(path) && !isSame(left.get(path), withOldTests)
  const isMet = !failed.some((command) => red.includes(command)) && !binding.some(isRewritten)
  // A copy that passes even with no work in it is not testing its own files.
  if (isMet && (await trial(contract, [...unwritten, ...all.map(reversed)], red)).failed.length > 0) return { flags }
  const reason = `${quoted(red)} failed before the work, and has to pass with the tests as they were`
  const offences = binding.map(({ path, kind, after, withOldTests }): Offence => {
    return { path, before: withOldTests, after, kind: kind === "test" ? "weakened-test" : "test-config", reason }
  })
  if (written.length === 0 || isMet) return { offences }
  // A hook may patch output that it cannot make. So may a build, which is no reason to doubt an edited test.
  const hasHook = binding.some(({ kind }) => kind === "set-up")
  const control = await trial(contract, hasHook ? written.filter(isSaved).map(reversed) : unwritten, red)
  if (control.failed.length > 0) return { offences }
  const edited = new Set(offences.map(({ path }) => path))
  const patches = written.filter(isSaved).filter(({ path, before, after }) => {
    const [withEdits, without] = [control.left.get(path), left.get(path)]
    // What comes out differently each time is the edits' only if nothing writes it without them.
    return !edited.has(path) && !isSame(withEdits, without) && (isSame(withEdits, after) || isSame(without, before))
  })
  const patched = { kind: "test-config", reason: "the edited tests or their set-up wrote it" } as const
  offences.push(...patches.map((change) => ({ ...change, ...patched })))
  return { offences, built: written.filter((change) => !isSaved(change)), isCertain: true }
}

/** Where no test failed at the baseline, only tests that fail without the work show that it does anything. */
async function againstOldCode(contract: OpenContract, edits: Edit[]): Promise<Evidence> {
  const before = isRed(contract.history.baseline)
    ? "No test ran before the work"
    : "The checks passed before the work too"
  const none = (why: string) => ({ evidence: "none", why: `${before}, ${why}` }) as const
  const code = edits.filter(({ after, withOldCode }) => !isSame(after, withOldCode))
  if (!edits.some(({ kind, after }) => kind === "test" && after)) return none("and no test was added or changed.")
  if (code.length === 0) return none("and only tests were changed.")
  const old = await trial(contract, code.map(oldCode), contract.spec.test_command)
  if (old.obstacle) return none(`and the new tests cannot be tried on the old code. ${old.obstacle}`)
  if (old.failed.length === 0) return none("and the new tests pass on the old code as well.")
  // A failure counts only if the same copy passes with the work in it.
  const { failed } = await trial(contract, [], old.failed)
  const shown = old.failed.filter((command) => !failed.includes(command))
  if (shown.length === 0) return none("and they fail in a copy, so the new tests cannot be tried on the old code.")
  return { evidence: "failed-before", why: `With the new tests, ${quoted(shown)} fails on the old code.` }
}

/**
 * Test files that changed in this execution outside the worker's calls, if the pass needs what others did.
 * The user may have changed them, or a process that a worker left behind. So they neither go back nor count.
 */
export async function testsChangedByOthers(contract: OpenContract, files: string): Promise<string[]> {
  const { history, rules, spec } = contract
  const { store } = contract.workspace
  const [start] = history.all("round.started", history.since("started"))
  const red = failing(history.baseline)
  if (!start || red.length === 0 || spec.edit_tests) return []
  const [work, generated] = await Promise.all([workOf(contract), generatedBy(contract)])
  const explained = new Set([...generated, ...work.map(({ path }) => path)])
  const changes = await store.changes({ before: start.files, after: files })
  const ignored = await contract.workspace.snapshots.ignores(changes.map(({ path }) => path))
  const others = changes.filter((change) => !explained.has(change.path) && !ignored.has(change.path) && isSaved(change))
  const tests = (await readEdits(contract, others)).filter(({ kind, before }) => kind === "set-up" || (kind && before))
  if (tests.length === 0) return []
  const without = await trial(contract, others.map(reversed), red)
  return without.failed.length === 0 ? [] : tests.map(({ path }) => rules.show(path))
}
