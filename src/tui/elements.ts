import { createElement, type Element, insert, setProp } from "opentui:runtime-module:%40opentui%2Fsolid"
import { createRenderEffect, indexArray } from "opentui:runtime-module:solid-js"
import { gap, type Row, type Span, span } from "../report/row.ts"
import type { Screen } from "./screen.ts"

/** One run, as it is to be shown. */
export interface Drawing {
  runId: string
  rows: Row[]
  buttons: { name: string; press(): void }[]
}

interface Cell extends Span {
  press?(): void
}

const BOLD = 1
const LINE = { flexDirection: "row", flexShrink: 0, height: 1 }
const TEXT = { flexShrink: 0, wrapMode: "none", selectable: false }

/** Elements are updated in place: a click is lost if the one under the pointer has just been replaced. */
export function runsElement(drawings: () => Drawing[], style: object, screen: Screen): Element {
  const box = <Item>(props: object, items: () => Item[], child: (item: () => Item) => Element) =>
    element("box", props, indexArray(items, child))
  const line = (cells: () => Cell[]) => box(LINE, cells, (cell) => text(cell, screen))
  const run = (drawing: () => Drawing) => box({ flexShrink: 0, ...style }, () => linesOf(drawing(), screen), line)
  return box({ flexShrink: 0, gap: 1 }, drawings, run)
}

/** The buttons go under the title, where a sidebar that has to scroll still shows them. */
function linesOf({ rows, buttons }: Drawing, screen: Screen): Cell[][] {
  const lines = rows.map(({ spans, sessionId }): Cell[] =>
    spans.map((each) => ({ ...each, press: () => sessionId && screen.open(sessionId) })),
  )
  const buttonLine = buttons.flatMap(({ name, press }) => [{ ...span(`[${name}]`, "busy"), press }, gap(1)])
  return lines.toSpliced(1, 0, buttonLine)
}

function text(cell: () => Cell, screen: Screen): Element {
  const made = element("text", { ...TEXT, onMouseUp: () => cell().press?.() }, () => cell().text)
  createRenderEffect(() => {
    setProp(made, "fg", screen.colour(cell().tone))
    setProp(made, "attributes", cell().tone === "strong" ? BOLD : 0)
  })
  return made
}

/** In place of JSX, which the host does not compile under node_modules. */
function element(tag: "box" | "text", props: object, children: () => string | Element[]): Element {
  const made = createElement(tag)
  for (const [name, value] of Object.entries(props)) setProp(made, name, value)
  insert(made, children)
  return made
}
