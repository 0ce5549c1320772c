import type { ContractEventOf, Flag } from "../../engine/contract-events.ts"
import { INSTALL_RECORD, isBuildOutput, isDependency, LOCK_FILE, TOOL_OUTPUT } from "../../git/files.ts"
import { statusOf } from "../../git/repository.ts"
import { Activity, isAimedAt, type Made, showsWriting, type WorkerCall } from "../../git/snapshots/activity.ts"
import { dropBytecode } from "../../git/snapshots/apply.ts"
import { restoreSaves } from "../../git/snapshots/overwritten.ts"
import { type GitState, movesBetween, parseGitState, readGitState } from "../../git/snapshots/state.ts"
import { type Change, reversed } from "../../git/snapshots/store.ts"
import { type Committed, discarding, replaces } from "../../git/snapshots/uncommitted.ts"
import { addChanges, upToDate } from "../../git/snapshots/work.ts"
import { isInstalled } from "../../git/worktree/copy.ts"
import { oneLine } from "../../util/text.ts"
import { noteOutput } from "../fresh-build.ts"
import { generatedBy, type OpenContract, workOf } from "../open.ts"
import { TEST_FOLDER } from "../test-side.ts"
import { guardSettings, type Offence, PATH_REASONS, putBack } from "./put-back.ts"

type Start = Pick<ContractEventOf<"round.started">, "files" | "git">

const IN_BACKGROUND = /(?<![&>|])&(?![&>\d])|\b(nohup|setsid)\b/
const DROPS = { kind: "user-work", reason: "it drops work of the user's that git has no copy of" } as const
const OVERWRITES = {
  ...DROPS,
  reason: "the user saved it meanwhile, so only the lines that overwrote theirs went back",
}

/** Saves what the guards will compare with. */
export async function snapshotRound({ workspace: { snapshots, tree, store } }: OpenContract): Promise<Start> {
  const [files, state, status] = await Promise.all([snapshots.take(), readGitState(tree, store), statusOf(tree.root)])
  return { files, git: store.put(JSON.stringify({ ...state, uncommitted: status.uncommitted })) }
}

/** Finds what the worker changed, and puts back what it may not. All else that changed is the user's, and stays. */
export async function guardRound(contract: OpenContract, start: Start) {
  const { rules } = contract
  const { store, snapshots, tree, worktree } = contract.workspace
  const activity = new Activity(contract.workspace)
  const was = parseGitState(await store.get(start.git))
  // A worktree's git directory is its own, and is thrown away.
  const [files, now] = await Promise.all([snapshots.take(), worktree ? was : readGitState(tree, store)])
  const { own, others, steps, all } = await activity.split({ before: start.files, after: files }, was)
  dropBytecode(tree.root, all)
  const calls = new Map(own.map(({ path, call }) => [path, call]))
  const net = await upToDate(store, tree.root, await addChanges(store, [], own))
  const ignored = await snapshots.ignores(net.map(({ path }) => path))
  const changes = net.map((change): Made => {
    const { path } = change
    return {
      ...change,
      call: calls.get(path) as WorkerCall,
      isIgnored: ignored.has(path),
      steps: steps.get(path) ?? [],
    }
  })
  const { candidates, offences, flags } = sortChanges(contract, changes)
  const { dropped, restored, doubted } = await findLostWork(contract, candidates, was, others)
  const overwrites = restored.map((change) => ({ ...reversed(change), ...OVERWRITES }))
  const undone = await putBack(contract, [...offences, ...dropped, ...overwrites], was.at)
  const offending = new Set([...offences, ...dropped].map(({ path }) => path))
  const stands = ({ path }: Change) => !offending.has(path)
  const { byHand, ...output } = await noteOutput(contract, changes.filter(stands), own, was.at)
  const redated = changes.filter((change) => change.isIgnored || !stands(change))
  await snapshots.amend([...redated, ...restored].map(({ path }) => path))
  for (const path of others) {
    const matters = !isDependency(path) && !isBuildOutput(path) && contract.testSide.kindOf(rules.show(path), "", "")
    if (matters) flags.push({ path, kind: "unattributed", reason: "it changed outside the worker's calls" })
  }
  const mended = new Set(restored.map(({ path }) => path))
  const rest = await addChanges(store, [], [...own.filter(({ path }) => mended.has(path)), ...restored])
  const kept = [...candidates.filter((change) => stands(change) && !mended.has(change.path)), ...rest]
  const unclear = new Set(
    own.flatMap(({ path, call }) => (showsWriting(call, path) || LOCK_FILE.test(path) ? [] : path)),
  )
  const shown = [...flags, ...doubted, ...byHand].map((flag) => ({ ...flag, path: rules.show(flag.path) }))
  return {
    ...output,
    kept,
    mayBeYours: worktree ? [] : kept.flatMap(({ path }) => (unclear.has(path) ? rules.show(path) : [])),
    work: await upToDate(store, tree.root, await addChanges(store, await workOf(contract), kept)),
    flags: [...shown, ...sideEffects(activity, was, now)],
    putBack: [...undone.putBack, ...(await guardSettings(contract, activity, was, now))],
    damaged: undone.damaged,
  }
}

