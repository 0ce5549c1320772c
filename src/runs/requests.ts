import { readdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"

export const POLL_MS = 200
const PREFIX = "please-"

/** What another process asks of a run's owner. Each is an empty file in the run's folder. */
export type RunRequest = { type: "stop" } | { type: "skip"; stepId: string }

export function sendRequest(folder: string, request: RunRequest): void {
  const name = request.type === "stop" ? "stop" : encodeURIComponent(request.stepId)
  writeFileSync(join(folder, PREFIX + name), "", { mode: 0o600 })
}

/** Passes on each request from now on. Gives the function that ends it. */
export function serveRequests(folder: string, serve: (request: RunRequest) => void): () => void {
  function take(): RunRequest[] {
    const names = readdirSync(folder).filter((name) => name.startsWith(PREFIX))
    return names.map((name) => {
      rmSync(join(folder, name), { force: true })
      const stepId = decodeURIComponent(name.slice(PREFIX.length))
      return stepId === "stop" ? { type: "stop" } : { type: "skip", stepId }
    })
  }
  take()
  const timer = setInterval(() => {
    try {
      take().forEach(serve)
    } catch {
      // The folder was deleted under the run, so nobody could resume it or reach it.
      serve({ type: "stop" })
    }
  }, POLL_MS)
  return () => clearInterval(timer)
}
