import { join } from "node:path"
import type { Flag } from "../../engine/contract-events.ts"
import { statOf } from "../../git/files.ts"
import { type GitState, parseGitState } from "../../git/state.ts"
import type { Change } from "../../git/store.ts"
import { discarding } from "../../git/uncommitted.ts"
import { type Site, workOf } from "../site.ts"
import { addRound } from "../work.ts"
import { configChange } from "./config.ts"
import { readEdits } from "./edit.ts"
import { type Offence, PATH_REASONS } from "./put-back.ts"
import { weakening } from "./tests.ts"

interface GitMoves {
  was: GitState
  now: GitState
  /** Git replaced files, so the worker's own edits cannot be told apart. */
  swapped: boolean
}

/** Which of a round's changes are to be put back, and why; and those that may be right but drop something. */
export async function findOffences(site: Site, changes: Change[], moves: GitMoves) {
  const offences = new Map<Change, Offence>()
  const remaining = () => changes.filter((change) => !offences.has(change))
  for (const change of changes) {
    const kind = site.rules.violation(change.path)
    if (kind) offences.set(change, { kind, reason: PATH_REASONS[kind] })
    else if (moves.swapped) offences.set(change, { kind: "git", reason: "the round used git to swap or stash files" })
  }
  const earlier = await workOf(site)
  for (const [change, offence] of await againstTests(site, earlier, remaining())) offences.set(change, offence)
  const doubts: Flag[] = []
  const reason = "it drops work of the user's that git has no copy of"
  for (const change of await againstUser(site, earlier, remaining(), moves.was)) {
    // A deletion or a reset is taken back. An edit by hand may be the very fix that was asked for.
    const isMeant = change.after ? !wasWrittenByGit(site, change.path, moves) : site.rules.names(change.path)
    if (isMeant) doubts.push({ path: change.path, kind: "user-work", reason })
    else offences.set(change, { kind: "user-work", reason })
  }
  return { offences, doubts }
}

/** Files are compared with what they were before any round, so a worker is free to rework the tests that it added. */
async function againstTests({ store, rules, commands }: Site, earlier: Change[], changes: Change[]) {
  const read = await readEdits(store, await addRound(store, earlier, changes))
  const edits = new Map(read.map((edit) => [edit.path, { ...edit, path: rules.show(edit.path) }]))
  const all = [...edits.values()]
  const offences = new Map<Change, Offence>()
  for (const change of changes) {
    const edit = edits.get(change.path)
    const config = edit && configChange(edit, commands)
    const weakened = edit && weakening(edit, all, commands)
    if (config) offences.set(change, { kind: "test-config", reason: config })
    else if (weakened) offences.set(change, { kind: "weakened-test", reason: weakened })
  }
  return offences
}

/** What is uncommitted only because an earlier round wrote it is not the user's. */
async function againstUser(site: Site, earlier: Change[], changes: Change[], was: GitState): Promise<Change[]> {
  const { store, history, snapshots, tree } = site
  const own = new Set(earlier.map(({ path }) => path))
  const [first] = history.all("round.started")
  const atFirst = first ? parseGitState(await store.get(first.git)).uncommitted : []
  const ignored = await snapshots.ignores(changes.map(({ path }) => path))
  const uncommitted = [...atFirst, ...[...was.uncommitted, ...ignored].filter((path) => !own.has(path))]
  const lost = await discarding(store, tree.root, await addRound(store, earlier, changes), { ...was, uncommitted })
  const paths = new Set(lost.map(({ path }) => path))
  return changes.filter(({ path }) => paths.has(path))
}

/** Git replaces a file and rewrites the index, where an editor writes into the file. */
function wasWrittenByGit({ tree }: Site, path: string, { was, now }: GitMoves): boolean {
  const bornAt = statOf(join(tree.root, path))?.birthtimeMs
  return now.index !== was.index && (!bornAt || bornAt >= was.at)
}
