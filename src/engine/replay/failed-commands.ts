import { append } from "../../util/lists.ts"
import type { EventOf, RunEvent } from "../events.ts"

export const isFailedCommand = (kind: string | undefined, value: unknown) => kind === "sh" && Object(value).ok === false

/**
 * The ids of the commands that failed, and that nothing has been built on: no step that waited for one has finished,
 * or was interrupted after a tool call. The cause may have been mended since, so they run again.
 */
export function commandsToRetry(events: readonly RunEvent[]): string[] {
  const queued = new Map<string, EventOf<"step.queued">>()
  /** By the step whose end completed the join. */
  const joined = new Map<string | undefined, string[]>()
  for (const event of events) {
    if (event.type !== "step.queued") continue
    queued.set(event.id, event)
    for (const id of event.joins ?? []) append(joined, event.after, id)
  }
  const builtOn = new Set<string>()
  const seen = new Set<string>()
  const retried: string[] = []
  for (const event of events.toReversed()) {
    if ((event.type !== "step.finished" && event.type !== "step.called") || seen.has(event.id)) continue
    seen.add(event.id)
    const step = queued.get(event.id)
    if (event.type === "step.finished") {
      if (event.outcome.status !== "done") continue
      if (isFailedCommand(step?.kind, event.outcome.value) && !builtOn.has(event.id)) {
        retried.push(event.id)
        continue
      }
    }
    const pending = [(queued.get(step?.parent ?? "") ?? step)?.after]
    for (let id = pending.pop(); id || pending.length > 0; id = pending.pop()) {
      if (!id || builtOn.has(id)) continue
      builtOn.add(id)
      pending.push(queued.get(id)?.after, ...(joined.get(id) ?? []))
    }
  }
  return retried
}
