import { randomUUID } from "node:crypto"
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"

export const POLL_MS = 200
const PREFIX = "please-"
const WORDS = ["stop", "pause", "go"] as const

export type Wish = (typeof WORDS)[number]

/** What another process asks of a run's owner. Each is a file in the run's folder, which only `also` writes in. */
export type RunRequest =
  { type: Wish } | { type: "skip"; stepId: string } | { type: "also"; text: string; mission?: string }

export function sendRequest(folder: string, request: RunRequest): void {
  if (request.type === "also") {
    const name = `also-${Date.now()}-${randomUUID()}`
    writeFileSync(join(folder, name), JSON.stringify(request), { mode: 0o600 })
    renameSync(join(folder, name), join(folder, PREFIX + name))
    return
  }
  const name = request.type === "skip" ? encodeURIComponent(request.stepId) : request.type
  writeFileSync(join(folder, PREFIX + name), "", { mode: 0o600 })
}

/** Passes on each request from now on. Gives the function that ends it. */
export function serveRequests(folder: string, serve: (request: RunRequest) => void): () => void {
  function take(): RunRequest[] {
    const names = readdirSync(folder).filter((name) => name.startsWith(PREFIX))
    return names.sort().map((name) => {
      const written = readFileSync(join(folder, name), "utf8")
      rmSync(join(folder, name), { force: true })
      if (written) return JSON.parse(written)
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
