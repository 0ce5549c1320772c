import type { Check, ContractEvent, FileStat, Flag, PutBack } from "../../engine/contract-events.ts"
import { dollars, joined, shortNumber } from "../format.ts"
import { block, bullets, type Content, html } from "./markup.ts"

const STAGES = {
  baseline: "Checks before round 1",
  round: "Checks",
  again: "Checks again",
  merge: "Checks after the merge",
}
const CHECK_TONES = { passed: "good", failed: "bad", flaky: "warning" }
const DIFF_TONES: Record<string, string> = { "+": "good", "-": "bad", "@": "busy" }

/** How a contract ended, and then its rounds in the order that things happened. */
export const contractRecord = (events: ContractEvent[]): Content => [outcome(events), events.map(entry)]

function outcome(events: ContractEvent[]): Content {
  const end = events.findLast(({ type }) => type !== "merging" && type !== "applied")
  if (end?.type !== "ended") return undefined
  const said = events.findLast((event) => event.type === "round.finished")?.summary
  const tests = end.files.filter(({ test, removed }) => test && removed > 0)
  return [
    html`<h3>Verdict: ${end.status}</h3><p>${end.message}</p>`,
    end.evidence && html`<h4>Evidence: ${end.evidence}</h4><p>${end.why}</p>`,
    tests.length > 0 && html`<h4>Edited tests</h4>${changes({ files: tests, diff: "" })}`,
    said && html`<h4>The worker said</h4>${block(said)}`,
    end.files.length > 0 && html`<h4>Changes</h4>${changes({ files: end.files, diff: "" })}`,
    end.undo && html`<h4>To undo</h4>${block(end.undo)}`,
    end.worktree && html`<p>The work is kept in <code>${end.worktree}</code>.</p>`,
    changes({ files: [], diff: end.diff }),
  ]
}

function entry(event: ContractEvent): Content {
  switch (event.type) {
    case "started":
      return [
        event.hint && html`<h3>Hint</h3>${block(event.hint)}`,
        event.whyInPlace && html`<h3>In place</h3><p>${event.whyInPlace}</p>`,
      ]
    case "applied":
      return html`<h3>Applied by you</h3>${event.undo && block(event.undo)}`
    case "chosen":
      return html`<h3>Taken, of the attempts</h3>`
    case "passed-over":
      return html`<h3>Another attempt was taken</h3>`
    case "crossed":
      return event.runs.map(({ command, passed, output = "" }) =>
        check({ command, result: passed ? "passed" : "failed", output }),
      )
    case "planned":
      return html`<h3>Tasks</h3>${bullets(event.tasks)}`
    case "checked":
      return html`<h4>${STAGES[event.stage]}</h4>${event.checks.map(check)}${guarded(event)}`
    case "round.started":
      return html`<h3>${joined([`Round ${event.round}`, event.model])}</h3>`
    case "round.finished": {
      const facts = joined([
        event.worker !== "finished" && `worker ${event.worker}`,
        `${shortNumber(event.tokens)} tokens`,
        dollars(event.cost),
      ])
      const damaged = bullets(event.damaged.map((path) => html`<b class="bad">Not put back</b> ${path}`))
      const ignored = bullets(event.ignored?.map((path) => html`<b>Stayed behind</b> <code>${path}</code>`) ?? [])
      return [
        html`<p class="muted">${facts}</p>`,
        block(event.summary),
        changes(event),
        guarded(event),
        damaged,
        ignored,
      ]
    }
    case "verified":
      return html`<h4>On the old tests and the old code</h4><p>${event.why}</p>${event.output && block(event.output)}${guarded(event)}`
    case "reviewed":
      return [
        html`<h4>Review: ${event.verdict}</h4><p>${event.reason}</p>`,
        event.onlyRead && html`<p class="muted">It ran nothing, as ${event.onlyRead}</p>`,
        event.command && block(event.command),
        event.unproved && html`<p><b class="warning">Not shown</b> ${event.unproved}</p>`,
      ]
    case "ended":
      return html`<h3>Ended: ${event.status}</h3><p>${event.message}</p>`
    default:
      return undefined
  }
}

function check({ command, result, output }: Pick<Check, "command" | "result" | "output">): Content {
  return html`<p><b class="${CHECK_TONES[result]}">${result}</b> <code>${command}</code></p>${output && block(output)}`
}

function guarded({ putBack, flags = [] }: { putBack: PutBack[]; flags?: Flag[] }): Content {
  const item = (title: string, { path, reason }: PutBack | Flag) =>
    html`<b class="warning">${title}</b> <code>${path}</code>: ${reason}`
  return bullets([...putBack.map((each) => item("Put back", each)), ...flags.map((each) => item("Flagged", each))])
}

function changes({ files, diff }: { files: FileStat[]; diff: string }): Content {
  const stats = files.map(
    ({ path, added, removed, test }) =>
      html`<code>${path}</code> <span class="good">+${added}</span> <span class="bad">−${removed}</span>${test && " (test)"}`,
  )
  const lines = diff.split(/(?<=\n)/).map((line) => html`<span class="${DIFF_TONES[line.charAt(0)]}">${line}</span>`)
  return [bullets(stats), diff && block(lines)]
}
