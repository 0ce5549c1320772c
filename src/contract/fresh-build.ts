import { join, posix } from "node:path"
import type { Flag } from "../engine/contract-events.ts"
import { foldersOf, isBuildOutput, isDependency, mayBeCompiled, statOf } from "../git/files.ts"
import { visibleFiles } from "../git/repository.ts"
import { type Made, showsWriting, type WorkerCall } from "../git/snapshots/activity.ts"
import { backdate, isBackdated, setTime } from "../git/snapshots/apply.ts"
import { type Change, reversed, UNSAVED } from "../git/snapshots/store.ts"
import { buildIn, runsTools } from "./builds.ts"
import { trial } from "./checks.ts"
import type { Offence } from "./guards/put-back.ts"
import { changesOf, generatedBy, type OpenContract, savedWith, workOf } from "./open.ts"
import { TEST_FOLDER } from "./test-side.ts"
import { directoryOf } from "./workspace.ts"

/** These name output, and forge nothing. */
const HARMLESS = /\b(rm|mkdir) [^;&|\n>]*|\brun \S+/g
const NOT_BUILT_FROM = /\.(md|rst)$|(^|\/)test_[^/]*\.py$|\.(test|spec)\.[jt]sx?$/
/** People keep settings and data of their own in folders of these names too. */
const MAY_BE_KEPT = /(^|\/)(_?build|out|\.cache)\/.*\.(json|ya?ml|toml|ini|cfg|conf|env|mk|sh|md|txt|csv|db|sqlite3?)$/

type Step = Change & { call: WorkerCall }

/**
 * Builds go by file times. So a round's ignored output is dated back, and a source that it dated before `since`, forward.
 * `changes`: those that stand. `steps`: all of the worker's.
 */
export async function noteOutput(contract: OpenContract, changes: Made[], steps: Step[], since: number) {
  const { rules, testSide } = contract
  const { tree } = contract.workspace
  const isByHand = ({ path, call }: Step) => {
    const rest = contract.spec.test_command.reduce((text, check) => text.replace(check, ""), call.command)
    return [...foldersOf(path), path].some((name) =>
      showsWriting({ ...call, command: rest.replace(HARMLESS, "") }, name),
    )
  }
  const written = changes.filter(({ path, after }) => after && !isDependency(path))
  const scripts = written.filter((change) => change.isIgnored && /\.[cm]?js$/.test(change.path) && isByHand(change))
  const [generated, sourceless] = await Promise.all([generatedBy(contract), withNoSource(contract, scripts)])
  const isCompiled = (path: string) =>
    mayBeCompiled(path) && !sourceless.has(path) && !testSide.kindOf(rules.show(path), "", "")
  const isOutput = (path: string) =>
    generated.has(path) || (!rules.names(path) && (isBuildOutput(path) || isCompiled(path)))
  const output: Made[] = []
  for (const change of written) {
    const { path, isIgnored } = change
    if (isIgnored && isOutput(path)) output.push(change)
    else if ((statOf(join(tree.root, path))?.mtimeMs ?? since) < since) setTime(tree.root, path, Date.now())
  }
  const byHand = output.filter(isByHand)
  const calls = [...new Set(output.map(({ call }) => call))].sort((a, b) => a.from - b.from)
  const builds = [...new Set(calls.map(({ command }) => command))].map((text) => buildIn(text, directoryOf(tree)))
  const made = new Set(calls)
  const stands = new Set(changes.map(({ path }) => path))
  const edits = steps.filter(({ path, call }) => !(made.has(call) && stands.has(path)) && !NOT_BUILT_FROM.test(path))
  const isFresh = byHand.length === 0 && builds.includes(undefined) && (await isToolsLast(contract, output, edits))
  for (const { path } of output) backdate(tree.root, path)
  return {
    built: await savedWith(contract, "built", output),
    builds: builds.filter((build) => build !== undefined),
    isFresh: output.length + edits.length > 0 ? isFresh : undefined,
    byHand: byHand.map(({ path }): Flag => ({ path, kind: "hand-made", reason: "it is output, made by hand" })),
  }
}

