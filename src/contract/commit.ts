import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { CommitRefused, Committer } from "../git/commit.ts"
import { git, ifRefused } from "../git/git.ts"
import { currentBranch, ignoredAmong } from "../git/repository.ts"
import { currentVersions, planMerge } from "../git/snapshots/merge.ts"
import { type Change, isSame } from "../git/snapshots/store.ts"
import { commandLine } from "../git/snapshots/undo.ts"
import { addChanges, upToDate } from "../git/snapshots/work.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { delivered, type Recorded } from "./delivered.ts"
import type { History } from "./history.ts"
import { folderOf } from "./so-far.ts"

const MAX_SUBJECT_CHARS = 72

type Pending = Recorded & { changes: Change[] }
type How = { subject?: string; signal?: AbortSignal }

/**
 * Makes one commit for each of these contracts of one repository, in this order, and says what it did.
 * The caller holds that repository's lock. A `UserError` also names the commits that were made before it.
 */
export async function commitWork(contracts: [Recorded, ...Recorded[]], how: How): Promise<string> {
  const [{ store, home }] = contracts
  const made: string[] = []
  try {
    const { pending, work, ignored } = await pendingOf(contracts)
    const edited = await editedSince(contracts[0], work)
    const committer = await Committer.open(store, home, work)
    for (const contract of pending) made.push(...(await commitOne(committer, contract, pending, how)))
    if (made.length === 0)
      return `There is nothing to commit: ${ignored.length > 0 ? `git ignores ${listed(ignored)}, and ` : ""}HEAD has the work already.`
    const notes = [
      !(await currentBranch(home.root)) && "HEAD is on no branch.",
      ignored.length > 0 && `Left out, as git ignores it: ${listed(ignored)}.`,
      edited.length > 0 && `What you have since rewritten in ${listed(edited)} is not in the commit.`,
      committer.hasDrafts &&
        "Your own changes stay as they were, staged or not. The checks ran on the work together with them, and not on this commit alone.",
    ]
    return [...made, ...notes].filter(Boolean).join("\n")
  } catch (error) {
    if (!(error instanceof UserError)) throw error
    throw new UserError(
      [...made, `Nothing${made.length > 0 ? " more" : ""} was committed. ${error.message}`].join("\n"),
    )
  }
}

async function pendingOf(contracts: [Recorded, ...Recorded[]]) {
  const [{ store, home }] = contracts
  const pending: Pending[] = []
  const ignored = new Set<string>()
  let work: Change[] = []
  for (const contract of contracts) {
    const all = await delivered(contract, await lastCommit(contract))
    for (const path of await ignoredAmong(home.root, all)) ignored.add(path)
    const changes = all.filter(({ path }) => !ignored.has(path))
    pending.push({ ...contract, changes })
    work = await addChanges(store, work, changes)
  }
  return { pending, work, ignored: [...ignored] }
}

/** One that the user has reset, amended or rebased away does not count. */
async function lastCommit({ history, home }: Recorded) {
  for (const event of history.all("committed").toReversed()) {
    const ahead = await git(["rev-list", "--count", event.commit, "^HEAD", "--"], { cwd: home.root }).catch(ifRefused)
    if (ahead === "0") return event
  }
  return undefined
}

/** The files in which the user has rewritten lines of the work. Throws if they have taken some of it out. */
async function editedSince({ store, home }: Recorded, work: Change[]): Promise<string[]> {
  const { applied, conflicts } = await planMerge(store, home.root, work)
  const isAllGone = work.length > 0 && (await upToDate(store, home.root, work)).length === 0
  const gone = (isAllGone ? work : applied).map(({ path }) => path)
  if (gone.length === 0) return conflicts
  throw new UserError(
    `The work in ${listed(gone)} has been undone or rewritten since. Commit what you want of it with git.`,
  )
}

async function commitOne(committer: Committer, contract: Pending, all: Pending[], { subject, signal }: How) {
  const { store, home, history, changes } = contract
  const message = messageOf(history, subject)
  const file = join(folderOf(contract), "commit-message.txt")
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, message, { mode: 0o600 })
  const own = [...committer.own].map((path) => ({ path }))
  const before = await currentVersions(store, home.root, own)

  /** What a hook has made of files that hold nothing but work is work too. */
  async function keepRewrites(): Promise<string[]> {
    const after = await currentVersions(store, home.root, own)
    const rewrites = own
      .map(({ path }) => ({ path, before: before.get(path), after: after.get(path) }))
      .filter((change) => !isSame(change.before, change.after))
    const lastToChange = ({ path }: Change) => all.findLast((each) => each.changes.some((its) => its.path === path))
    for (const each of all) {
      const its = rewrites.filter((change) => lastToChange(change) === each)
      if (its.length > 0) await each.history.record({ type: "reformatted", changes: store.save(its) })
    }
    return rewrites.map(({ path }) => path)
  }

  const made = await committer.commit(changes, file, signal).catch(async (error) => {
    if (!(error instanceof CommitRefused)) throw error
    const rewritten = await keepRewrites()
    const again = rewritten.length > 0 ? ` A hook rewrote ${listed(rewritten)}: \`commit\` again takes that.` : ""
    const byHand = commandLine("git", "commit", "-eF", file)
    throw new UserError(
      `${error.message}\nThe work is still in your files.${again} \`commit -m "SUBJECT"\` gives another subject. To commit by hand, stage it and run: ${byHand}`,
    )
  })
  if (!made) return []
  await keepRewrites()
  await history.record({ type: "committed", commit: made.commit })
  const title = await git(["log", "-1", "--no-show-signature", "--format=%h %s", made.commit], { cwd: home.root })
  const altered = made.altered.length > 0 ? ` A hook changed ${listed(made.altered)} in it, after the checks.` : ""
  return [`Committed ${title} (${listed(made.paths)}).${altered}`]
}

/** The mission, and what is known of the work. */
function messageOf(history: History, given: string | undefined): string {
  const wishes = history.wishes()
  const mission = history.last("started")?.mission.trim() ?? ""
  const committed = history.events.findLastIndex(({ type }) => type === "committed")
  const [later] = committed < 0 ? [] : history.wishes(history.events.slice(committed))
  const subject = given ?? (later ? subjectOf(later) : subjectOf(mission, history.last("started")?.subject))
  const asked = [
    `${mission}\n`.startsWith(`${subject}\n`) ? mission.slice(subject.length).trim() : mission,
    ...wishes.filter((wish) => wish !== subject).map((wish) => `Also: ${wish}`),
  ]
  return `${[subject, ...asked, evidenceOf(history)].filter(Boolean).join("\n\n")}\n`
}

function subjectOf(text: string, shorter?: string): string {
  const [line = ""] = text.split("\n", 1)
  return oneLine([...line].length > MAX_SUBJECT_CHARS ? (shorter ?? line) : line, MAX_SUBJECT_CHARS)
}

function evidenceOf(history: History): string {
  const last = history.events.findLast(({ type }) => ["ended", "applied", "round.started"].includes(type))
  if (last?.type === "applied") return "This work was applied with no check run on the result."
  if (last?.type !== "ended" || last.status !== "passed")
    return `This work has not passed: it ended as ${last?.type === "ended" ? last.status : "stopped"}.`
  const checks = history.checks
    .filter(({ isReviewers }) => !isReviewers)
    .map(({ command }) => `Passes: ${oneLine(command, 200)}`)
  const review = history.last("reviewed")
  return [...checks, last.why && `Evidence: ${last.why}`, review && `A model's review: ${oneLine(review.reason, 400)}`]
    .filter(Boolean)
    .join("\n")
}
