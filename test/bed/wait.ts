import { setTimeout as sleep } from "node:timers/promises"

type Nothing = undefined | null | false

/** Polls until `look` finds something. `what` completes "Gave up waiting for". */
export async function until<T>(
  what: string | (() => string),
  look: () => T | Nothing | Promise<T | Nothing>,
  timeoutMs = Number(process.env.PATIENCE_MS ?? 60_000),
): Promise<T> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(40)) {
    const found = await look()
    if (found !== undefined && found !== null && found !== false) return found
  }
  throw new Error(`Gave up waiting for ${typeof what === "string" ? what : what()}`)
}

export interface Gate {
  open(): void
  opened: Promise<void>
}

export function gate(): Gate {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}

/** Holds every caller until `count` of them are waiting, which proves that they were in flight together. */
export function barrier(count: number): () => Promise<void> {
  const { open, opened } = gate()
  let arrived = 0
  return () => {
    if (++arrived >= count) open()
    return opened
  }
}
