import { mkdirSync } from "node:fs"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import type { ContractContext } from "../engine/machine.ts"
import { UserError } from "../errors.ts"
import { isDependency } from "../git/files.ts"
import { git } from "../git/git.ts"
import { lock, tryLock } from "../git/lock.ts"
import { PrivateCopy } from "../git/private-copy.ts"
import { openRepository, type Repository } from "../git/repository.ts"
import { Snapshots } from "../git/snapshots.ts"
import { type Change, folderName, Store } from "../git/store.ts"
import { Worktree } from "../git/worktree.ts"
import type { ContractSpec } from "../script/contract-spec.ts"
import { PathRules } from "./guards/paths.ts"
import { History, workIn } from "./history.ts"
import { TestSide } from "./test-side.ts"

/** One contract in one sitting, and the places where it works. */
export interface Site {
  spec: ContractSpec
  context: ContractContext
  history: History
  store: Store
  rules: PathRules
  testSide: TestSide
  /** The contract's private folder in the run. */
  folder: string
  /** The user's working tree. */
  home: Repository
  /** Where the workers work: `home`, or the worktree. */
  tree: Repository
  worktree: Worktree | undefined
  /** Whether the worktree was made in this sitting. */
  isNew: boolean
  /** Of `tree`. */
  snapshots: Snapshots
  /** Of `tree`, for running the checks on other files. It is made when first needed. */
  copy: PrivateCopy
}

export const directoryOf = ({ root, prefix }: Repository) => resolve(root, prefix)

/** Chooses where the contract works, and holds that place until `use` ends. A resume goes back to the same one. */
export async function withSite<T>(
  spec: ContractSpec,
  context: ContractContext,
  { directory, runFolder }: { directory: string; runFolder: string },
  use: (site: Site) => Promise<T>,
): Promise<T> {
  const repo = resolve(directory, spec.repo.replace(/^~(?=\/|$)/, homedir()))
  const home = await openRepository(repo)
  if (home.prefix && (await git(["check-ignore", "."], { cwd: repo, accept: [1] }))) {
    throw new UserError(`${repo} is ignored by the git repository around it, ${home.root}. Run "git init" in it.`)
  }
  await context.permitEdit(repo)
  const history = new History(context)
  const candidate = new Worktree(home.root, runFolder, context.id)
  const release = await claimHome(spec, context, history, home, candidate)
  try {
    const worktree = release ? undefined : candidate
    const isNew = !!worktree && (history.round === 0 || !worktree.exists)
    await (isNew ? worktree.create(context.signal) : worktree?.reopen(context.signal))
    if (worktree) mkdirSync(join(worktree.root, home.prefix), { recursive: true })
    const tree = worktree ? await openRepository(join(worktree.root, home.prefix)) : home
    const store = new Store(runFolder)
    const folder = join(runFolder, "contracts", folderName(context.id))
    const rules = new PathRules(spec, home, repo)
    const isGuarded = (path: string) => isDependency(path) || rules.isBlocked(path) || rules.names(path)
    const snapshots = await Snapshots.open(tree.root, store, join(folder, worktree ? "worktree" : "home"), isGuarded)
    const testSide = new TestSide(spec.test_command, directoryOf(tree))
    const copy = new PrivateCopy(tree.root, join(folder, "copy"))
    const site = {
      spec,
      context,
      history,
      store,
      rules,
      testSide,
      snapshots,
      folder,
      home,
      tree,
      worktree,
      isNew,
      copy,
    }
    return await use(site).finally(() => copy.remove())
  } finally {
    release?.()
  }
}

/** Gives the way to release the user's tree, or nothing if the contract is to work in its worktree. */
async function claimHome(
  spec: ContractSpec,
  context: ContractContext,
  history: History,
  home: Repository,
  worktree: Worktree,
) {
  if (history.round === 0) return spec.isolation || context.concurrent ? undefined : tryLock(home)
  const wasIsolated = history.passed ? history.passed.worktree : history.last("started")?.worktree
  if (wasIsolated && worktree.exists) return undefined
  if (wasIsolated && !history.passed) {
    // One with no work in it was removed, and is made again.
    const isEmpty = history.events.at(-1)?.type === "ended" && !history.last("ended")?.worktree
    if (isEmpty) return undefined
    throw new UserError(`The contract's worktree, ${worktree.root}, is gone. Start a new run.`)
  }
  return lockHome(home, context)
}

export function lockHome(home: Repository, context: ContractContext): Promise<() => void> {
  return lock(home, context.signal, (file) =>
    context.note(`Waiting for another contract to finish in ${home.root}. If none is running, delete ${file}.`),
  )
}

/** The work of all rounds so far. */
export async function workOf({ history, store }: Site): Promise<Change[]> {
  const saved = workIn(history.events)
  return saved ? store.changes(saved) : []
}

/** The paths that the checks have been seen to write. */
export async function generatedBy({ history, store }: Site): Promise<Set<string>> {
  const id = history.all("checked").findLast(({ generated }) => generated)?.generated
  return new Set(id ? (await store.get(id)).toString().split("\0") : [])
}
