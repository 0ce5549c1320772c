import { whyNotRun } from './lib/authors.js'
import { findChanges } from './lib/changes.js'
import { bySeverity, counted, FINDING, flag, list, orNull, READER, record, reportGaps, sentences, text, unlessEmpty } from './lib/common.js'
import { fixFindings, fixWords, readFix, switchTo } from './lib/fix.js'
import { git } from './lib/git.js'
import { checkPlaces, unplacedNote } from './lib/places.js'
import { canCopy, findRunner, prove } from './lib/proof.js'
import { commitOf, readWords } from './lib/span.js'

export const meta = {
  name: 'review-changes',
  description: 'Reviews a branch by concern, challenges each finding, and proves the serious ones with a failing test',
  whenToUse: 'Before a commit or a pull request',
  phases: [
    { title: 'Review', detail: 'One reviewer for each concern' },
    { title: 'Merge', detail: 'Findings about the same fault become one' },
    { title: 'Challenge', detail: 'Another worker tries to refute each' },
    { title: 'Prove', detail: 'A test that fails, and passes with a fix, in a copy of the project' },
  ],
  args: {
    type: ['object', 'string', 'integer'],
    description: "A pull request's number, a ref, a range, a path or a focus. With nothing, the branch against its base, with uncommitted work. Afterwards: fix 1,3",
    properties: {
      base: { type: 'string', description: 'The commit or branch to compare with, or a range' },
      pr: { type: 'integer', minimum: 1, description: 'The number of a pull request' },
      remote: { type: 'string', description: 'Where it is. By default upstream, or else origin' },
      path: { type: 'string', description: 'Only changes to this file or folder' },
      focus: { type: 'string', description: 'What to look at most closely' },
      concerns: { type: 'array', items: { type: 'string' }, minItems: 1 },
      prove: { type: 'boolean', description: "With false, none of the project's code is run. With true, other people's commits are run without a question: only if the user says so" },
      fix: { anyOf: [{ enum: ['proved', 'all'] }, { type: 'array', items: { type: 'integer' }, minItems: 1 }], description: 'Reviews nothing, and fixes findings of the last review: a list of their numbers, "proved" or "all"' },
      review: { type: 'string', description: 'With fix, the run id of another review' },
    },
    additionalProperties: false,
    default: {},
  },
}

const CONCERNS = [
  'correctness: wrong results, missed edge cases, races, broken callers, code that does not do what its commit message says',
  'security: injection, missing checks, leaked secrets',
  'tests: changed behaviour with no test, and tests that cannot fail',
  'design: needless complexity, duplicated logic, slow paths',
]
const MAX_FINDINGS = 10
const MAX_CHALLENGES = 30
const MAX_PROOFS = 6

const FINDINGS = record({ findings: list(record({ file: text('As the list of files has it'), ...FINDING }), { maxItems: MAX_FINDINGS }) })
const DUPLICATES = record({ groups: list(list({ type: 'integer' })) })
const CHALLENGE = record({
  reason: text('Three sentences at most'),
  real: { type: 'boolean' },
  testable: flag('It is wrong behaviour that a test could show, and not a matter of design or of missing tests'),
})

async function readArgs() {
  if (typeof args === 'object') return { ...args, ref: args.base }
  const words = String(args).trim()
  const isBranch = words === 'fix' && (await commitOf(words))
  return (!isBranch && readFix(words)) || readWords(words)
}

const given = await readArgs()
if (given.review && !given.fix) throw new Error('"review" names the run whose findings are to be fixed. Add "fix", or leave it out.')
if (given.fix) return fixFindings(given)
const { focus, concerns = CONCERNS } = given
const { title, messages, parts, skipped, commit, tip, tipName, base, linesOf } = await findChanges(given)
if (parts.length + skipped.length === 0) {
  return { summary: `Nothing has changed ${title}. Give another base, or HEAD~1 for the last commit.`, findings: [], refuted: [] }
}

const notShown = skipped.length > 0 ? `Changed too, and not shown:\n${skipped.slice(0, 30).map(({ line }) => line).join('\n')}\n\n` : ''
// All steps about one part get the same context, files and tools, so the provider bills them once.
const about = ({ names, diff, files }) => ({
  context: `Commit messages:\n${messages || '(none)'}\n\nFiles under review:\n${names.join('\n')}\n\n${notShown}${diff}`,
  files,
  commit,
  ...READER,
})

