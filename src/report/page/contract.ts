import { isUndone } from "../../contract/delivered.ts"
import type { Check, ContractEvent, ContractEventOf, Flag, PutBack } from "../../engine/contract-events.ts"
import { Store } from "../../git/snapshots/store.ts"
import { endOf } from "../contract.ts"
import { counted, joined } from "../format.ts"
import { diffByFile } from "./diff.ts"
import { block, bullets, type Content, folded, frame, html } from "./markup.ts"
import { errorText, line } from "./result.ts"
import { faultIn, inRounds } from "./rounds.ts"
import { type Entries, type Entry, linkTo, markOf } from "./steps.ts"

type Described = ContractEventOf<"ended" | "round.finished">

/** Each diff that the journal holds only cut, whole. */
export type WholeDiffs = Map<ContractEvent, string>

const STAGES = {
  baseline: "Checks",
  round: "Checks",
  again: "Checks again",
  merge: "Checks after the merge",
}
const CHECK_TONES = { passed: "good", failed: "bad", flaky: "warning" }
/** With more contracts than this, each starts closed. */
const MAX_OPEN = 2

/** Without the run's folder, or with a damaged one, the page shows what the journal has. */
export async function wholeDiffs(entries: Entries, folder: string | undefined): Promise<WholeDiffs> {
  const diffs: WholeDiffs = new Map()
  for (const event of [...entries.values()].flatMap(({ step }) => step.contract)) {
    if (!folder || !("wholeDiff" in event) || !event.wholeDiff) continue
    const whole = await new Store(folder).get(event.wholeDiff).catch(() => undefined)
    if (whole) diffs.set(event, whole.toString())
  }
  return diffs
}

const wasPassedOver = ({ step }: Entry) => step.contract.some(({ type }) => type === "passed-over")

export const contractAddress = ({ number }: Entry) => `contract-${number}`

/** Each contract's verdict and rounds, beside its diff. */
export function contracts(entries: Entries, diffs: WholeDiffs, undoWords: Map<unknown, string>): Content {
  const all = [...entries.values()].filter(({ step }) => step.contract.length > 0)
  const hasWork = ({ step }: Entry) => step.contract.some(({ type }) => type === "started")
  const main = all.filter((entry) => hasWork(entry) && !wasPassedOver(entry))
  const cards = [...main, ...all.filter((entry) => !main.includes(entry))].map((entry) => {
    const address = contractAddress(entry)
    if (!hasWork(entry)) return folded(html`<b>${entry.name}</b>`, crossRuns(entry, entries), false, "contract")
    const sides = html`<div>${verdict(entry, rounds(entry, entries, diffs), undoWords)}</div><div>${work(entry, diffs)}</div>`
    const isOpen = main.includes(entry) && main.length <= MAX_OPEN
    return folded(title(entry), html`<div class="sides" id="${address}">${sides}</div>`, isOpen, "contract")
  })
  return cards.length > 0 && cards
}

function title(entry: Entry): Content {
  const { step, look } = entry
  const end = endOf(step)
  const tone = wasPassedOver(entry) ? "muted" : look.tone
  const facts = [
    wasPassedOver(entry) && "another attempt was taken",
    step.contract.some(({ type }) => type === "chosen") && "taken",
    isUndone(step.contract) && "undone",
    counted(inRounds(step.contract).length - 1, "round"),
    end && counted(end.files.length, "file"),
  ]
  return html`<span class="badge ${tone}">${end?.status ?? look.word}</span> <b>${step.label}</b> <span class="muted">${joined(facts)}</span>`
}

const titled = (heading: string, content: Content) => content && html`<h4>${heading}</h4>${content}`
const paragraph = (text: string | undefined) => text && html`<p class="said">${line(text)}</p>`
const paths = (list: string[]) => bullets([...new Set(list)].map((path) => html`<code>${path}</code>`))

