import { lstatSync } from "node:fs"
import { dirname } from "node:path"
import { ancestorsOf, isInside } from "../../script/find/files.ts"
import { projectOf, targetOf } from "../files/reader.ts"

/** How late a change may have been on a file system that keeps whole seconds. */
const COARSE_MS = 2000

/** When a file or a folder's list of names last changed. A program cannot set this time back. */
export function changeTimeOf(path: string): number | undefined {
  try {
    const { ctimeMs } = lstatSync(path)
    return ctimeMs % 1000 === 0 ? ctimeMs + COARSE_MS : Math.floor(ctimeMs)
  } catch {
    return undefined
  }
}

/** The path itself, or the folder in which a search for it ends. */
export const nearest = (path: string) => ancestorsOf(path).find((above) => changeTimeOf(above) !== undefined) ?? path

/** Whether what is at a path may have been something else after `time`, if only for a moment. */
export function mayHaveChanged(path: string, time: number, home: string): boolean {
  const project = projectOf(home)
  const isNewer = (of: string) => (changeTimeOf(of) ?? Number.POSITIVE_INFINITY) > time
  // Putting another folder or link in its place changes both it and the folder above.
  const mayBeSwapped = (folder: string) => !isInside(folder, project) && isNewer(folder) && isNewer(dirname(folder))
  return [path, targetOf(path, home)].map(nearest).some((end) => isNewer(end) || ancestorsOf(end).some(mayBeSwapped))
}
