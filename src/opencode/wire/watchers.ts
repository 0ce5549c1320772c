import type { SessionEvent } from "../driver.ts"
import { HOST_GONE } from "./turn.ts"

type Listener = (event: SessionEvent) => void

/** Who watches which session. A session's `Progress` lives as long as someone watches it. */
export class Watchers<Progress> {
  readonly #sessions = new Map<string, { listeners: Set<Listener>; progress: Progress }>()
  readonly #begin: () => Progress
  readonly #forget: (sessionId: string) => void

  /** `forget` is called when a session's last watch ends, for whatever else is kept about it. */
  constructor(begin: () => Progress, forget: (sessionId: string) => void) {
    this.#begin = begin
    this.#forget = forget
  }

  add(sessionId: string, listener: Listener): () => void {
    const session = this.#sessions.get(sessionId) ?? { listeners: new Set(), progress: this.#begin() }
    this.#sessions.set(sessionId, session)
    session.listeners.add(listener)
    return () => {
      if (!session.listeners.delete(listener) || session.listeners.size > 0) return
      this.#sessions.delete(sessionId)
      this.#forget(sessionId)
    }
  }

  progress(sessionId: string): Progress | undefined {
    return this.#sessions.get(sessionId)?.progress
  }

  emit(sessionId: string, event: SessionEvent): void {
    for (const listener of [...(this.#sessions.get(sessionId)?.listeners ?? [])]) listener(event)
  }

  lose(sessionIds: Iterable<string> = this.#sessions.keys()): void {
    for (const id of [...sessionIds]) this.emit(id, { type: "lost", message: HOST_GONE })
  }
}
