import { randomUUID } from "node:crypto"
import { linkSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { hasCode } from "../errors.ts"

/** Tells a living process from a dead one, and on Linux also from a later one with the same id. */
export function processMark(pid: number): string | undefined {
  try {
    process.kill(pid, 0)
    if (process.platform !== "linux") return String(pid)
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ") ?? []
    return fields[0] === "Z" ? undefined : `${pid} ${fields[19]}`
  } catch {
    return undefined
  }
}

/** The id of the process that a mark stands for, if it still lives. */
export function livingProcess(mark: string): number | undefined {
  const pid = Number.parseInt(mark, 10)
  return pid > 0 && processMark(pid) === mark ? pid : undefined
}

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
