// Contracts work in copies that outlast their runs, in numbered places beside the runs' folders. A place is taken while
// a process has its lock, or while it holds a run's work. Of those that are free, one is kept.

import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import { unlessAborted } from "../../util/abort.ts"
import { logError } from "../../util/log.ts"
import { namesIn, readJson, statOf, textOf } from "../files.ts"
import { tryLockFile } from "../lock.ts"
import { openRepository, statusOf } from "../repository.ts"
import { Snapshots } from "../snapshots/snapshots.ts"
import { folderName, Store } from "../snapshots/store.ts"
import { environmentOf, sideFolder } from "./environment.ts"
import { stampOfIgnored } from "./listing.ts"
import { placeBelow } from "./neighbours.ts"
import { PrivateCopy } from "./private-copy.ts"

const COPIES = "copies"

export const copiesFolder = (runFolder: string) => join(realpathSync(dirname(runFolder)), COPIES)

/** The copies that are being made ahead of their contracts, by the project's root. */
const warming = new Map<string, Promise<void>>()

/** A copy that is equal to the user's files, and that nothing else uses until it is given back. */
export type WarmCopy = Awaited<ReturnType<typeof syncCopy>>

/** `included`: ignored files that its snapshots are to hold all the same. */
export async function takeCopy(source: string, runFolder: string, included: string[], signal: AbortSignal) {
  await unlessAborted(warming.get(source) ?? Promise.resolve(), signal)
  return syncCopy(source, runFolder, included, signal)
}

/** Starts the copying, so that a contract need only bring it up to date. That contract meets any fault again. */
export async function warmCopy(directory: string, runFolder: string, signal: AbortSignal): Promise<void> {
  const source = (await openRepository(directory).catch(() => undefined))?.root
  if (!source || warming.has(source)) return
  const done = syncCopy(source, runFolder, [], signal)
    .then(({ giveBack }) => giveBack())
    .catch((error) => void (signal.aborted || logError("The project could not be copied ahead", error)))
    .finally(() => warming.delete(source))
  warming.set(source, done)
}

async function syncCopy(source: string, runFolder: string, included: string[], signal: AbortSignal) {
  const { top, unlock } = takePlace(join(copiesFolder(runFolder), folderName(source)))
  function giveBack(): Promise<void> {
    unlock()
    return removeSpares(top)
  }
  try {
    const copy = new PrivateCopy(source, placeBelow(top, source), top)
    const { root } = copy
    let taken: { snapshots: Snapshots; files: string } | undefined
    const { listing, refs } = await copy.sync(signal, async (status, sources) => {
      const start = { ...status, included: [...status.included, ...included] }
      const snapshots = new Snapshots(root, new Store(runFolder), sideFolder(root), start, source)
      taken = { snapshots, files: await snapshots.takeFirst(sources) }
    })
    return {
      ...(taken as NonNullable<typeof taken>),
      root,
      refs,
      /** Of the user's ignored files, as they were copied. */
      ignoredThen: () => stampOfIgnored(listing),
      ignoredNow: async () => stampOfIgnored(await copy.list(await statusOf(source), signal)),
      giveBack,
    }
  } catch (error) {
    // What a stop leaves is of use to the next copying. What a full disk leaves is not.
    await (signal.aborted ? Promise.resolve() : removePlace(top)).finally(giveBack)
    throw error
  }
}

function takePlace(name: string): { top: string; unlock(): void } {
  mkdirSync(dirname(name), { recursive: true, mode: 0o700 })
  const existing = placesBeside(`${name}-0`)
  for (let number = 0; ; number++) {
    const top = existing[number] ?? `${name}-${number - existing.length}`
    const unlock = lockIfFree(top)
    if (unlock) return { top, unlock }
  }
}

/** All the places of one project's copies. */
function placesBeside(top: string): string[] {
  const project = basename(top).split("-")[0]
  return placesIn(dirname(top)).filter((place) => basename(place).startsWith(`${project}-`))
}

const placesIn = (copies: string) => namesIn(copies).flatMap((name) => (name.includes(".") ? [] : join(copies, name)))

function lockIfFree(top: string): (() => void) | undefined {
  const unlock = tryLockFile(`${top}.lock`)
  const { root = "", mark = "" } = readJson<Holder>(`${top}.json`) ?? {}
  if (!unlock || !root) return unlock
  // A file in the place of `.git` makes it a worktree of the user's, even if its run has been deleted.
  const holdsWork = existsSync(root) && (textOf(mark) === root || statOf(join(root, ".git"))?.isFile())
  if (holdsWork) return void unlock()
  // Whoever deleted the copy has given its work up, and the run must not take the next copy here for it.
  if (textOf(mark) === root) rmSync(mark)
  rmSync(`${top}.json`)
  return unlock
}

/** The copy at `root` holds a run's work for as long as the file `mark` names it. */
type Holder = { root: string; mark: string }

export function holdPlace(holder: Holder): void {
  const top = environmentOf(holder.root)?.top
  if (top) writeFileSync(`${top}.json`, JSON.stringify(holder))
}

/** Of the free places of that project, removes all but one. */
export async function removeSpares(top: string): Promise<void> {
  const [kept, ...spare] = placesBeside(top).flatMap((place) => {
    const unlock = lockIfFree(place)
    return unlock ? { place, unlock } : []
  })
  kept?.unlock()
  await Promise.all(spare.map(({ place, unlock }) => removePlace(place).finally(unlock)))
}

const removePlace = (top: string) => rm(top, { recursive: true, force: true, maxRetries: 3 })

/** Deletes the copies that are neither in use nor hold work. `projectFolder` is where the runs are. */
export function pruneCopies(projectFolder: string): void {
  for (const top of placesIn(join(projectFolder, COPIES))) {
    const unlock = lockIfFree(top)
    if (unlock) rmSync(top, { recursive: true, force: true })
    unlock?.()
  }
}
