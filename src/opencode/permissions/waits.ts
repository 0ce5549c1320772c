import type { CallWait } from "../../engine/host.ts"

/** News of a reply that was given elsewhere takes a moment to come, and the call is running by then. */
const NEWS_MS = 1000

/** Tells of the times in which a worker's calls wait for a permission. */
export class Waits {
  readonly #open = new Map<string, CallWait>()
  readonly #tell: (wait: CallWait) => void

  constructor(tell: (wait: CallWait) => void) {
    this.#tell = tell
  }

  asked(requestId: string, callId: string | undefined): void {
    if (!callId) return
    const wait = { callId, from: Date.now() }
    this.#open.set(requestId, wait)
    this.#tell(wait)
  }

  /** Call before the answer is sent. */
  answering(requestId: string, to = Date.now()): void {
    const wait = this.#open.get(requestId)
    this.#open.delete(requestId)
    if (wait) this.#tell({ ...wait, to })
  }

  replied(requestId: string): void {
    this.answering(requestId, Date.now() - NEWS_MS)
  }

  endAll(): void {
    for (const requestId of this.#open.keys()) this.replied(requestId)
  }
}