/** Ignored build output and installs are neither work nor offence. */
function sortChanges({ rules, workspace: { worktree, tree } }: OpenContract, changes: Made[]) {
  const [candidates, offences, flags]: [Made[], Offence[], Flag[]] = [[], [], []]
  const installs = changes.filter(({ path, isIgnored }) => (isIgnored ? INSTALL_RECORD : LOCK_FILE).test(path))
  const installedBy = installs.reduce((last, { call }) => Math.max(last, call.to ?? Infinity), 0)
  const folderOf = (path: string) => /^(.*?(node_modules|venv|vendor)|[^/]*)(?=\/|$)/.exec(path)?.[0] ?? path
  for (const change of changes) {
    const { path, before, after, call } = change
    // In the user's tree an ignored file may be live data, of which no snapshot is a sound version.
    if (change.isIgnored && !worktree && !rules.names(path)) continue
    const isByShell = call.files.length === 0
    const isHidden = change.isIgnored && !rules.names(path) && !rules.isBlocked(path)
    const kind = rules.violation(path)
    const isPatch = before && (call.from > installedBy || call.command.includes(rules.show(path)))
    const isLibrary = isHidden && isInstalled(tree.root, path)
    const dropsSave = !after && change.steps.some((step) => !step.call)
    if (isHidden && !dropsSave && (isLibrary ? TOOL_OUTPUT.test(path) : isBuildOutput(path))) continue
    if (kind)
      offences.push({ path, before, after, kind, reason: PATH_REASONS[kind], mayBeYours: isByShell && !worktree })
    else if (!isLibrary || TEST_FOLDER.test(rules.show(folderOf(path)))) candidates.push(change)
    else if (installs.length > 0 && isByShell && !isPatch) {
      flags.push({ path: folderOf(path), kind: "dependency", reason: "installed dependencies changed" })
    } else
      offences.push({ path, before, after, kind: "dependency", reason: "a fresh install would not have this edit" })
  }
  return { candidates, offences, flags: [...new Map(flags.map((flag) => [flag.path, flag])).values()] }
}

/** Of the user's uncommitted work: what was `dropped` unasked, saves to be `restored`, and edits that are only `doubted`. */
async function findLostWork(contract: OpenContract, candidates: Made[], was: Committed, justSaved: Set<string>) {
  const { rules, history } = contract
  const { store, tree } = contract.workspace
  const [earlier, generated] = await Promise.all([workOf(contract), generatedBy(contract)])
  const [first] = history.all("round.started")
  const atFirst = first ? parseGitState(await store.get(first.git)).uncommitted : []
  // What is uncommitted only because an earlier round wrote it is not the user's.
  const worked = new Set(earlier.map(({ path }) => path))
  const now = [...was.uncommitted, ...candidates.flatMap(({ path, isIgnored }) => (isIgnored ? path : []))]
  const uncommitted = [...atFirst, ...justSaved, ...now.filter((path) => !worked.has(path))]
  const discards = await discarding(store, tree.root, await addChanges(store, earlier, candidates), {
    ...was,
    uncommitted,
  })
  const [lost, notInGit] = [new Set(discards.map(({ path }) => path)), new Set(uncommitted)]
  const [dropped, restored, doubted]: [Offence[], Change[], Flag[]] = [[], [], []]
  for (const change of candidates) {
    const { path, before, after, call, isIgnored } = change
    const isReplaced = notInGit.has(path) && !generated.has(path) && (await replaces(store, change, call.command))
    // An edit by hand may be the very fix that was asked for.
    const isMeant = after ? isAimedAt(call, path) : rules.names(path)
    if (isMeant ? isReplaced && isIgnored && !rules.names(path) : lost.has(path)) {
      dropped.push({ path, before, after, ...DROPS })
      continue
    }
    const withSaves = await restoreSaves(store, change.steps)
    if (withSaves) restored.push(withSaves)
    else if (lost.has(path) || isReplaced) doubted.push({ path, ...DROPS })
  }
  return { dropped, restored, doubted }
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