phase('Review')
const jobs = parts.flatMap((part, index) =>
  concerns.map((concern) => ({ part, concern, name: concern.split(':')[0] + (parts.length > 1 ? ` (part ${index + 1})` : '') })),
)
const reviews = await mapParallel(jobs, async ({ part, concern, name }) => {
  const review = await agent(
    `Review these changes: the diff, whose numbers are the lines of the new files, and any attached files, which are new or have no diff. Keep to one concern, ${concern}.${focus ? `\nThe user asks you to focus on: ${focus}` : ''}
Read the code around them as needed.
Report only faults that these changes bring in and that you can point to, by their line in the new file. No findings is a good answer.
"high" is a wrong result, lost data or a security hole in ordinary use; "medium" is the same in a rare case; all else is "low".`,
    { label: `review: ${name}`, ...about(part), schema: FINDINGS },
  )
  return review && { findings: await checkPlaces(review.findings, linesOf, { label: name, ...about(part) }) }
})
const lost = jobs.filter((_, index) => !reviews[index])
if (jobs.length > 0 && lost.length === jobs.length) throw new Error('Nothing was reviewed, since every reviewer failed.')
const withheld = skipped.flatMap(({ withheld }) => withheld ?? [])
const full = jobs.filter((_, index) => reviews[index]?.findings.length === MAX_FINDINGS).map(({ name }) => `${name}: any faults past the first ${MAX_FINDINGS}`)
const notReviewed = [...lost.map(({ name, part }) => `${name}: its reviewer failed, on ${part.names.join(', ')}`), ...full, ...skipped.map(({ line }) => line)]
reportGaps('Not reviewed', [...full, ...skipped.filter(({ isGap, withheld }) => isGap || (withheld && parts.length === 0)).map(({ line }) => line)])
const claimed = jobs
  .flatMap(({ part }, index) => reviews[index]?.findings.map((finding) => ({ finding, part })) ?? [])
  .sort((a, b) => bySeverity(a.finding, b.finding))
const reported = claimed.filter(({ finding }) => !finding.notPlaced)
const unplaced = claimed.flatMap(({ finding }) => (finding.notPlaced ? { ...finding, proof: 'unchecked' } : []))

phase('Merge')
const duplicates =
  reported.length > 1 &&
  (await orNull(
    agent('Group the numbers of the findings that describe the same fault. Leave out a finding that has no duplicate.', {
      label: 'merge duplicates',
      context: reported.map(({ finding }, number) => ({ number, ...finding })),
      tools: [],
      schema: DUPLICATES,
    }),
  ))
// Each finding goes to the first, and so the most severe, of its group. It is still named there, as the grouping may be wrong.
const groups = (duplicates?.groups ?? []).map((group) => group.filter((number) => reported[number]))
function keeperOf(number) {
  const first = Math.min(number, ...groups.filter((group) => group.includes(number)).flat())
  return first === number ? number : keeperOf(first)
}
const keepers = reported.map((_, number) => keeperOf(number))
const mergedInto = (keeper) =>
  reported.flatMap(({ finding: { file, line, title } }, number) => (number !== keeper && keepers[number] === keeper ? `${file}:${line}: ${title}` : []))
const distinct = reported
  .flatMap((each, number) => (keepers[number] === number ? { ...each, merged: unlessEmpty({ alsoReportedAs: mergedInto(number) }) } : []))
  // A step's name has no number, as the findings get theirs only once some have been refuted.
  .map((each) => ({ ...each, place: `${each.finding.file}:${each.finding.line}`.slice(-140) }))
  .map((each, index, all) => {
    const before = all.slice(0, index).filter(({ place }) => place === each.place).length
    return { ...each, name: before > 0 ? `${each.place} (${before + 1})` : each.place }
  })

