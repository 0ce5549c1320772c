// What a goal's words may refer to: the end of the chat, what the user attached, and the last review's findings.
import { counted } from './common.js'

const headOf = ({ number, severity, file, line, title, fixedBy }) => `${number}. ${fixedBy ? '(fixed since) ' : ''}${severity ? `[${severity}] ` : ''}${file ? `${file}${line ? `:${line}` : ''}: ` : ''}${title}`
const part = (title, entries) => (entries.length > 0 ? [`# ${title}\n${entries.join('\n\n')}`] : [])

/** `chat()`, less the findings that the read rules withhold now: on a resume, they may not be the rules that it had. */
export async function readChat() {
  const all = { messages: [], files: [], pasted: [], pictures: [], findings: [], ...(await chat()) }
  const found = await fileInfo([...new Set(all.findings.flatMap(({ file }) => file ?? []))])
  const shown = (found ?? []).filter(({ type }) => type !== 'withheld').map(({ path }) => path)
  return { ...all, findings: all.findings.filter(({ file }) => !file || shown.includes(file)) }
}

/** Nothing if there is none. Without `inFull`, a finding is one line. */
export function textOf({ messages, pasted, findings, inFull }) {
  const parts = [
    ...part('The end of the chat', messages.map(({ from, text }) => `${from}: ${text}`)),
    ...pasted.flatMap(({ name, text }) => part(`Attached: ${name}`, [text])),
    ...part("The last review's findings", findings.map((each) => (inFull && each.detail ? `${headOf(each)}\n${each.detail}` : headOf(each)))),
  ]
  return parts.join('\n\n') || undefined
}

/** The hints to ask for, of the worker that reads it. With nothing to refer to there are none. */
export function hintsFor(said) {
  const hasAny = Object.values(said).some((each) => each.length > 0)
  return {
    ...(hasAny && { means: { description: 'If the goal points at the chat, an attachment or findings, as "fix that" does: what it asks for, in one or two sentences that stand alone. Else ""' } }),
    ...(said.findings.length > 0 && { findings: { description: "List: the numbers of the review's findings that the goal asks to mend. Else []" } }),
  }
}

/** Keeps the findings that the worker chose. If it did not choose, all stay, at a line each. */
export function narrowed(said, numbers) {
  if (numbers === undefined || numbers === null) return said
  const chosen = [numbers].flat().map(Number)
  return { ...said, inFull: true, findings: said.findings.filter(({ number }) => chosen.includes(number)) }
}

/** What the workers get of it, for the user to read. */
export function namesOf({ messages, files, pasted, pictures, findings }) {
  return [
    ...(messages.length > 0 ? [`${counted(messages.length, 'message')} of the chat`] : []),
    ...(findings.length > 0 ? [`the last review's ${findings.length > 1 ? 'findings' : 'finding'} ${findings.map(({ number }) => number).join(', ')}`] : []),
    ...files,
    ...pasted.map(({ name }) => name),
    ...pictures,
  ]
}
