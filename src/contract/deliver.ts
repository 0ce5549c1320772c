import { join, posix } from "node:path"
import type { Check } from "../engine/contract-events.ts"
import { ifRefused } from "../git/git.ts"
import { filesBetween } from "../git/repository.ts"
import { mergeInto } from "../git/snapshots/merge.ts"
import { type Change, reversed } from "../git/snapshots/store.ts"
import { commandLine, writeUndo } from "../git/snapshots/undo.ts"
import { missingFrom, upToDate } from "../git/snapshots/work.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { isGreen, isRed, recordChecks, runCheck, runChecks } from "./checks.ts"
import { type Ending, flaky, obstacle, offItsBranch } from "./loop.ts"
import type { OpenContract } from "./open.ts"
import { lastLines } from "./output.ts"
import { Remembered } from "./remembered.ts"
import { deliverable, type Worked, workOf } from "./work.ts"
import { lockHome } from "./workspace.ts"

/** With no `setup_command`, a lock file that the work changes says which it is. */
const INSTALLS = new Map([
  ["package-lock.json", "npm install"],
  ["pnpm-lock.yaml", "pnpm install"],
  ["yarn.lock", "yarn install"],
  ["bun.lock", "bun install"],
  ["uv.lock", "uv sync --inexact"],
  ["poetry.lock", "poetry install"],
])

const installFor = ({ path, after }: Change) => after && INSTALLS.get(posix.basename(path))

/** Merges the changes into the user's tree: all of them or, on a conflict, none. */
export function merge({ history, workspace: { store, home } }: Worked, changes: Change[]) {
  return mergeInto(store, home.root, changes, (planned) =>
    history.record({ type: "merging", changes: store.save(planned) }),
  )
}

/** Merges passing work, one contract at a time, and takes it out again unless it passes there. */
export async function mergeAndCheck(contract: OpenContract, passed: Ending): Promise<Ending> {
  const { rules, context } = contract
  const { home, store } = contract.workspace
  const conflict = (paths: string[], what: string): Ending => {
    const names = listed(paths.map((path) => rules.show(path)))
    return {
      status: "conflict",
      message: `It passed in its copy, but ${what} ${names}. Resume to have it carried over to your files as they are now.`,
    }
  }
  const release = await lockHome(home, context)
  let isMerged = false
  let setUp: Check | undefined
  try {
    const away = await offItsBranch(contract)
    if (away) return away
    const { applied, conflicts } = await merge(contract, await deliverable(contract, passed.files))
    if (conflicts.length > 0) return conflict(conflicts, "conflicts with other changes to")
    // An install may write the lock file in its own way.
    const expected = applied.filter((change) => !installFor(change))
    const mayNeedSetUp = contract.history.stayedBehind.length > 0
    const changesPackages = applied.some(installFor)
    if (mayNeedSetUp && changesPackages) setUp = await runSetUp(contract, applied)
    let checks = await runChecks(contract, home)
    if (mayNeedSetUp && !changesPackages && isRed(checks)) {
      setUp = await runSetUp(contract, applied)
      if (setUp?.result === "passed") checks = await runChecks(contract, home)
    }
    await recordChecks(contract, "merge", checks)
    if (isGreen(checks) && passed.files) await remember(contract, checks, passed.files)
    const missing = await missingFrom(store, home.root, expected)
    if (missing.length > 0)
      return conflict(missing, "while it was checked in your tree, something changed its lines in")
    if (isRed(checks)) return { status: "failed-after-merge", message: whyNotMerged(contract, setUp) }
    if (!isGreen(checks)) return flaky(checks)
    isMerged = true
    return { ...passed, message: `${passed.message}${noteOn(setUp)}` }
  } finally {
    await (isMerged ? Promise.resolve() : takeBack(contract, setUp)).finally(release)
  }
}

/** So that the next contract needs no baseline. Only a baseline shows which files the checks make, if they make any. */
async function remember({ history, workspace: { fresh, home } }: OpenContract, checks: Check[], files: string) {
  if (!fresh || history.baseline.length === 0 || history.all("checked").some(({ generated }) => generated)) return
  const results = checks.map((check) => ({ check, made: [] }))
  await new Remembered(fresh, home).keep(results, files, { hasRunAtHome: true })
}