phase('Challenge')
const challenges = await mapParallel(distinct.slice(0, MAX_CHALLENGES), ({ finding, part, name }) =>
  agent(
    `A reviewer of these changes claims this fault: ${finding}
Try to refute it. Read the code, its callers and its tests. It is real only if you can trace how it happens, and the docs, callers, tests, commit messages or plain sense call for something else.`,
    { label: `challenge: ${name}`, ...about(part), schema: CHALLENGE },
  ),
)
const judged = distinct.map((each, index) => ({ ...each, challenge: challenges[index] }))
const standing = judged.filter(({ challenge }) => challenge?.real !== false)

phase('Prove')
const serious = standing.filter(({ finding, challenge }) => challenge?.testable && finding.severity !== 'low')
async function whyNotProve() {
  if (given.prove === false) return 'proofs were turned off'
  if (!(await canCopy())) return 'editing is not allowed, or the project could not be copied'
  return whyNotRun(`To prove ${counted(serious.length, 'finding')}`, { prove: given.prove, from: base.commit, commit })
}
const whyNot = serious.length === 0 ? 'no finding needs one' : await whyNotProve()
const runner = whyNot ? { why: whyNot } : await findRunner(serious.map(({ finding }) => finding.file), commit)
const proofs = await mapParallel(runner.why ? [] : serious, async ({ finding, name }, index) =>
  index < MAX_PROOFS ? prove(finding, { runner, name, from: `challenge: ${name}`, messages, base, commit }) : { why: `one run tries ${MAX_PROOFS} proofs` },
)

const findings = standing.map((each) => {
  const { why, isDisputed, ...evidence } = proofs[serious.indexOf(each)] ?? {}
  const proof = evidence.test ? 'proved' : each.challenge ? 'argued' : 'unchecked'
  const title = isDisputed ? `Disputed: ${each.finding.title}` : each.finding.title
  return { ...each.finding, title, proof, confirmed: proof !== 'unchecked' && !isDisputed, ...each.merged, ...evidence, ...(why && { notProvedBecause: why }) }
})
const refuted = judged
  .filter((each) => !standing.includes(each))
  .map(({ finding: { file, line, title }, challenge, merged }) => ({ file, line, title, reason: challenge.reason, ...merged }))
const disputed = proofs.filter((proof) => proof?.isDisputed).length
const tally = ['proved', 'argued', 'unchecked']
  .map((proof) => [findings.filter((finding) => finding.proof === proof).length, proof])
  .flatMap(([count, proof]) => (count > 0 ? `${count} ${proof}` : []))

const summary = sentences(
  `Reviewed ${counted(parts.flatMap(({ names }) => names).length, 'file')} changed ${title}${focus ? `, with a focus on "${focus}"` : ''}.`,
  distinct.length > 0 ? `${findings.length} of ${distinct.length} findings stand${tally.length > 0 ? `: ${tally.join(', ')}` : ''}.` : unplaced.length === 0 && 'No findings in what was reviewed.',
  unplacedNote(unplaced),
  disputed > 0 && `${disputed} of the argued ones may be no fault, since the try at a proof spoke against ${disputed === 1 ? 'it' : 'them'}.`,
  serious.length > 0 && runner.why && `No proof was tried, as ${runner.why}.`,
  runner.ran?.size > 0 && `The code under review was run, in copies of the project, by ${[...runner.ran].map((command) => `\`${command}\``).join(', ')}.`,
  ...(runner.leftOut ?? []).map((line) => `Left out when fixes were checked: ${line}.`),
  withheld.length > 0 && `Your read rules withheld ${withheld.slice(0, 3).join(', ')}${withheld.length > 3 ? ` and ${withheld.length - 3} more` : ''}.`,
  notReviewed.length > 0 && `The review is not complete: see "Not reviewed".`,
)
// In this order every view numbers them.
const all = [...findings, ...unplaced].sort(bySeverity)
const branch = tipName && /^refs\/heads\/(.*)/.exec(await git('rev-parse', '--symbolic-full-name', tipName))?.[1]
const reviewed = { commit: tip || undefined, branch, tests: runner.all }
const checkOut = commit && all.length > 0 && (await switchTo(reviewed))
return { summary, findings: all, refuted, ...unlessEmpty({ notReviewed, next: [checkOut, ...fixWords(all)].filter(Boolean) }), reviewed }
