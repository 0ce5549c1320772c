import { join } from "node:path"
import type { ContractEventOf, Flag } from "../../engine/contract-events.ts"
import {
  foldersOf,
  INSTALL_RECORD,
  isBuildOutput,
  isDependency,
  LOCK_FILE,
  mayBeBuilt,
  statOf,
  TOOL_OUTPUT,
} from "../../git/files.ts"
import { statusOf } from "../../git/repository.ts"
import { Activity, isAimedAt, showsWriting, type WorkerCall } from "../../git/snapshots/activity.ts"
import { backdate, dropBytecode, setTime } from "../../git/snapshots/apply.ts"
import { restoreSaves } from "../../git/snapshots/overwritten.ts"
import { type GitState, movesBetween, parseGitState, readGitState } from "../../git/snapshots/state.ts"
import { type Change, reversed } from "../../git/snapshots/store.ts"
import { discarding, replaces } from "../../git/snapshots/uncommitted.ts"
import { addChanges, upToDate } from "../../git/snapshots/work.ts"
import { isInstalled } from "../../git/worktree/copy.ts"
import { oneLine } from "../../util/text.ts"
import { buildIn } from "../fresh-build.ts"
import { generatedBy, type OpenContract, savedWith, workOf } from "../open.ts"
import { TEST_FOLDER } from "../test-side.ts"
import { directoryOf } from "../workspace.ts"
import { guardSettings, type Offence, PATH_REASONS, putBack } from "./put-back.ts"

type Start = Pick<ContractEventOf<"round.started">, "files" | "git">

const IN_BACKGROUND = /(?<![&>|])&(?![&>\d])|\b(nohup|setsid)\b/
const OVERWRITTEN = "the user saved it meanwhile, so only the lines that overwrote theirs went back"

/** Saves what the guards will compare with. */
export async function snapshotRound({ workspace: { snapshots, tree, store } }: OpenContract): Promise<Start> {
  const [files, state, status] = await Promise.all([snapshots.take(), readGitState(tree, store), statusOf(tree.root)])
  return { files, git: store.put(JSON.stringify({ ...state, uncommitted: status.uncommitted })) }
}

/** Finds what the worker changed, and puts back what it may not. All else that changed is the user's, and stays. */
export async function guardRound(contract: OpenContract, start: Start) {
  const { rules } = contract
  const { store, snapshots, tree } = contract.workspace
  const activity = new Activity(contract.workspace)
  const was = parseGitState(await store.get(start.git))
  // A worktree's git directory is its own, and is thrown away.
  const [files, now] = await Promise.all([
    snapshots.take(),
    contract.workspace.worktree ? was : readGitState(tree, store),
  ])
  const { own, others, steps, all } = await activity.split({ before: start.files, after: files }, was)
  dropBytecode(tree.root, all)
  const calls = new Map(own.map(({ path, call }) => [path, call]))
  const callOf = (path: string) => calls.get(path) as WorkerCall
  const changes = await upToDate(store, tree.root, await addChanges(store, [], own))
  const ignored = await snapshots.ignores(changes.map(({ path }) => path))
  const { candidates, offences, flags } = sortChanges(contract, changes, callOf, ignored, others)
  const [earlier, generated] = await Promise.all([workOf(contract), generatedBy(contract)])
  const uncommitted = await usersFiles(contract, earlier, [...was.uncommitted, ...ignored], [...others])
  const lost = await discarding(store, tree.root, await addChanges(store, earlier, candidates), { ...was, uncommitted })
  const lostPaths = new Set(lost.map(({ path }) => path))
  const notInGit = new Set(uncommitted)
  const restored: Change[] = []
  for (const change of candidates) {
    const { path, after } = change
    const doubt = { kind: "user-work", reason: "it drops work of the user's that git has no copy of" } as const
    // An edit by hand may be the very fix that was asked for.
    const call = callOf(path)
    const isMeant = after ? isAimedAt(call, path) : rules.names(path)
    const isPrivate = ignored.has(path) && !rules.names(path) && !generated.has(path) && notInGit.has(path)
    if (isMeant ? isPrivate && (await replaces(store, change, call.command)) : lostPaths.has(path)) {
      offences.push({ ...change, ...doubt })
      continue
    }
    const withSaves = await restoreSaves(store, steps.get(path) ?? [])
    if (withSaves) restored.push(withSaves)
    else if (
      lostPaths.has(path) ||
      (notInGit.has(path) && !generated.has(path) && (await replaces(store, change, "")))
    ) {
      flags.push({ path, ...doubt })
    }
  }
  const overwrites = restored.map(
    (change): Offence => ({ ...reversed(change), kind: "user-work", reason: OVERWRITTEN }),
  )
  const undone = await putBack(contract, [...offences, ...overwrites], was.at)
  const offending = new Set(offences.map(({ path }) => path))
  const stands = ({ path }: Change) => !offending.has(path)
  const isOutput = (path: string) => (mayBeBuilt(path) && !rules.names(path)) || generated.has(path)
  const output = changes.filter(({ path, after }) => after && ignored.has(path) && isOutput(path)).filter(stands)
  // Builds go by file times. So a source that the worker dated back is dated forward, and its output back.
  for (const { path } of changes.filter((change) => stands(change) && !isDependency(change.path))) {
    if ((statOf(join(tree.root, path))?.mtimeMs ?? was.at) < was.at) setTime(tree.root, path, Date.now())
  }
  for (const { path } of output) {
    backdate(tree.root, path)
    const isByHand = [...foldersOf(path), path].some((name) => showsWriting(callOf(path), name))
    if (isByHand) flags.push({ path, kind: "hand-made", reason: "it is output, made by hand" })
  }
  for (const path of others) {
    const matters = !isDependency(path) && !isBuildOutput(path) && contract.testSide.kindOf(rules.show(path), "", "")
    if (matters) flags.push({ path, kind: "unattributed", reason: "it changed outside the worker's calls" })
  }
  const mended = new Set(restored.map(({ path }) => path))
  const rest = await addChanges(store, [], [...own.filter(({ path }) => mended.has(path)), ...restored])
  const kept = [...candidates.filter((change) => stands(change) && !mended.has(change.path)), ...rest]
  const isPlain = ({ path, call }: (typeof own)[number]) => showsWriting(call, path) || LOCK_FILE.test(path)
  const unclear = new Set(own.flatMap((step) => (contract.workspace.worktree || isPlain(step) ? [] : step.path)))
  return {
    kept,
    mayBeYours: kept.flatMap(({ path }) => (unclear.has(path) ? rules.show(path) : [])),
    work: await upToDate(store, tree.root, await addChanges(store, earlier, kept)),
    built: await savedWith(contract, "built", output),
    builds: [...new Set(output.map(({ path }) => callOf(path).command))].flatMap(
      (command) => buildIn(command, directoryOf(tree)) ?? [],
    ),
    flags: [...flags.map((flag) => ({ ...flag, path: rules.show(flag.path) })), ...sideEffects(activity, was, now)],
    putBack: [...undone.putBack, ...(await guardSettings(contract, activity, was, now))],
    damaged: undone.damaged,
  }
}

