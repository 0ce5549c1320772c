import { randomUUID } from "node:crypto"
import { linkSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { hasCode } from "../errors.ts"
import { livingProcess, processMark } from "../process-mark.ts"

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
  const draft = join(folder, `claim-${randomUUID()}`)
  try {
    writeFileSync(draft, processMark(process.pid) ?? "", { mode: 0o600 })
    linkSync(draft, path)
    return () => truncateSync(path)
  } catch (error) {
    if (hasCode(error, "EEXIST")) return undefined
    throw error
  } finally {
    rmSync(draft, { force: true })
  }
}
