import { homedir } from "node:os"
import { resolve } from "node:path"
import type { ContractContext } from "../engine/machine.ts"
import { git } from "../git/git.ts"
import { openRepository } from "../git/repository.ts"
import { conflictsIn } from "../git/snapshots/merge.ts"
import type { ContractSpec } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { History } from "./history.ts"
import { PathRules } from "./paths.ts"
import { deliverable, keepDrafts } from "./work.ts"
import { inKeptCopy, inNewCopy, inPlace, UnfaithfulCopy, type Wanted, type Workspace, worktreeOf } from "./workspace.ts"

/** A contract that is being carried out. */
export interface OpenContract {
  spec: ContractSpec
  rules: PathRules
  context: ContractContext
  history: History
  workspace: Workspace
  /** The user's feedback sends work that had passed back to a worker. */
  isReopened: boolean
  /** Set if it works in place because a copy would not do. */
  whyInPlace?: string
}

export interface Place {
  directory: string
  runFolder: string
}

/** Whether it is an attempt that the script has not taken. */
export const awaitsChoice = ({ spec, history }: Pick<OpenContract, "spec" | "history">) =>
  (spec.merge === "later" || !!spec.among) && !history.last("chosen")

/** Whether the user has asked for the work to stay in its copy when it passes. */
export function staysApart({ spec, context, history }: Pick<OpenContract, "spec" | "context" | "history">): boolean {
  if (awaitsChoice({ spec, history })) return true
  return spec.merge === undefined ? branchesInCopy({ spec, context }) && !!(spec.isolation || spec.branch) : !spec.merge
}

/** The user's tree can be on only one branch, so contracts that run at once start theirs in their copies. */
export function branchesInCopy({ spec, context }: Pick<OpenContract, "spec" | "context">): boolean {
  return spec.isolation === "worktree" || context.concurrent || spec.merge === false
}

const repoOf = (spec: ContractSpec, directory: string) => resolve(directory, spec.repo.replace(/^~(?=\/|$)/, homedir()))

/** The copy that holds a contract's work, if there is one. */
export async function keptCopyOf(spec: ContractSpec, context: ContractContext, { directory, runFolder }: Place) {
  const wanted = { home: await openRepository(repoOf(spec, directory)), runFolder, context, named: [] }
  return worktreeOf(wanted).exists ? inKeptCopy(wanted) : undefined
}

/** Opens a contract where it is to work, for as long as `use` takes. If a copy proves unfaithful, `use` is called again. */
export async function withContract<T>(
  spec: ContractSpec,
  context: ContractContext,
  { directory, runFolder }: Place,
  use: (contract: OpenContract) => Promise<T>,
): Promise<T> {
  const repo = repoOf(spec, directory)
  const home = await openRepository(repo)
  if (home.prefix && (await git(["check-ignore", "."], { cwd: repo, accept: [1] }))) {
    throw new UserError(`${repo} is ignored by the git repository around it, ${home.root}. Run "git init" in it.`)
  }
  await context.permitEdit(repo)
  const history = new History(context.past, context.record)
  const rules = new PathRules(spec, home, repo)
  // One whose work was undone starts over, and the feedback still counts.
  const startsOver = history.round === 0 && !history.last("ended")
  const isReopened = !!context.hint && !!context.isRedone && (!!history.passed || startsOver)
  const wanted = { home, runFolder, context, named: rules.named }

  async function workIn(open: (wanted: Wanted) => Promise<Workspace>, whyInPlace?: string): Promise<T> {
    const workspace = await open(wanted)
    return use({ spec, rules, context, history, workspace, isReopened, whyInPlace }).finally(workspace.close)
  }

  const worktree = worktreeOf(wanted)
  const onlyChecks = !!history.passed && !isReopened
  const isSpent = history.round === 0 || (onlyChecks && !history.passed?.worktree)
  if (worktree.exists && !isSpent && !history.carried) {
    const kept = { history, workspace: await inKeptCopy(wanted) }
    if (!history.unguardedRound) await keepDrafts(kept)
    const isSettled =
      !history.unguardedRound && !history.openMerge && !onlyChecks && !staysApart({ spec, context, history })
    const changes = isSettled ? await deliverable(kept) : []
    const conflicts = await conflictsIn(kept.workspace.store, home.root, changes)
    if (conflicts.length === 0) return workIn(async () => kept.workspace)
    await history.record({ type: "carried", changes: kept.workspace.store.save(changes) })
  }
  if (worktree.exists) await worktree.remove()
  // A resume goes back to where the work is.
  if (onlyChecks || history.hasWorkedInPlace || spec.isolation === "none") return workIn(inPlace)
  return workIn(inNewCopy).catch((error) => {
    if (!(error instanceof UnfaithfulCopy)) throw error
    if (staysApart({ spec, context, history }) || history.carried) throw new UserError(error.message)
    return workIn(inPlace, error.message)
  })
}
