import { spawnSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { hasCode } from "./errors.ts"

/** `ps` gives whole seconds. */
const SLACK_MS = 2000
/** A lock is polled many times a second, and asking the system takes a process. */
const REMEMBER_MS = 10_000
const starts = { askedAt: 0, byPid: new Map<number, number>() }

/**
 * Tells a living process from a dead one, and from a later one with the same id. After the id comes, on Linux, the
 * tick of its start. Elsewhere that is slow to learn, so it is a time at which the process was alive.
 */
export function processMark(pid: number): string | undefined {
  try {
    process.kill(pid, 0)
    const aliveAt = pid === process.pid ? Math.ceil(performance.timeOrigin) : Date.now()
    if (process.platform !== "linux") return `${pid} ${aliveAt}`
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ") ?? []
    return fields[0] === "Z" ? undefined : `${pid} ${fields[19]}`
  } catch {
    return undefined
  }
}

/** The id of the process that a mark stands for, if it still lives. One whose start is unknown counts as living. */
export function livingProcess(mark: string): number | undefined {
  const [pid = 0, aliveAt] = mark.split(" ").map(Number)
  const current = pid > 0 ? processMark(pid) : undefined
  if (!current) return undefined
  if (current === mark) return pid
  const isAnother = process.platform === "linux" || (aliveAt !== undefined && startOf(pid) > aliveAt + SLACK_MS)
  return isAnother ? undefined : pid
}

/** `NaN` if the system does not say. */
function startOf(pid: number): number {
  if (Date.now() - starts.askedAt > REMEMBER_MS) Object.assign(starts, { askedAt: Date.now(), byPid: new Map() })
  const start = starts.byPid.get(pid) ?? askForStart(pid)
  starts.byPid.set(pid, start)
  return start
}

function askForStart(pid: number): number {
  const inPowerShell = `(Get-Process -Id ${pid}).StartTime.ToUniversalTime().ToString('r')`
  const [program, args] =
    process.platform === "win32"
      ? ["powershell.exe", ["-NoProfile", "-NonInteractive", "-Command", inPowerShell]]
      : ["ps", ["-o", "lstart=", "-p", String(pid)]]
  const env = { ...process.env, LC_ALL: "C", TZ: "UTC" }
  const said = spawnSync(program, args, { env, encoding: "utf8", timeout: 5000, windowsHide: true }).stdout?.trim()
  return said ? Date.parse(said.replace(/( GMT)?$/, " GMT")) : Number.NaN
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
