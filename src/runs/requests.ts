import { readdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"

export const POLL_MS = 200
const PREFIX = "please-"
const WORDS = ["stop", "pause", "go"] as const

export type Wish = (typeof WORDS)[number]

/** What another process asks of a run's owner. Each is an empty file in the run's folder. */
export type RunRequest = { type: Wish } | { type: "skip"; stepId: string }

export function sendRequest(folder: string, request: RunRequest): void {
  const name = request.type === "skip" ? encodeURIComponent(request.stepId) : request.type
  writeFileSync(join(folder, PREFIX + name), "", { mode: 0o600 })
}

/** Passes on each request from now on. Gives the function that ends it. */
export function serveRequests(folder: string, serve: (request: RunRequest) => void): () => void {
  function take(): RunRequest[] {
    const names = readdirSync(folder).filter((name) => name.startsWith(PREFIX))
    return names.map((name) => {
      rmSync(join(folder, name), { force: true })
      const stepId = decodeURIComponent(name.slice(PREFIX.length))
      const type = WORDS.find((word) => word === stepId)
      return type ? { type } : { type: "skip", stepId }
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
