import type { ContractEventOf, Flag } from "../engine/contract-events.ts"
import { type Change, isSame, isSaved, reversed } from "../git/store.ts"
import { listed } from "../lists.ts"
import { failing, trial } from "./checks.ts"
import { type Edit, hintsFor, readEdits } from "./edits.ts"
import { type Offence, putBack } from "./guards/put-back.ts"
import { generatedBy, MAX_LISTED, type Site, workOf } from "./site.ts"
import { upToDate } from "./work.ts"

type Verified = ContractEventOf<"verified">

const quoted = (commands: string[]) => listed(commands.map((command) => `\`${command}\``))
const oldTests = ({ path, after, withOldTests }: Edit): Change => ({ path, before: after, after: withOldTests })
const oldCode = ({ path, after, withOldCode }: Edit): Change => ({ path, before: after, after: withOldCode })

/** Finds out what green checks are worth, by running them on the new code with the old tests, and the other way round. */
export async function verify(site: Site): Promise<Verified> {
  const { history, store, tree } = site
  const work = await upToDate(store, tree.root, await workOf(site))
  const edits = await readEdits(site, work)
  const saved = edits.filter(isSaved)
  const { offences, flags } = await againstOldTests(site, saved)
  const undone = await putBack(site, offences, Date.now())
  const restored = new Map(offences.map(({ path, before }) => [path, before]))
  const left = work.map((change) =>
    restored.has(change.path) ? { ...change, after: restored.get(change.path) } : change,
  )
  const event: Verified = {
    type: "verified",
    round: history.round,
    ...(baselineEvidence(site) ?? (await againstOldCode(site, saved))),
    putBack: undone.putBack.slice(0, MAX_LISTED),
    flags: [...flags, ...edits.flatMap((edit) => hintsFor(site, edit))].slice(0, MAX_LISTED),
    work: await store.save(left),
  }
  await history.record(event)
  return event
}

export function baselineEvidence({ history }: Site) {
  const red = failing(history.baseline)
  return red.length > 0
    ? ({ evidence: "failed-before", why: `${quoted(red)} failed before the work.` } as const)
    : undefined
}

/** A command that failed at the baseline is the specification: it has to pass with the test side as it was. */
async function againstOldTests(site: Site, all: Edit[]): Promise<{ offences: Offence[]; flags: Flag[] }> {
  const { spec, rules, history } = site
  const edits = all.filter(({ kind }) => kind)
  const red = failing(history.baseline)
  // Where there was no test to fail, the first ones may bring their own set-up.
  const hadTests = history.baseline.some(({ result, tests }) => result === "failed" && tests !== 0)
  const binding = edits.filter(
    ({ path, before, kind }) => !spec.edit_tests && !rules.names(path) && (before || (kind === "set-up" && hadTests)),
  )
  if (!edits.some(({ before, kind }) => before || kind === "set-up" || red.length > 0))
    return { offences: [], flags: [] }

  const first = await trial(site, edits.map(oldTests), spec.test_command)
  const reason = `it passes only with the changes to ${listed(edits.map(({ path }) => rules.show(path)))}`
  const failed = typeof first === "string" ? [] : first.failed
  const flags = failed.map((path): Flag => ({ path, kind: "depends-on-tests", reason }))
  if (red.length === 0 || binding.length === 0) return { offences: [], flags }

  const needsSecond = binding.length < edits.length && failed.some((command) => red.includes(command))
  const outcome = needsSecond ? await trial(site, binding.map(oldTests), red) : first
  const why = await whyNotMet(site, outcome, all, binding)
  if (!why) return { offences: [], flags }
  const offences = binding.map(({ path, kind, after, withOldTests }): Offence => {
    return { path, before: withOldTests, after, kind: kind === "test" ? "weakened-test" : "test-config", reason: why }
  })
  return { offences, flags: [] }
}

async function whyNotMet(site: Site, outcome: Awaited<ReturnType<typeof trial>>, all: Edit[], binding: Edit[]) {
  const red = failing(site.history.baseline)
  const unknown = `${quoted(red)} failed before the work, and cannot be tried on the old tests in a copy`
  if (typeof outcome === "string") return unknown
  const failed = outcome.failed.filter((command) => red.includes(command))
  if (failed.length > 0) return `${quoted(failed)} failed before the work, and still fails with the tests as they were`
  const generated = await generatedBy(site)
  if (binding.some(({ path, withOldTests }) => !generated.has(path) && !isSame(outcome.left.get(path), withOldTests))) {
    return "the code rewrites the tests as the checks run"
  }
  // A copy that passes even with no work in it is not testing its own files.
  const control = await trial(site, all.map(reversed), red)
  return typeof control === "string" || control.failed.length === 0 ? unknown : undefined
}

/** On a green baseline, only tests that fail without the work show that it does anything. */
async function againstOldCode(site: Site, edits: Edit[]): Promise<Pick<Verified, "evidence" | "why">> {
  const none = (why: string) => ({ evidence: "none", why: `The checks passed before the work too, ${why}` }) as const
  const code = edits.filter(({ after, withOldCode }) => !isSame(after, withOldCode))
  if (!edits.some(({ kind, after }) => kind === "test" && after)) return none("and no test was added or changed.")
  if (code.length === 0) return none("and only tests were changed.")
  const old = await trial(site, code.map(oldCode), site.spec.test_command)
  if (typeof old === "string") return none(`and the new tests cannot be tried on the old code. ${old}`)
  if (old.failed.length === 0) return none("and the new tests pass on the old code as well.")
  // A failure counts only if the same copy passes with the work in it.
  const control = await trial(site, [], old.failed)
  const shown = typeof control === "string" ? [] : old.failed.filter((command) => !control.failed.includes(command))
  if (shown.length === 0) return none("and they fail in a copy, so the new tests cannot be tried on the old code.")
  return { evidence: "failed-before", why: `With the new tests, ${quoted(shown)} fails on the old code.` }
}

/**
 * Test files that changed in this sitting outside the worker's calls, if the pass needs what others did.
 * The user may have changed them, or a process that a worker left behind. So they neither go back nor count.
 */
export async function testsChangedByOthers(site: Site, files: string): Promise<string[]> {
  const { history, store, rules, spec } = site
  const [start] = history.all("round.started", history.since("started"))
  const red = failing(history.baseline)
  if (!start || red.length === 0 || spec.edit_tests) return []
  const [work, generated] = await Promise.all([workOf(site), generatedBy(site)])
  const explained = new Set([...generated, ...work.map(({ path }) => path)])
  const changes = await store.changes({ before: start.files, after: files })
  const ignored = await site.snapshots.ignores(changes.map(({ path }) => path))
  const others = changes.filter((change) => !explained.has(change.path) && !ignored.has(change.path) && isSaved(change))
  const tests = (await readEdits(site, others)).filter(({ kind, before }) => kind === "set-up" || (kind && before))
  if (tests.length === 0) return []
  const without = await trial(site, others.map(reversed), red)
  return typeof without === "object" && without.failed.length === 0 ? [] : tests.map(({ path }) => rules.show(path))
}
