import { counted, orNull, record, sentences, text } from './lib/common.js'

export const meta = {
  name: 'attempts',
  description: "Has several workers attempt one contract, and merges the work that passes most of the others' tests",
  whenToUse: 'Only when the user asks for several attempts. For a sentence, use goal with attempts',
  args: {
    type: 'object',
    description: "A contract's keys",
    properties: {
      mission: { type: 'string' },
      attempts: { type: ['integer', 'array'], minimum: 1, maximum: 8, items: { type: 'string' }, minItems: 1, maxItems: 8, default: 3, description: 'How many, or a model for each' },
    },
    required: ['mission', 'test_command'],
  },
}

const MAX_DIFF_CHARS = 20_000

const { attempts, ...terms } = args
const models = Array.isArray(attempts) ? attempts : Array(attempts).fill(undefined)
if (models.length === 1) return contract({ ...terms, models: models[0] ?? terms.models })
if (terms.branch || terms.isolation || terms.merge === false)
  throw new Error('Attempts work in copies, and the best is merged. Leave out branch, isolation and merge, or attempts.')

const named = (name) => sentences(terms.label, name)
const termsOf = (at) => ({ ...terms, label: named(`attempt ${at + 1}`), models: models[at] ?? terms.models, merge: 'later' })

const ended = await Promise.allSettled(models.map((_, at) => contract({ ...termsOf(at), lessons: false })))
if (ended.every(({ status }) => status === 'rejected')) throw ended[0].reason
const all = ended.map(({ value, reason }, at) => ({ number: at + 1, report: value ?? { status: 'failed', summary: reason?.message ?? 'It was skipped.' } }))
const among = all.flatMap(({ report }) => report.id ?? [])
const passed = all.filter(({ report }) => report.passed && report.taken !== false)
const taken = all.find(({ report }) => report.taken)
const { runs = [], diffs = {} } = taken || passed.length > 1 ? await contract({ ...terms, label: named('compare the attempts'), among }) : {}

const runsOf = ({ report }) => runs.filter(({ id }) => id === report.id)
const failuresOf = (attempt) => runsOf(attempt).filter((run) => !run.passed)
const nameOf = ({ of, kind }) => `the ${kind === 'tests' ? 'tests' : "reviewer's command"} of ${all.find(({ report }) => report.id === of).number}`

/** Tests that several attempts fail, and only their author passes, may be the one right test or the one wrong one. */
function isInDoubt({ of, kind }) {
  const results = runs.filter((run) => run.of === of && run.kind === 'tests')
  return kind === 'tests' && results.length > 1 && results.every((run) => !run.passed)
}

async function best() {
  const score = (attempt) => failuresOf(attempt).filter((run) => !isInDoubt(run)).length
  const fewest = Math.min(...passed.map(score))
  const tied = passed.filter((attempt) => score(attempt) === fewest).sort((a, b) => failuresOf(a).length - failuresOf(b).length)
  if (passed.length === 1) return { winner: tied[0], why: 'It alone passed.' }
  if (tied.length === 1) return { winner: tied[0], why: "It passed most of the others' tests." }
  if (new Set(tied.map(({ report }) => diffs[report.id])).size === 1) return { winner: tied[0], why: 'The best made the same change.' }
  const context = tied.map((attempt) => {
    const failures = failuresOf(attempt).map((run) => `It fails ${nameOf(run)}:\n${run.output}`)
    return [`# Attempt ${attempt.number}`, diffs[attempt.report.id].slice(0, MAX_DIFF_CHARS), ...failures].join('\n')
  })
  const answer = await orNull(
    agent(
      `These attempts at one mission all passed its checks and a review. Choose the one that is most surely right, and then the simplest. Where one fails another's tests, decide by the mission whether the test or the code is wrong.\n\nMission: ${terms.mission}`,
      { label: named('break the tie'), context: context.join('\n\n'), tools: [], schema: record({ attempt: { enum: tied.map(({ number }) => number) }, reason: text('One sentence') }) },
    ),
  )
  if (!answer) return { winner: tied[0], why: 'No model broke the tie.' }
  return { winner: all[answer.attempt - 1], why: `A model broke the tie: ${answer.reason}` }
}

const table = (winner) =>
  all.map((attempt) => ({
    attempt: sentences(String(attempt.number), models[attempt.number - 1]),
    status: attempt === winner ? 'taken' : attempt.report.status,
    passes: runsOf(attempt).length > 0 ? `${runsOf(attempt).length - failuresOf(attempt).length} of ${runsOf(attempt).length}` : '',
    fails: failuresOf(attempt).map(nameOf).join(', '),
    tokens: attempt.report.usage?.tokens ?? 0,
    apply: (attempt !== winner && attempt.report.apply) || '',
  }))

if (!taken && passed.length === 0) {
  const { report } = all.find(({ report }) => report.apply) ?? all.find(({ report }) => report.id) ?? all[0]
  const summary = `None of ${counted(all.length, 'attempt')} passed. ${all.map(({ number, report }) => `${number}: ${report.summary}`).join(' ')}`
  const wasNotNeeded = all.every(({ report }) => report.status === 'unchanged' && report.rounds.length === 0)
  if (wasNotNeeded) return report
  problem(summary)
  return { passed: false, status: report.status, summary, evidence: 'none', attempts: table() }
}

const { winner, why } = taken ? { winner: taken } : await best()
const report = await contract({ ...termsOf(winner.number - 1), label: named(`merge attempt ${winner.number}`), among, take: winner.report.id })
const summary = sentences(`Attempt ${winner.number} of ${all.length} was taken.`, why, report.summary)
const total = (key) => all.reduce((sum, attempt) => sum + ((attempt === winner ? report : attempt.report).usage?.[key] ?? 0), 0)
const usage = { tokens: total('tokens'), cost: Number(total('cost').toFixed(4)) }
return { attempts: table(winner), ...report, summary, usage, id: undefined, taken: undefined }
