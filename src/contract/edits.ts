import type { FileStat, Flag } from "../engine/contract-events.ts"
import { diffText, lineCounts } from "../git/snapshots/patch.ts"
import { type Change, isSame, isSaved, type Version } from "../git/snapshots/store.ts"
import { cutMiddle, oneLine } from "../util/text.ts"
import { MAX_LISTED } from "./history.ts"
import { mixParts } from "./mixed-files.ts"
import type { OpenContract } from "./open.ts"

/** A change, and what the file would be with only its code part, or only its test part, made. */
export interface Edit extends Change {
  /** Set if it has a test part. */
  kind: "test" | "set-up" | undefined
  withOldTests: Version | undefined
  withOldCode: Version | undefined
  isIgnored: boolean
  /** The text of each side. */
  old?: string
  now?: string
}

const MAX_TEXT_BYTES = 2 ** 22

export async function readEdits(
  { rules, testSide, workspace: { store, snapshots } }: OpenContract,
  changes: Change[],
): Promise<Edit[]> {
  const ids = changes.filter(isSaved).flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat())
  const [contents, ignored] = await Promise.all([store.getAll(ids), snapshots.ignores(changes.map(({ path }) => path))])
  const textOf = (version: Version | undefined) => {
    const content = version && contents.get(version.id)
    return content && (content.length > MAX_TEXT_BYTES || content.includes(0) ? "" : content.toString())
  }
  return changes.map((change) => {
    const { path, before, after } = change
    const [old, now] = [textOf(before), textOf(after)]
    const names = testSide.namesOf(rules.show(path), old ?? now)
    const edit = { ...change, isIgnored: ignored.has(path), old, now }
    const kind = names.map((name) => testSide.kindOf(name, old, now)).find(Boolean)
    if (kind) return { ...edit, kind, withOldTests: before, withOldCode: after }
    const mix = (version: Version | undefined, code = "", tests = "") => {
      const mixed = names.reduce((text, name) => mixParts(name, text, tests, testSide.tasks), code)
      return mixed === code ? version : version ? { ...version, id: store.put(mixed) } : before
    }
    const withOldTests = mix(after, now, old)
    if (isSame(withOldTests, after)) return { ...edit, kind, withOldTests, withOldCode: before }
    const holdsTests = /\.(py|rs|[cm]?[jt]sx?)$/.test(path)
    return { ...edit, kind: holdsTests ? "test" : "set-up", withOldTests, withOldCode: mix(before, old, now) }
  })
}

/** Changes as people and models see them: tests first, and nothing of what ignored files hold. */
export async function describeChanges(contract: OpenContract, changes: Change[], maxChars: number) {
  const { rules } = contract
  const { store } = contract.workspace
  const edits = await readEdits(contract, changes)
  const visible = edits.filter(({ isIgnored }) => !isIgnored)
  const groups = [visible.filter(({ kind }) => kind), visible.filter(({ kind }) => !kind)]
  const [counts, ...diffs] = await Promise.all([
    lineCounts(store, visible),
    ...groups.map((group) => diffText(store, group)),
  ])
  const files: FileStat[] = [...groups.flat(), ...edits.filter(({ isIgnored }) => isIgnored)]
    .slice(0, MAX_LISTED)
    .map(({ path, kind }) => ({ path: rules.show(path), added: 0, removed: 0, ...counts.get(path), test: !!kind }))
  return { files, diff: cutMiddle(diffs.filter(Boolean).join("\n"), maxChars) }
}

const SKIP =
  /\b(test|it|describe|suite|t|ctx)(\.\w+)*\.([sS]kip\w*|todo|only|fails|failing|fixme)\b|\bx(it|test|describe)\(|\b(skip|todo): *(true|["'])|@(\w+\.)*(skip\w*|xfail|expectedFailure|Disabled|Ignore)\b|\bskipTest\b|\bcollect_ignore|\bpytest\.(skip|xfail|importorskip)|#\[ignore/
const SUPPRESSION =
  /@ts-(ignore|nocheck|expect-error)|eslint-disable|biome-ignore|\bnoqa\b|(type|pyright): *ignore|pylint: *disable|pragma: no cover|(istanbul|c8|v8) ignore|\bnolint\b|#!?\[allow\(|@SuppressWarnings/

/** What a reviewer should look at. None of it decides anything. */
export function hintsFor({ rules }: OpenContract, edit: Edit): Flag[] {
  const { before, after, kind, isIgnored } = edit
  const path = rules.show(edit.path)
  if (isIgnored) return [{ path, kind: "ignored-file", reason: "git ignores it, so no diff shows it" }]
  const known = new Set(edit.old?.split("\n").map((line) => line.trim()))
  const lines = (edit.now ?? "").split("\n").filter((line) => !known.has(line.trim()))
  const find = (pattern: RegExp) => oneLine(lines.find((line) => pattern.test(line.slice(0, 500))) ?? "", 120)
  const [skip, suppression] = [find(SKIP), find(SUPPRESSION)]
  const hints: [Flag["kind"], string | false | undefined][] = [
    ["test-edit", kind === "set-up" && "it changes how the checks are set up"],
    ["test-edit", kind === "test" && before && `existing tests were ${after ? "edited" : "removed"}`],
    ["skip", skip && `a new skip: ${skip}`],
    ["suppression", suppression && `a new suppression: ${suppression}`],
  ]
  return hints.flatMap(([kind, reason]) => (reason ? { path, kind, reason } : []))
}
