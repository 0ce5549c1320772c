import type { Element } from "opentui:runtime-module:%40opentui%2Fsolid"
import { createMemo, createSignal, onCleanup } from "opentui:runtime-module:solid-js"
import type { RunState } from "../engine/state.ts"
import { inLines, layOut, span } from "../report/row.ts"
import { type Room, treeRows } from "../report/tree.ts"
import { messageOf } from "../util/errors.ts"
import { oneLine } from "../util/text.ts"
import { ACTIONS, type Action } from "./actions.ts"
import { type Drawing, runsElement } from "./elements.ts"
import type { Screen } from "./screen.ts"
import { WatchedRuns } from "./watched-runs.ts"

const FRAME_MS = 500
/** The host's sidebar has this width inside, in both versions. */
const SIDEBAR_COLUMNS = 36
/** What the host's title, context and footer take of the sidebar. */
const SIDEBAR_ROWS_TAKEN = 18
const LOG_ROWS = 16
const STRIP = { maxColumns: 100, rows: 5 }

/** The chat's runs: in the sidebar, or in a strip by the prompt while the sidebar is hidden. */
export class Panel {
  readonly #screen: Screen
  readonly #frame = createSignal(0)
  readonly #timer = setInterval(() => this.#refresh(), FRAME_MS)
  #runs: WatchedRuns | undefined
  #sidebars = 0

  constructor(screen: Screen) {
    this.#screen = screen
  }

  sidebar(): Element {
    this.#sidebars++
    onCleanup(() => this.#sidebars--)
    return this.#view({}, () => {
      const states = this.#states()
      const rows = Math.max(8, Math.floor((this.#screen.size().rows - SIDEBAR_ROWS_TAKEN) / states.length))
      return states.map((state) => this.#drawing(state, { columns: SIDEBAR_COLUMNS, rows }))
    })
  }

  strip(): Element {
    return this.#view({ paddingLeft: 2, paddingBottom: 1 }, () => {
      const state = this.#states().at(-1)
      if (this.#sidebars > 0 || state?.status !== "running") return []
      const columns = Math.min(this.#screen.size().columns - 8, STRIP.maxColumns)
      return [this.#drawing(state, { columns, rows: STRIP.rows })]
    })
  }

  /** On the run with that id, or on the one that the person picks of the chat's. */
  async perform(action: Action, runId?: string): Promise<void> {
    const screen = this.#screen
    const states = this.#states().filter((state) => action.isFor(state))
    const choices = states.map(({ start }) => ({
      title: oneLine(start.name, 40),
      value: start.runId,
      footer: start.runId,
    }))
    if (states.length === 0) return screen.toast(`This chat has no workflow to ${action.name}.`)
    const chosen = runId ?? (states.length > 1 ? await screen.choose("Which run?", choices) : choices[0]?.value)
    const state = states.find(({ start }) => start.runId === chosen)
    if (!state || !this.#runs?.store) return
    await action.perform(state, screen, this.#runs.store).catch((error) => screen.toast(messageOf(error)))
  }

  close(): void {
    clearInterval(this.#timer)
    this.#runs?.close()
  }

  async #refresh(): Promise<void> {
    try {
      const directory = this.#screen.directory()
      if (directory !== this.#runs?.directory) {
        this.#runs?.close()
        this.#runs = undefined
        if (directory) this.#runs = new WatchedRuns(directory)
      }
      if (this.#screen.session()) await this.#runs?.refresh()
    } catch {
      // The project is on another machine, or its runs cannot be read. The server's toasts then tell of them.
    }
    this.#frame[1]((frame) => frame + 1)
  }

  /** In a worker's session, the runs are those of the chat above it. */
  #states(): RunState[] {
    const chats: string[] = []
    for (let id = this.#screen.session(); id; id = this.#screen.parentOf(id)) chats.push(id)
    return this.#runs?.of(chats) ?? []
  }

  #drawing(state: RunState, room: Room): Drawing {
    const rows = treeRows(state, room, Date.now())
    const log = (state.status === "running" && state.logs.at(-1)?.text) || ""
    // One line is progress, and is left to the sidebar. More are meant to be read, as a goal's terms are.
    const lines = log.includes("\n") ? log.split("\n", LOG_ROWS).flatMap((line) => inLines(line, room.columns)) : []
    const shown = lines.length === 0 && log && room.rows > STRIP.rows ? [log] : lines
    for (const line of shown.slice(0, Math.min(LOG_ROWS, room.rows)))
      rows.push({ spans: layOut([span(line, "muted")], "", room.columns) })
    const { runId } = state.start
    const actions = ACTIONS.filter((action) => action.isFor(state))
    return {
      runId,
      rows,
      buttons: actions.map((action) => ({ name: action.name, press: () => this.perform(action, runId) })),
    }
  }

  /** The screen is touched only when it would look different. */
  #view(style: object, draw: () => Drawing[]): Element {
    const atEachFrame = () => {
      this.#frame[0]()
      return draw()
    }
    const drawings = createMemo(atEachFrame, undefined, { equals: (a, b) => JSON.stringify(a) === JSON.stringify(b) })
    return runsElement(drawings, style, this.#screen)
  }
}
