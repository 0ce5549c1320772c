// Plain JavaScript, so that the host's watchdog can load it with nothing but Node.
import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"

/**
 * Ends a process group, and every descendant that has left it.
 * @param {number} root
 */
export function killTree(root) {
  if (process.platform === "win32")
    return void spawnSync("taskkill", ["/pid", String(root), "/t", "/f"], { windowsHide: true })
  // Stopped, it starts nothing new while the tree is read.
  signal(-root, "SIGSTOP")
  for (const pid of treeOf(root)) {
    signal(-pid, "SIGKILL")
    signal(pid, "SIGKILL")
  }
}

/**
 * Does to a process and its descendants what Ctrl-C would, so that they can tidy up. Windows has no such signal.
 * @param {number} root
 */
export function interruptTree(root) {
  if (process.platform !== "win32") for (const pid of treeOf(root)) signal(pid, "SIGINT")
}

/** @param {number} root */
function treeOf(root) {
  const tree = new Set([root])
  const processes = listProcesses()
  for (const parent of tree) for (const [pid, ppid] of processes) if (pid && ppid === parent) tree.add(pid)
  return tree
}

/** @returns {number[][]} Each process's id and its parent's. */
function listProcesses() {
  if (existsSync("/proc/self/stat")) {
    const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name))
    // The parent follows the state, which follows a name that may hold anything.
    const parentOf = (/** @type {string} */ pid) =>
      readFileSync(`/proc/${pid}/stat`, "utf8").match(/\) \S (\d+) [^)]*$/)?.[1]
    return pids.map((pid) => [Number(pid), Number(attempt(() => parentOf(pid)))])
  }
  const table = attempt(() => execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" })) ?? ""
  return table.split("\n").map((row) => row.trim().split(/\s+/).map(Number))
}

/**
 * @param {number} target
 * @param {NodeJS.Signals} name
 */
function signal(target, name) {
  attempt(() => process.kill(target, name))
}

/**
 * A process may end at any moment, or lead no group.
 * @template T
 * @param {() => T} action
 */
function attempt(action) {
  try {
    return action()
  } catch {
    return undefined
  }
}
