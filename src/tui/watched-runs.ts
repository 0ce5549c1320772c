import type { RunState } from "../engine/state.ts"
import { markPanel } from "../runs/panel.ts"
import type { RunStore } from "../runs/store.ts"

const RUNS_FOLLOWED = 8

/** A project's latest runs, kept up to date from their journals, whichever process runs them. */
export class WatchedRuns {
  readonly directory: string
  /** Loaded by the first `refresh`, so that the TUI's start does not pay for it. */
  store: RunStore | undefined
  readonly #followed = new Map<string, { state?: RunState; end(): void }>()
  readonly #unmark: () => void

  constructor(directory: string) {
    this.directory = directory
    this.#unmark = markPanel(directory)
  }

  /** Picks up runs that have begun or been resumed, and lets go of old ones that have ended. */
  async refresh(): Promise<void> {
    this.store ??= new (await import("../runs/store.ts")).RunStore(this.directory)
    const latest = this.store.recent().slice(0, RUNS_FOLLOWED)
    const wanted = new Set(latest.map(({ runId }) => runId))
    for (const [runId, { state, end }] of this.#followed) {
      if (wanted.delete(runId) || state?.status === "running") continue
      end()
      this.#followed.delete(runId)
    }
    for (const runId of wanted) {
      const run: { state?: RunState } = {}
      const end = this.store.follow(runId, (state) => Object.assign(run, { state }))
      this.#followed.set(runId, Object.assign(run, { end }))
    }
  }

  /** The runs that these chats have going, oldest first, or else the one that they started last. */
  of(chatIds: string[]): RunState[] {
    const states = [...this.#followed.values()]
      .flatMap(({ state }) => (state?.start.chatId && chatIds.includes(state.start.chatId) ? state : []))
      .sort((a, b) => a.start.at - b.start.at)
    const running = states.filter(({ status }) => status === "running")
    return running.length > 0 ? running : states.slice(-1)
  }

  close(): void {
    for (const { end } of this.#followed.values()) end()
    this.#unmark()
  }
}
