import { bySeverity, counted, FINDING, flag, list, orNull, record, reportGaps, sentences, text, unlessEmpty } from './lib/common.js'
import { sortFiles } from './lib/files.js'
import { entries, hasFiles, literal, movedSecrets } from './lib/git.js'
import { checkPlaces, unplacedNote } from './lib/places.js'

export const meta = {
  name: 'audit',
  description: 'Puts one question to every file under a path. A later run pays only for the files that have changed',
  whenToUse: 'To check a whole folder for one kind of fault, once or every day',
  phases: [{ title: 'Audit', detail: 'One worker for each file' }],
  args: {
    type: 'object',
    properties: {
      question: { type: 'string', minLength: 1, description: 'What to look for. It may start with a folder, or end with "in" and one' },
      path: { type: 'string', description: 'A file or folder. The default is this folder' },
      include: { type: 'array', items: { type: 'string' }, description: 'Only names that end in one of these, such as ".py"' },
      max_files: { type: 'integer', minimum: 1, default: 200 },
    },
    required: ['question'],
    additionalProperties: false,
  },
}

const MAX_FINDINGS = 20
const ANSWER = record({
  findings: list(record(FINDING), { maxItems: MAX_FINDINGS }),
  undecided: text('What bears on the question and you could not tell. Usually empty'),
  examinedAll: flag('You could read and examine the whole file'),
})
const NOTHING = /^[\s-]*(none|nothing|n\/a|无|没有)?[\s.。]*$/i

async function readWords(words) {
  const [, folder, rest] = /^(\S+\/)\s+(.+)$/s.exec(words) ?? []
  if (folder) return { path: folder, question: rest }
  const [, question, last] = /^(.+?)\s+(?:in|under|on(?=\s+\S*\/))\s+([^\s?]+)\??$/s.exec(words) ?? []
  // What ends in a slash is meant as a folder. If it is mistyped, the whole project is not to be paid for.
  return last && (last.endsWith('/') || (await hasFiles(last))) ? { path: last, question } : { path: '.', question: words }
}

const { question, path } = args.path ? args : await readWords(args.question.trim())
if (/^((in|under|on)\s+)?\S*\/\S*$|^\.$/.test(question)) throw new Error(`Say what to look for, as in: /workflow audit lib/ Is any SQL built from user input?`)

const listed = entries(await sh`git ls-files -z --cached --others --exclude-standard -- ${literal(path)}`)
const endings = args.include?.map((ending) => ending.replace(/^\*/, '').toLowerCase()) ?? ['']
const wanted = [...new Set(listed)].filter((file) => endings.some((ending) => file.toLowerCase().endsWith(ending))).sort()
if (wanted.length === 0) throw new Error(`There are no such files under "${path}", apart from any that git ignores.`)
const { readable, skipped, rest } = await sortFiles(wanted, args.max_files, await movedSecrets(['HEAD']))
const files = readable.map(({ file }) => file)

phase('Audit')
const workerFor = (file) => ({ files: [file], agentType: 'explore', tools: ['read'] })
// A step rests on the question and on what it reads, so nothing else can take its answer out of the cache.
const audit = (file, options) =>
  agent(
    `Audit the attached file for this: ${question}

Report each place in it that the user would want to hear of, in the language of the question. If there is none, or the question does not apply to this file, give no findings.
Other files have their own auditors, so read one only if you cannot decide without it.`,
    { ...options, ...workerFor(file), schema: ANSWER },
  )
const answers = await mapParallel(readable, async ({ file, lines }) => {
  const first = await audit(file, { label: file, cache: true })
  // That answer is cached like any other, so each run tries anew.
  const second = first?.examinedAll === false && (await orNull(audit(file, { label: `again: ${file}` })))
  const answer = second?.examinedAll ? second : first
  if (!answer) return null
  const findings = answer.findings.map((finding) => ({ ...finding, file }))
  return { ...answer, findings: await checkPlaces(findings, (named) => (named === file ? lines : undefined), { label: file, cache: true, ...workerFor(file) }) }
})

const audited = files.map((file, index) => ({ file, ...answers[index] })).filter(({ findings }) => findings)
if (files.length > 0 && audited.length === 0) throw new Error('No file was audited, since every step failed.')
const findings = audited.flatMap(({ findings }) => findings).sort(bySeverity)
const full = audited.filter(({ findings }) => findings.length === MAX_FINDINGS).map(({ file }) => `${file}: it may have more than these ${MAX_FINDINGS} findings`)
const undecided = [...audited.flatMap(({ file, undecided }) => (NOTHING.test(undecided) ? [] : `${file}: ${undecided}`)), ...full]
const inPart = audited.filter(({ examinedAll }) => !examinedAll).map(({ file }) => `${file}: its worker did not examine all of it`)
const pastLimit = rest.map((file) => `${file}: past max_files, which is ${args.max_files}`)
const notAudited = [...files.filter((_, index) => !answers[index]).map((file) => `${file}: its step failed`), ...inPart, ...skipped.map(({ line }) => line), ...pastLimit]
reportGaps('Not audited', [...inPart, ...pastLimit, ...skipped.filter(({ isGap }) => isGap || files.length === 0).map(({ line }) => line), ...full])
const summary = sentences(
  `Audited ${audited.length - inPart.length} of ${counted(wanted.length, 'file')} under \`${path}\`: ${counted(findings.length, 'finding')}.`,
  unplacedNote(findings),
  undecided.length > 0 && `${undecided.length} undecided.`,
  notAudited.length > 0 && `${counted(notAudited.length, 'file')} not audited.`,
)
return { summary, question, findings, ...unlessEmpty({ undecided, notAudited }) }