/** Ignored scripts such as `src/env.js`: in a folder that git sees, and named like no bundle and no source. */
async function withNoSource({ workspace: { tree, snapshots } }: OpenContract, scripts: Change[]): Promise<Set<string>> {
  const folderOf = (path: string) => path.replace(/[^/]*$/, "")
  const paths = scripts.map(({ path }) => path).filter((path) => !isBuildOutput(path) && !/bundle|\.min\./.test(path))
  if (paths.length === 0) return new Set()
  const [ignored, sources] = await Promise.all([
    snapshots.ignores(paths.map(folderOf).filter(Boolean)),
    visibleFiles(tree.root),
  ])
  const names = new Set(sources.map((path) => posix.parse(path).name))
  return new Set(paths.filter((path) => !ignored.has(folderOf(path)) && !names.has(posix.parse(path).name)))
}

/** Whether the project's tools made all of the workers' output that is left, after the last of the `edits`. */
async function isToolsLast(contract: OpenContract, output: Made[], edits: Step[]): Promise<boolean> {
  const { tree } = contract.workspace
  const [built, work] = await Promise.all([changesOf(contract, "built"), workOf(contract)])
  const remade = new Set(output.map(({ path }) => path))
  if (built.some(({ path }) => !remade.has(path) && isBackdated(tree.root, path))) return false
  const added = [...work, ...edits].flatMap(({ path, before }) => (before ? [] : posix.basename(path)))
  const editedAt = edits.reduce((last, { call }) => Math.max(last, call.to ?? Infinity), 0)
  return [...new Set(output.map(({ call }) => call))].every(
    ({ from, command }) => from >= editedAt && runsTools(command, directoryOf(tree), added),
  )
}

/** Takes a change out. Output of which there is no copy is deleted, as a build can make it again. */
export const withoutOutput = (change: Change): Change =>
  change.before?.mode === UNSAVED ? { path: change.path, before: change.after } : reversed(change)

/**
 * The workers' ignored output, if the commands pass only with it, and neither they nor the workers' builds make it again.
 * They run with the changes `first` made.
 */
export async function againstFreshBuild(contract: OpenContract, commands: string[], first: Change[] = []) {
  const { history, rules } = contract
  const { root } = contract.workspace.tree
  const rounds = history.all("round.finished")
  if (rounds.findLast(({ isFresh }) => isFresh !== undefined)?.isFresh) return []
  const mayBeOnlyCopy = ({ path, before }: Change) =>
    before?.mode === UNSAVED && MAY_BE_KEPT.test(path) && !TEST_FOLDER.test(rules.show(path))
  const built = (await changesOf(contract, "built")).filter(
    (file) => statOf(join(root, file.path)) && !mayBeOnlyCopy(file),
  )
  const left = built.filter(({ path }) => isBackdated(root, path))
  const byHand = new Set(history.flags.flatMap(({ kind, path }) => (kind === "hand-made" ? rules.fromShown(path) : [])))
  const folderOf = (path: string) => path.slice(0, path.indexOf("/") + 1)
  const rebuilt = new Set(built.flatMap(({ path }) => (isBackdated(root, path) ? [] : folderOf(path))))
  // A build leaves behind what it does not need. That alone is not worth a second one.
  if (left.every(({ path }) => rebuilt.has(folderOf(path)) && !byHand.has(path))) return []
  const builds = new Set(rounds.flatMap((round) => round.builds ?? []))
  const { failed } = await trial(contract, [...first, ...left.map(withoutOutput)], [...builds, ...commands])
  const checks = failed.filter((command) => commands.includes(command))
  if (checks.length === 0) return []
  const runsInCopy = (await trial(contract, first, checks)).failed.length === 0
  const reason = "the checks have to pass on a fresh build. Change the source, and then run the project's own build"
  return left
    .filter(({ path }) => runsInCopy || byHand.has(path))
    .map((change): Offence => ({ ...reversed(withoutOutput(change)), kind: "output", reason }))
}