/** Ignored build output and installs are neither work nor offence. */
function sortChanges(
  contract: OpenContract,
  changes: Change[],
  callOf: (path: string) => WorkerCall,
  ignored: Set<string>,
  savedByOthers: Set<string>,
) {
  const { rules } = contract
  const { worktree, tree } = contract.workspace
  const [candidates, offences, flags]: [Change[], Offence[], Flag[]] = [[], [], []]
  const installs = changes.filter(({ path }) => (ignored.has(path) ? INSTALL_RECORD : LOCK_FILE).test(path))
  const installedBy = installs.reduce((last, { path }) => Math.max(last, callOf(path).to ?? Infinity), 0)
  const folderOf = (path: string) => /^(.*?(node_modules|venv|vendor)|[^/]*)(?=\/|$)/.exec(path)?.[0] ?? path
  for (const change of changes) {
    const { path } = change
    const call = callOf(path)
    const isByShell = call.files.length === 0
    const isHidden = ignored.has(path) && !rules.names(path) && !rules.isBlocked(path)
    const kind = rules.violation(path)
    const isPatch = change.before && (call.from > installedBy || call.command.includes(rules.show(path)))
    const isLibrary = isHidden && isInstalled(tree.root, path)
    const dropsSave = !change.after && savedByOthers.has(path)
    if (isHidden && !dropsSave && (isLibrary ? TOOL_OUTPUT.test(path) : isBuildOutput(path))) continue
    if (kind) {
      offences.push({ ...change, kind, reason: PATH_REASONS[kind], mayBeYours: isByShell && !worktree })
    } else if (!isLibrary || TEST_FOLDER.test(rules.show(folderOf(path)))) candidates.push(change)
    else if (installs.length > 0 && isByShell && !isPatch) {
      flags.push({ path: folderOf(path), kind: "dependency", reason: "installed dependencies changed" })
    } else offences.push({ ...change, kind: "dependency", reason: "a fresh install would not have this edit" })
  }
  return { candidates, offences, flags: [...new Map(flags.map((flag) => [flag.path, flag])).values()] }
}

/** What is uncommitted only because an earlier round wrote it is not the user's. */
async function usersFiles(contract: OpenContract, earlier: Change[], notInGit: string[], justSaved: string[]) {
  const own = new Set(earlier.map(({ path }) => path))
  const [first] = contract.history.all("round.started")
  const atFirst = first ? parseGitState(await contract.workspace.store.get(first.git)).uncommitted : []
  return [...atFirst, ...justSaved, ...notInGit.filter((path) => !own.has(path))]
}

/** What a shell may have done beyond the files. Git's own state is never rewound, as the user may have moved it. */
function sideEffects({ calls }: Activity, was: GitState, now: GitState): Flag[] {
  if (calls.every(({ files }) => files.length > 0)) return []
  const left = calls.filter(({ command }) => IN_BACKGROUND.test(command)).map(({ command }) => oneLine(command, 200))
  return [
    ...left.map((path): Flag => ({ path, kind: "background", reason: "the worker may have left this running" })),
    ...movesBetween(was, now).map((move): Flag => ({ ...move, kind: "unattributed" })),
  ]
}
