// `fix`: merges the proved findings' tests and fixes, each as a contract with no model, and gives the other findings to a goal.
import { whyNotRun } from './authors.js'
import { settle } from './checks.js'
import { counted, inShort, sentences, unlessEmpty } from './common.js'
import { git } from './git.js'
import { EDIT_FAILED, editsIn } from './proof.js'

const USAGE = 'Type `fix` for the proved findings, `fix all`, or `fix 1,3`. A run id may follow.'
const MAX_DETAIL_CHARS = 1500

const named = (findings) => `${findings.length === 1 ? 'finding' : 'findings'} ${findings.map(({ number }) => number).join(', ')}`
const placeOf = ({ file, line }) => [file, line].filter(Boolean).join(':')
const isProved = ({ proof, test, fixDiff }) => proof === 'proved' && !!test && !!fixDiff

/** Nothing if the words do not start with "fix". */
export function readFix(words) {
  const [first, ...rest] = words.split(/[\s,，、]+/).filter(Boolean)
  if (first?.toLowerCase() !== 'fix') return undefined
  const review = /^\d{8}-/.test(rest.at(-1)) ? rest.pop() : undefined
  if (rest.length === 0 || rest.join().toLowerCase() === 'all') return { fix: rest.length === 0 ? 'proved' : 'all', review }
  const spans = rest.filter((word) => word !== 'and').map((word) => /^#?(\d{1,3})(?:-(\d{1,3}))?$/.exec(word))
  if (spans.length === 0 || spans.some((span) => !span || Number(span[2]) < Number(span[1]))) throw new Error(`Nothing was fixed. ${USAGE} To review with these words as the focus, give {"focus": "…"}.`)
  return { fix: spans.flatMap(([, from, to = from]) => Array.from({ length: to - from + 1 }, (_, at) => Number(from) + at)), review }
}

/** The command that checks the reviewed code out, unless it is. A branch may have been amended or rebased since, so its name counts too. */
export async function switchTo({ commit, branch } = {}) {
  if (!commit || (branch && branch === (await git('rev-parse', '--abbrev-ref', 'HEAD')))) return undefined
  if ((await sh`git merge-base --is-ancestor ${commit} HEAD`).ok) return undefined
  return branch ? `git switch ${branch}` : `git switch -c review-${commit.slice(0, 7)} ${commit.slice(0, 12)}`
}

/** What to offer after a review. */
export function fixWords(findings) {
  const numbers = (test) => findings.flatMap((finding, at) => (test(finding) ? at + 1 : []))
  const [proved, confirmed] = [numbers(isProved), numbers((finding) => finding.confirmed)]
  return [
    proved.length > 0 && `/review-changes fix ${proved.join(',')} (proved, so no model is needed)`,
    confirmed.length > proved.length && '/review-changes fix all',
    findings.length > proved.length && '/review-changes fix NUMBERS',
  ].filter(Boolean)
}

function chosen({ runId, findings }, fix) {
  const of = `the review ${runId}`
  if (findings.length === 0) throw new Error(`Nothing was fixed, as ${of} has no findings. For an earlier review, add its run id.`)
  const numbers = Array.isArray(fix) ? fix : findings.filter((each) => (fix === 'all' ? each.confirmed : isProved(each))).map(({ number }) => number)
  if (numbers.length === 0) throw new Error(`Nothing was fixed, as no finding of ${of} is ${fix === 'all' ? 'confirmed' : 'proved'}. To give some to a goal, name them, as in \`fix 1\`.`)
  const missing = numbers.find((number) => !findings[number - 1])
  if (missing !== undefined) throw new Error(`Nothing was fixed, as ${of} has ${counted(findings.length, 'finding')}, and no finding ${missing}. For another review, add its run id.`)
  const wanted = findings.filter(({ number }) => numbers.includes(number))
  const withheld = wanted.filter(({ isWithheld }) => isWithheld)
  if (withheld.length > 0) throw new Error(`Nothing was fixed, as your read rules withhold the file of ${named(withheld)}. Name only the others.`)
  return wanted
}

async function requireCheckedOut({ runId, folder, reviewed }) {
  if (folder) throw new Error(`Nothing was fixed, as the paths and commands of the review ${runId} are for the folder ${folder}. Run this there.`)
  const way = await switchTo(reviewed)
  if (way) throw new Error(`Nothing was fixed, as the code of the review ${runId} is not checked out. Run \`${way}\`, and then this again.`)
}

const newTestOf = ({ testFile, test }) => ({ file: testFile, text: test })
const runTest = (finding, label) => sh(finding.testCommand, { isolation: 'copy', edits: [newTestOf(finding)], label: `${label}: finding ${finding.number}` })

/** Whether a proved finding is mended is seen by running its test. For the others there is only the record. */
async function whyNotNeeded(finding) {
  const now = isProved(finding) && (await runTest(finding, 'test as it is'))
  if (now === null) throw new Error('The fixes were not applied, as editing is not allowed here. Run this from an agent that may edit, such as build.')
  if (now?.ok) return 'its test passes already'
  return (!now || now.exitCode === EDIT_FAILED) && finding.fixedBy && `run ${finding.fixedBy} has fixed it`
}

/** Other tests may have begun to fail since the review. */
async function suiteOf({ reviewed }, findings) {
  const settled = reviewed?.tests && (await settle(reviewed.tests, { job: goalFor(findings) }))
  return { command: settled?.command ?? reviewed?.tests, leftOut: settled?.leftOut ?? [] }
}

const applyProof = (finding, tests) =>
  contract({
    label: `finding ${finding.number}`,
    mission: `Fix: ${finding.title}\n\n${placeOf(finding)}: ${finding.detail ?? ''}`,
    edits: [newTestOf(finding), ...editsIn(finding.fixDiff)],
    test_command: [finding.testCommand, tests ?? []].flat(),
    test_paths: ['...', finding.testFile],
    task_list: false,
  })

/** It has no numbers, since the goal is also told of the latest review, which may be another. */
function goalFor(findings) {
  const lines = findings.map((finding) => `- ${placeOf(finding)}: ${finding.title}. ${(finding.detail ?? '').slice(0, MAX_DETAIL_CHARS)}`)
  return `Fix: ${findings.map(({ title }) => title).join('; ')}\n\nA review found this. Lines may have moved since.\n${lines.join('\n')}`
}

async function giveToGoal(findings) {
  const report = await workflow('goal', { goal: goalFor(findings), commit: false }).catch((error) => {
    problem(`The goal for ${named(findings)} failed: ${error.message}`)
  })
  const fixed = []
  for (const finding of report?.passed ? findings : []) {
    const now = isProved(finding) && (await runTest(finding, 'test after the goal'))
    if (!now || now.ok || now.exitCode === EDIT_FAILED) fixed.push(finding)
    else problem(`The goal passed, but the review's test of finding ${finding.number} still fails.`)
  }
  return { report: inShort(report), fixed }
}

export async function fixFindings({ fix, review: runId, prove }) {
  const review = await pastReview(runId)
  if (!review) throw new Error('Nothing was fixed, as no recent run of this project is a review. Run /review-changes first, or add the run id of an older one.')
  const wanted = chosen(review, fix)
  await requireCheckedOut(review)
  const ranUpTo = review.findings.some(isProved) && review.reviewed?.commit
  const whyNot = prove === false ? '"prove" is false' : await whyNotRun(`To fix ${named(wanted)}`, { prove, from: 'HEAD', ranUpTo })
  if (whyNot) throw new Error(`Nothing was fixed, as fixes are checked by running the tests, and ${whyNot}.`)

  const [applied, left, notes] = [[], [], []]
  let suite
  for (const finding of wanted) {
    const notNeeded = await whyNotNeeded(finding)
    const canApply = !notNeeded && isProved(finding)
    if (canApply) suite ??= await suiteOf(review, wanted)
    const report = canApply && (await applyProof(finding, suite.command).catch((error) => ({ error })))
    if (notNeeded) notes.push(`Finding ${finding.number} was left alone, as ${notNeeded}.`)
    else if (report?.error) problem(`Finding ${finding.number} was not fixed: ${report.error.message}`)
    else if (report?.passed) applied.push(finding)
    else left.push(finding)
    if (report && !report.passed && !report.error) notes.push(`The fix of finding ${finding.number} could not be used as it is, so it went to the goal. ${report.summary}`)
  }
  const goal = left.length > 0 ? await giveToGoal(left) : undefined
  const open = review.findings.filter((finding) => !wanted.includes(finding) && !finding.fixedBy)
  const summary = sentences(
    `Of the review ${review.runId}:`,
    applied.length > 0 && `${named(applied)} fixed as the review proposed, and ${applied.length === 1 ? 'its test passes' : 'their tests pass'} in your files${goal ? ';' : '.'}`,
    goal && `${named(left)} given to a goal, which ended as ${goal.report.status}.`,
    applied.length === 0 && !goal && 'nothing was changed.',
    ...notes,
    open.length > 0 && `Not asked for: ${named(open)}.`,
  )
  const fixed = [...applied, ...(goal?.fixed ?? [])].map(({ number }) => number).sort((a, b) => a - b)
  return { summary, review: review.runId, ...unlessEmpty({ fixed, leftOut: suite?.leftOut ?? [] }), goal: goal?.report }
}
