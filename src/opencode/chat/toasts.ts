import type { Run } from "../../engine/run.ts"
import { holdText } from "../../report/format.ts"
import { hasPanel } from "../../runs/panel.ts"
import { cutMiddle, oneLine, plain } from "../../util/text.ts"
import type { ChatAdapter } from "./adapter.ts"

const MIN_GAP_MS = 3000
const VARIANTS = { completed: "success", partial: "warning", stopped: "warning", failed: "error" } as const

/** Where no panel shows the run: its start, its phases if they are not too close together, its holds and warnings, logs of several lines, and its end. */
export function toastProgress(run: Run, { toast, directory }: ChatAdapter): void {
  if (hasPanel(directory)) return
  const name = oneLine(run.state.start.name, 40)
  let shownAt = run.state.start.at
  toast(`Workflow ${name} started`, "info")
  for (const text of run.state.warnings) toast(text, "warning")
  run.subscribe((event) => {
    if (event.type === "note" && event.isWarning) toast(event.text, "warning")
    if (event.type === "run.ended") toast(`Workflow ${name}: ${event.status} (run ${run.id})`, VARIANTS[event.status])
    if (event.type === "run.held") toast(`${name} is ${holdText(event.hold, event.at)}`, "warning")
    if (event.type === "log" && event.text.includes("\n")) toast(plain(cutMiddle(event.text, 800)), "info")
    if (event.type !== "phase" || event.at - shownAt < MIN_GAP_MS) return
    shownAt = event.at
    toast(`${name}: ${oneLine(event.title, 60)}`, "info")
  })
}
