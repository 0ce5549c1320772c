import { writeFileSync } from "node:fs"
import { join } from "node:path"
import type { RunState } from "../../engine/state.ts"
import type { Bounds } from "../../report/text.ts"
import type { RunStore } from "../../runs/store.ts"

/** The most that a tool's output may be before the host cuts it. */
export interface OutputLimits {
  maxBytes: number
  maxLines: number
}

/** What does not fit in the chat goes into a file in the run's folder. */
export function boundsFor({ start }: RunState, store: RunStore, limits: OutputLimits): Bounds {
  function save(text: string, name: string) {
    const path = join(store.folder(start.runId), name)
    writeFileSync(path, text, { mode: 0o600 })
    return path
  }
  return { ...limits, save }
}
