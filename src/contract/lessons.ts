import { appendFileSync, existsSync } from "node:fs"
import { join } from "node:path"
import type { ContractEventOf } from "../engine/contract-events.ts"
import { textOf } from "../git/files.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import type { OpenContract } from "./open.ts"
import { lastLines } from "./output.ts"
import { directoryOf } from "./workspace.ts"

const LESSONS_FILE = "ai_lessons.md"
const MAX_LESSON_CHARS = 6000

/** The newest notes, in whole lines, if the user's rules let a model read them. */
export function readLessons({ context, workspace: { home } }: OpenContract): string {
  const file = join(directoryOf(home), LESSONS_FILE)
  const text = context.mayShow(file, directoryOf(home)) ? textOf(file).trim() : ""
  return text.length > MAX_LESSON_CHARS ? text.slice(-MAX_LESSON_CHARS).replace(/^.*\n/, "") : text
}

/** The notes are drawn from what was recorded, not from what a worker claims to have learnt. */
export async function appendLessons(
  { spec, history, context, workspace: { home } }: OpenContract,
  end: ContractEventOf<"ended">,
) {
  const file = join(directoryOf(home), LESSONS_FILE)
  try {
    await context.permitEdit(directoryOf(home), file)
  } catch (error) {
    if (!(error instanceof UserError)) throw error
    return context.note(`No lessons were written. ${error.message}`)
  }
  const failures = history.all("checked").flatMap(({ stage, checks }) => (stage === "round" ? checks : []))
  const mistakes = new Set([
    ...history.putBack.map(({ path, reason }) => `Put back: ${path} (${reason})`),
    ...history.all("reviewed").flatMap(({ verdict, reason }) => (verdict === "no" ? `Rejected: ${reason}` : [])),
    ...failures.flatMap(({ result, output }) => (result === "failed" ? `Failed on the way: ${lastLines(output)}` : [])),
  ])
  const notes = [
    `Outcome: ${end.status}, in round ${history.round}. Checks: ${listed([...new Set(failures.map((c) => c.command))])}`,
    ...[...mistakes].slice(0, 5),
    ...(end.files.length > 0 ? [`Changed: ${listed(end.files.map(({ path }) => path))}`] : []),
  ]
  const title = `## ${new Date().toISOString().slice(0, 10)} ${oneLine(spec.mission, 100)}`
  const lines = notes.map((note) => `- ${oneLine(note, 300)}\n`)
  appendFileSync(file, `${existsSync(file) ? "\n" : ""}${title}\n${lines.join("")}`)
}
