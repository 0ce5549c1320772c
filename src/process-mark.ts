import { randomUUID } from "node:crypto"
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { hasCode } from "./errors.ts"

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

/** Makes a file that holds this process's mark from its first moment. Gives false if the file exists already. */
export function createMarkFile(path: string, mode?: number): boolean {
  const draft = `${path}-${randomUUID()}`
  try {
    writeFileSync(draft, processMark(process.pid) ?? "", { mode })
    linkSync(draft, path)
    return true
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false
    throw error
  } finally {
    rmSync(draft, { force: true })
  }
}