/** Nothing if there is no command, or the user does not allow it. */
async function runSetUp(contract: OpenContract, merged: Change[]): Promise<Check | undefined> {
  const { spec, rules, context, workspace } = contract
  const installs = merged.flatMap((change) => {
    const [install, folder] = [installFor(change), posix.dirname(rules.show(change.path))]
    return !install ? [] : folder === "." ? install : `(${commandLine("cd", `./${folder}`)} && ${install})`
  })
  const command = spec.setup_command ?? installs.join(" && ")
  if (!command) return undefined
  return runCheck(contract, command, workspace.home).catch((error) => {
    if (!(error instanceof UserError)) throw error
    return void context.note(error.message)
  })
}

function noteOn(setUp: Check | undefined): string {
  if (!setUp) return ""
  const failure = setUp.result === "failed" ? `, and failed: ${lastLines(setUp.output)}` : "."
  return ` \`${setUp.command}\` was run in your tree${failure}`
}

function whyNotMerged(contract: OpenContract, setUp: Check | undefined): string {
  const ignored = setUp ? [] : contract.history.stayedBehind
  const hint = ` Git ignores ${listed(ignored)}, so the work's changes there stayed behind. If a command makes them, give it as setup_command.`
  const cause = `${obstacle(contract)}${noteOn(setUp)}${ignored.length > 0 ? hint : ""}`
  return `It passed in its copy, but not once merged, so the merge was taken back. ${cause}`
}

/** What was set up for the merged files is set up again for those that are back. */
async function takeBack(contract: OpenContract, setUp: Check | undefined): Promise<void> {
  await unmerge(contract)
  if (setUp && !contract.context.signal.aborted) await runCheck(contract, setUp.command, contract.workspace.home)
}

/** Takes back a merge that has not been seen to pass. Edits made since are kept. */
export async function unmerge({ history, context, workspace: { store, home } }: OpenContract): Promise<void> {
  const open = history.openMerge
  if (!open) return
  const merged = await upToDate(store, home.root, await store.changes(open.changes))
  const { conflicts } = await mergeInto(store, home.root, merged.map(reversed))
  if (conflicts.length > 0) {
    context.problem(
      `The merge could not be taken back, as ${listed(conflicts)} changed meanwhile. It is still in your files.`,
    )
  }
  await history.record({ type: "unmerged" })
}

/** Gives the workers' changes to the user's tree, and the command that takes them out. */
export async function undoAtHome(worked: Worked) {
  const { store, home, folder, snapshots } = worked.workspace
  const changes = await workOf(worked, home.root)
  // In place, what a pull or a commit has brought is among the changes.
  const start = worked.history.hasWorkedInPlace && snapshots.start.commit
  const committed = new Set(start ? await filesBetween(home.root, start, "HEAD").catch(ifRefused) : [])
  const own = changes.filter(({ path }) => !committed.has(path))
  return { changes, undo: await writeUndo(store, home.root, own, join(folder, "work.patch")) }
}

/** The same for work that stays in its copy. The command removes the copy, unless the user changes files there. */
export async function undoInCopy(worked: Worked, unmerged: Change[]) {
  const { store, home, tree, folder } = worked.workspace
  const undo = await writeUndo(store, tree.root, unmerged, join(folder, "kept.patch"), home.root)
  return { changes: await workOf(worked), undo }
}

/** A contract that passed in an earlier execution gets no worker and no second merge, only its checks. */
export async function checkAgain(contract: OpenContract): Promise<Ending> {
  const checks = await recordChecks(contract, "again", await runChecks(contract, contract.workspace.tree))
  if (isRed(checks)) {
    const message = `It passed before, but not now. ${obstacle(contract)} Start a new run to mend that.`
    return { status: "regressed", message }
  }
  if (!isGreen(checks)) return flaky(checks)
  if ((await workOf(contract)).length === 0) {
    return { status: "unchanged", message: "The checks are green, but the work that had passed has been undone." }
  }
  return { status: "passed", message: `Passed in round ${contract.history.round}, and its checks still pass.` }
}