function verdict(entry: Entry, rounds: Content, undoWords: Map<unknown, string>): Content {
  const events = entry.step.contract
  const end = endOf(entry.step)
  const started = events.findLast((event) => event.type === "started")
  const finished = events.filter((event) => event.type === "round.finished")
  const since = end ? events.slice(events.indexOf(end)) : []
  const applied = since.findLast((event) => event.type === "applied")
  const review = events.findLast((event) => event.type === "reviewed")
  const tests = end?.files.filter(({ test, removed }) => test && removed > 0) ?? []
  const isGone = isUndone(events) || (wasPassedOver(entry) && !applied)
  const undo = !isGone && (applied ?? end)?.undo
  return [
    titled("Verdict", paragraph(end?.message)),
    titled("Since then", bullets(since.flatMap((event) => deed(event) ?? []))),
    titled("Mission", started && html`<p class="said mission">${line(started.mission)}</p>`),
    titled("You added", bullets(events.flatMap((event) => (event.type === "wished" ? line(event.text) : [])))),
    titled(`Evidence: ${end?.evidence}`, paragraph(end?.why)),
    review && titled(`The last review: ${review.verdict}`, [paragraph(review.reason), onlyRead(review)]),
    titled("The reviewer's commands", reviewersCommands(events)),
    titled("Edited tests", paths(tests.map(({ path }) => path))),
    rounds,
    titled("The worker said", paragraph(finished.at(-1)?.summary)),
    titled("Stayed behind, as git ignores it", paths(finished.flatMap(({ ignored = [] }) => ignored))),
    titled("It worked in place", paragraph(started?.whyInPlace)),
    titled("The work is kept in", !isGone && !applied && end?.worktree && block(end.worktree)),
    titled("To undo", undo && block(undoWords.get(undo) ?? undo)),
  ]
}

function deed(event: ContractEvent): string | undefined {
  if (event.type === "committed") return `It was committed as ${event.commit.slice(0, 7)}.`
  if (event.type === "applied") return "You applied the work, with no check run."
  return event.type === "undone" ? "You took the work out." : undefined
}

const onlyRead = ({ onlyRead }: ContractEventOf<"reviewed">) =>
  onlyRead && html`<p class="warning">It ran nothing, as ${onlyRead}</p>`

/** Those that showed a fault, each with its latest result. */
function reviewersCommands(events: ContractEvent[]): Content {
  const failures = events.flatMap((event) => (event.type === "reviewed" && event.failure) || [])
  const runs = events.flatMap((event) => (event.type === "checked" ? event.checks : []))
  const latest = new Map(
    failures.map((check) => [check.command, runs.findLast((run) => run.command === check.command) ?? check]),
  )
  return latest.size > 0 && [...latest.values()].map((each) => check({ ...each, output: "" }))
}

function work({ step }: Entry, diffs: WholeDiffs): Content {
  const end = endOf(step)
  if (end) return titled("Changes", end.files.length > 0 ? changes(end, diffs) : paragraph("None."))
  const finished = step.contract.filter((event) => event.type === "round.finished")
  return finished.map((round) => titled(`Changes of round ${round.round}`, changes(round, diffs)))
}

const changes = (event: Described, diffs: WholeDiffs) => diffByFile(diffs.get(event) ?? event.diff, event.files)

