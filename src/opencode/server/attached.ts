import { spawn } from "node:child_process"
import { join } from "node:path"
import type { Writable } from "node:stream"
import { packageRoot } from "../../package-root.ts"
import { logged } from "../../util/log.ts"
import type { Driver } from "../driver.ts"
import type { Endpoint } from "../wire/http.ts"

const STOP_ROUTES = { 1: "/session/:id/abort", 2: "/api/session/:id/interrupt" }

/**
 * Ties the workers' turns to this process's life, on a server that outlives it. Left alone they would spend with no
 * limit, and a resume on another server could not stop them.
 */
export function tieWorkers(driver: Driver, version: 1 | 2, { baseUrl, headers }: Endpoint, closed: AbortSignal): void {
  const prompt = driver.prompt.bind(driver)
  let guard: Writable | undefined
  closed.addEventListener("abort", () => guard?.end())
  driver.prompt = (sessionId, given) => {
    const url = baseUrl + STOP_ROUTES[version].replace(":id", sessionId)
    guard ??= startGuard({ ...headers, "content-type": "application/json" })
    guard.write(`+${url}\n`)
    return prompt(sessionId, given).finally(() => guard?.writable && guard.write(`-${url}\n`))
  }
}

function startGuard(headers: Endpoint["headers"]): Writable {
  const child = spawn(process.execPath, [join(packageRoot, "bin/stop-workers.js")], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    windowsHide: true,
  })
  for (const source of [child, child.stdin]) source.on("error", logged("The workers' guard has failed"))
  child.unref()
  // Not as an argument, where other users could read the password.
  child.stdin.write(`${JSON.stringify(headers)}\n`)
  return child.stdin
}
