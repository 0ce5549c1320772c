import { homedir } from "node:os"
import { resolve } from "node:path"
import type { ContractContext } from "../engine/machine.ts"
import { isDependency } from "../git/files.ts"
import { git } from "../git/git.ts"
import { openRepository } from "../git/repository.ts"
import type { Change } from "../git/snapshots/store.ts"
import { keepObjects } from "../git/snapshots/trim.ts"
import { addChanges } from "../git/snapshots/work.ts"
import type { ContractSpec } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { PathRules } from "./guards/paths.ts"
import { type ChangesField, History, latestIn } from "./history.ts"
import { placeFor } from "./place.ts"
import { readTestSide, type TestSide } from "./test-side.ts"
import { directoryOf, type Workspace, withWorkspace } from "./workspace.ts"

/** A contract that is being carried out. */
export interface OpenContract {
  spec: ContractSpec
  rules: PathRules
  testSide: TestSide
  context: ContractContext
  history: History
  workspace: Workspace
}

/** Opens a contract in its workspace, for as long as `use` takes. */
export async function withContract<T>(
  spec: ContractSpec,
  context: ContractContext,
  { directory, runFolder }: { directory: string; runFolder: string },
  use: (contract: OpenContract, isNew: boolean) => Promise<T>,
): Promise<T> {
  const repo = resolve(directory, spec.repo.replace(/^~(?=\/|$)/, homedir()))
  const home = await openRepository(repo)
  if (home.prefix && (await git(["check-ignore", "."], { cwd: repo, accept: [1] }))) {
    throw new UserError(`${repo} is ignored by the git repository around it, ${home.root}. Run "git init" in it.`)
  }
  await context.permitEdit(repo)
  const history = new History(context)
  const rules = new PathRules(spec, home, repo)
  const wanted = {
    home,
    runFolder,
    placeFor: (hasWorktree: boolean) => placeFor(history, !!spec.isolation || context.concurrent, hasWorktree),
    isGuarded: (path: string) => isDependency(path) || rules.isBlocked(path) || rules.names(path),
  }
  return withWorkspace(context, wanted, async (workspace, isNew) => {
    const testSide = await readTestSide(spec.test_command, directoryOf(workspace.tree), home.prefix)
    return use({ spec, rules, testSide, context, history, workspace }, isNew)
  })
}

/** As last recorded. */
export async function changesOf({ history, workspace }: OpenContract, field: ChangesField) {
  const saved = latestIn(history.events, field)
  return saved ? workspace.store.changes(saved) : []
}

/** The work of all rounds so far. */
export const workOf = (contract: OpenContract) => changesOf(contract, "work")

/** For an event: the changes recorded so far with these added, or nothing if there are none to add. */
export async function savedWith(contract: OpenContract, field: "built" | "written", more: Change[]) {
  if (more.length === 0) return undefined
  const { store } = contract.workspace
  const saved = store.save(await addChanges(store, await changesOf(contract, field), more))
  keepObjects(store, [saved.before, saved.after])
  return saved
}

/** The paths that the checks have been seen to write. */
export async function generatedBy({ history, workspace: { store } }: OpenContract): Promise<Set<string>> {
  const id = history.all("checked").findLast(({ generated }) => generated)?.generated
  return new Set(id ? (await store.get(id)).toString().split("\0") : [])
}