function rounds({ step }: Entry, entries: Entries, diffs: WholeDiffs): Content {
  const events = step.contract
  const [before = [], ...played] = inRounds(events)
  const end = endOf(step)
  const workers = [...entries.values()].filter((each) => each.step.parent === step.id)
  const record = (round: ContractEvent[]) =>
    round.map((event) => [
      event !== end && happening(event),
      // What a reviewer ran belongs with its verdict.
      event.type === "reviewed" && reviewersRuns(workers, events.indexOf(event)),
      event.type === "round.finished" && end && played.length > 1 && changes(event, diffs),
    ])
  const items = played.map((round) => {
    const [start] = round.filter((event) => event.type === "round.started")
    const [from, fault] = [events.indexOf(round[0] as ContractEvent), faultIn(round)]
    const own = workers.filter(({ step: { placeInContract: at = 0 } }) => at > from && at <= from + round.length)
    const status = round.findLast((event) => event.type === "ended")?.status
    const word = fault?.word ?? status ?? (round === played.at(-1) ? "unfinished" : "not accepted")
    const head = html`<b>Round ${start?.round}</b> <span class="${word === "passed" ? "good" : "warning"}">${word}</span> <span class="muted">${start?.model}</span>${paragraph(fault?.reason)}`
    const steps = bullets(own.map((each) => [markOf(each.look), " ", linkTo(each)]))
    return folded(head, [record(round), steps], false, "round")
  })
  return titled("Rounds", [folded("Before round 1", record(before), played.length === 0, "round"), items])
}

/** The shell calls of the step that gave the verdict at that place in the record. */
function reviewersRuns(workers: Entry[], place: number): Content {
  const calls = workers.filter(({ step }) => step.placeInContract === place).flatMap(({ step }) => step.calls)
  return titled(
    "The reviewer's tool calls",
    bullets(calls.map(({ tool, input }) => html`${tool} <code>${input}</code>`)),
  )
}

function happening(event: ContractEvent): Content {
  switch (event.type) {
    case "started":
      return titled("Your hint", paragraph(event.hint))
    case "wished":
      return titled("You added", paragraph(event.text))
    case "planned":
      return titled("Tasks", bullets(event.tasks))
    case "checked":
      return titled(STAGES[event.stage], [event.checks.map(check), guarded(event)])
    case "round.finished": {
      const damaged = bullets(event.damaged.map((path) => html`<b class="bad">Not put back</b> ${path}`))
      return titled("The worker said", [paragraph(event.summary), guarded(event), damaged])
    }
    case "verified":
      return titled("On the old tests and the old code", [
        paragraph(event.why),
        event.output && frame(event.output),
        guarded(event),
      ])
    case "reviewed":
      return titled(`Review: ${event.verdict}`, [
        paragraph(event.reason),
        onlyRead(event),
        event.failure ? check(event.failure) : event.command && block(event.command),
        event.unproved && html`<p><b class="warning">Not shown</b> ${event.unproved}</p>`,
      ])
    case "contested":
      return titled("The worker contests", event.commands.map(block))
    case "rebased":
      return titled("In conflict with your changes", paths(event.conflicts))
    case "ended":
      return titled(`Ended: ${event.status}`, html`<div>${errorText(event.message)}</div>`)
    default:
      return undefined
  }
}

function crossRuns(entry: Entry, entries: Entries): Content {
  const nameOf = (id: string) => entries.get(id)?.name ?? id
  const runs = entry.step.contract.findLast((event) => event.type === "crossed")?.runs ?? []
  const items = runs.map(({ id, of, kind, command, passed, output = "" }) =>
    titled(
      `${nameOf(id)}, against the ${kind === "tests" ? "tests" : "reviewer's command"} of ${nameOf(of)}`,
      check({ command, result: passed ? "passed" : "failed", output }),
    ),
  )
  return html`<div id="${contractAddress(entry)}">${items}</div>`
}

function check({ command, result, output }: Pick<Check, "command" | "result" | "output">): Content {
  return html`<p class="said"><b class="${CHECK_TONES[result]}">${result}</b> <code>${command}</code></p>${output && frame(output)}`
}

function guarded({ putBack, flags = [] }: { putBack: PutBack[]; flags?: Flag[] }): Content {
  const item = (title: string, { path, reason }: PutBack | Flag) =>
    html`<b class="warning">${title}</b> <code>${path}</code>: ${reason}`
  return bullets([...putBack.map((each) => item("Put back", each)), ...flags.map((each) => item("Flagged", each))])
}
