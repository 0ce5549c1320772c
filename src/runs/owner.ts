import { readdirSync, readFileSync, truncateSync } from "node:fs"
import { join } from "node:path"
import { createMarkFile, livingProcess } from "../util/process-mark.ts"

/** Claims are numbered files that are never removed, so of two processes that want the next one, only one gets it. */
function latestClaim(folder: string): { number: number; pid: number | undefined } {
  const number = Math.max(0, ...readdirSync(folder).map((name) => Number(/^owner-(\d+)$/.exec(name)?.[1] ?? 0)))
  return { number, pid: number ? livingProcess(readFileSync(join(folder, `owner-${number}`), "utf8")) : undefined }
}

/** The process that is running the run in this folder. */
export function ownerOf(folder: string): number | undefined {
  return latestClaim(folder).pid
}

/** Makes this process the run's owner, unless it has one. Gives the function that lets go. */
export function claim(folder: string): (() => void) | undefined {
  const { number, pid } = latestClaim(folder)
  if (pid) return undefined
  const path = join(folder, `owner-${number + 1}`)
  return createMarkFile(path, 0o600) ? () => truncateSync(path) : undefined
}
