// Holds the places that a model names against the files.
import { counted, list, orNull, record, text } from './common.js'

const PLACES = record({ places: list(record({ number: { type: 'integer' }, file: text('Its path from this folder'), line: { type: 'integer' } })) })

async function check(finding, linesOf) {
  const file = finding.file.replace(/^\.\//, '')
  const lines = file.trim() ? await linesOf(file) : undefined
  if (lines === undefined) return { ...finding, notPlaced: `"${file}" is no text file that may be read` }
  // A fault in a file that is now empty or deleted has no line to point to.
  if (lines === 0) return { ...finding, file, line: 1 }
  if (finding.line >= 1 && finding.line <= lines) return { ...finding, file }
  return { ...finding, file, isInFile: true, notPlaced: `${file} has ${counted(lines, 'line')}, and no line ${finding.line}` }
}

/**
 * `linesOf` gives how many lines a file has, or nothing if there is no such file. A `worker` is asked once for the right places.
 * A finding that still has none loses its line, is not `confirmed`, and says why in `notPlaced`.
 */
export async function checkPlaces(findings, linesOf, worker) {
  const checked = []
  for (const finding of findings) checked.push(await check(finding, linesOf))
  const wrong = checked.flatMap(({ title, detail, notPlaced }, number) => (notPlaced ? { number, title, detail, notPlaced } : []))
  if (wrong.length === 0) return checked
  const prompt = `These findings name places that do not exist. Give the real file and line of each, and leave out one that has none.\n${JSON.stringify(wrong)}`
  const answer = await orNull(agent(prompt, { ...worker, label: `find the lines: ${worker.label}`, schema: PLACES }))
  for (const { number } of wrong) {
    const place = answer?.places.find((each) => each.number === number)
    const mended = place && (await check({ ...findings[number], file: place.file, line: place.line }, linesOf))
    const { file, line, isInFile, ...rest } = checked[number]
    checked[number] = mended && !mended.notPlaced ? mended : { ...(isInFile && { file }), ...rest, confirmed: false }
  }
  return checked
}

export function unplacedNote(findings) {
  const count = findings.filter(({ notPlaced }) => notPlaced).length
  return count > 0 && `${counted(count, 'finding')} named no real place, and ${count === 1 ? 'is' : 'are'} not confirmed.`
}
