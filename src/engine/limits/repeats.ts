import type { ToolCall } from "../host.ts"
import { digest } from "../replay/saved.ts"

const MAX_REPEATS = 6

/** Notices a worker that goes round in circles: the same calls with the same results, and nothing new between them. */
export class Repeats {
  readonly #known = new Set<string>()
  /** How often each call has come since the last new one. */
  readonly #counts = new Map<string, number>()
  #wasTold = false
  /** The tool of the call that has come too often. */
  tool: string | undefined

  see({ tool, input, output, status }: ToolCall): void {
    // A call that fails in the same words has brought nothing new, whatever its input was.
    const key = digest([tool, output, status === "done" && input])
    if (!this.#known.has(key)) {
      this.#known.add(key)
      this.#counts.clear()
      this.#wasTold = false
      this.tool = undefined
    }
    const count = (this.#counts.get(key) ?? 0) + 1
    this.#counts.set(key, count)
    if (count >= MAX_REPEATS) this.tool = tool
  }

  /** Starts the count again for a worker that is about to be told. Gives false if it has been told already. */
  tell(): boolean {
    if (this.#wasTold) return false
    this.#wasTold = true
    this.#counts.clear()
    this.tool = undefined
    return true
  }
}
