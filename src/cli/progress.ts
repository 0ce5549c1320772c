import type { RunEvent } from "../engine/events.ts"
import type { Run } from "../engine/run.ts"
import type { RunState } from "../engine/state.ts"
import { holdText, joined, STATUS_LOOKS, shownStatusOf, spending, stepRemark, stepTime } from "../report/format.ts"
import { widthOf } from "../report/row.ts"
import { treeRows } from "../report/tree.ts"
import { withoutCommands } from "../util/actions-log.ts"
import { oneLine, plain } from "../util/text.ts"
import { columnsOf, type Output, paint } from "./paint.ts"

const FRAME_MS = 125
const MAX_ROWS = 40

/** A run's progress: a live tree on a terminal, and a line for each change elsewhere. */
export class Progress {
  readonly #stream: Output
  readonly #isLive: boolean
  #state: RunState | undefined
  /** The widths of the tree's rows that are on the screen. */
  #drawn: number[] = []
  /** Lines that go above the tree at its next frame. */
  #unsaid = ""
  #isAside = false

  constructor(stream: Output, { TERM } = process.env) {
    this.#stream = stream
    this.#isLive = Boolean(stream.isTTY) && TERM !== "dumb"
  }

  /** Resolves when the run has ended. */
  async show(run: Pick<Run, "state" | "events" | "subscribe" | "done">): Promise<void> {
    const tell = (event: RunEvent) => {
      const line = this.#isLive && event.type !== "log" ? undefined : lineFor(event, run.state)
      if (line !== undefined) this.say(line)
    }
    this.#state = run.state
    run.events.slice(run.events.indexOf(run.state.start)).forEach(tell)
    run.subscribe(tell)
    const timer = this.#isLive ? setInterval(() => this.#draw(), FRAME_MS) : undefined
    await run.done
    clearInterval(timer)
    this.#draw()
    if (this.#isLive) this.#stream.write("\n")
  }

  say(line: string): void {
    this.#unsaid += `${withoutCommands(plain(line))}\n`
    if (!this.#isLive) this.#draw()
  }

  /** Leaves the screen to a prompt until it has been answered. */
  async aside<T>(prompt: () => Promise<T>): Promise<T> {
    this.#draw({ withTree: false })
    this.#isAside = true
    try {
      return await prompt()
    } finally {
      this.#isAside = false
      if (this.#state?.status === "running") this.#draw()
    }
  }

  #draw({ withTree = this.#isLive } = {}): void {
    if (this.#isAside) return
    const stream = this.#stream
    const room = { columns: columnsOf(stream), rows: Math.min((stream.rows || 24) - 2, MAX_ROWS) }
    const rows = withTree && this.#state ? treeRows(this.#state, room, Date.now()) : []
    // In a window that has been narrowed, the old rows have wrapped.
    const height = this.#drawn.reduce((sum, width) => sum + Math.ceil(width / (stream.columns || 80)), 0)
    const erase = height > 0 ? `\r\x1b[${height}A\x1b[J` : ""
    // Wrapping is off for the tree, as some East Asian terminals draw its marks two cells wide.
    const tree = rows.length > 0 ? `\x1b[?7l${paint(rows, stream)}\x1b[?7h` : ""
    stream.write(erase + this.#unsaid + tree)
    this.#drawn = rows.map(({ spans }) => widthOf(spans))
    this.#unsaid = ""
  }
}

function lineFor(event: RunEvent, state: RunState): string | undefined {
  switch (event.type) {
    case "run.started":
      return `run ${event.runId}: ${oneLine(event.name, 80)}`
    case "phase":
      return `phase: ${oneLine(event.title, 200)}`
    case "log":
      return `log: ${event.text.replaceAll("\n", "\n  ")}`
    case "note":
      return event.isWarning ? `warning: ${event.text}` : undefined
    case "loop.round":
      return `loop: ${oneLine(event.label, 200)} (round ${event.round}/${event.max})`
    case "run.held":
      return holdText(event.hold, event.at)
    case "run.released":
      return state.holds.size === 0 ? "going on" : undefined
    case "step.started":
    case "step.reused":
    case "step.finished":
      return stepLine(event, state)
    case "step.activity":
      return event.activity === "running" ? undefined : stepLine(event, state)
    default:
      return undefined
  }
}

function stepLine({ id, at, type }: RunEvent & { id: string }, state: RunState): string | undefined {
  const step = state.steps.get(id)
  if (!step) return undefined
  const remark = stepRemark(step)
  const cost = type === "step.finished" && joined([stepTime(step, at), spending(step.usage)])
  const facts = joined([cost, step.inPlaceOf && `on ${oneLine(step.model ?? "", 80)}`, remark && oneLine(remark, 300)])
  return joined([`${STATUS_LOOKS[shownStatusOf(step)].word}: ${oneLine(step.label, 200)}`, facts && `(${facts})`], " ")
}
