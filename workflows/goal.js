import { settleAll } from './lib/checks.js'
import { command, list, NO_OR, orNull, READER, record, SECRETS, texts, unlessEmpty } from './lib/common.js'
import { hintsFor, namesOf, narrowed, readChat, textOf } from './lib/meant.js'
import { askForChecks, findChecks, HOW_CHECKS_RUN, listFiles, MANIFESTS, topOf } from './lib/project.js'

export const meta = {
  name: 'goal',
  description: "Works on a goal until the project's checks pass and a reviewer agrees that it is done",
  whenToUse: 'For a coding task that should be finished, and not just attempted',
  phases: [
    { title: 'Agree', detail: 'The checks, and what "done" means' },
    { title: 'Work', detail: 'Rounds of work, each checked by running the checks' },
  ],
  args: {
    type: 'object',
    properties: {
      goal: { type: 'string', minLength: 1, description: 'What is to be done, in any language' },
      test_command: { type: ['string', 'array'], items: { type: 'string' }, description: 'Looked up, if left out' },
      edit_tests: { type: 'boolean', description: 'Lets tests that fail now pass by changes to the tests. Only if the user says so' },
      attempts: { type: ['integer', 'array'], minimum: 1, maximum: 8, items: { type: 'string' }, minItems: 1, maxItems: 8, description: 'How many workers attempt it at once, or a model for each' },
      first: { type: 'string', description: "A cheap model for round 1. Later rounds and the review use the session's" },
      max_rounds: { type: 'integer', minimum: 1 },
      commit: { type: 'boolean', description: 'Commits the work once it has passed. Only if the user says so' },
      confirm: { type: 'boolean', description: 'Has the user approve or change the terms before any work' },
      review: { enum: ['run', 'read'], description: 'With read, the reviewer gets no shell' },
    },
    required: ['goal'],
    additionalProperties: false,
  },
}

// All are hints. They have no type and no limit, so that no answer is refused for one: code takes what it can use.
const HINTS = {
  acceptance: { description: 'List: a few short facts that must be true when the goal is met' },
  changesBehaviour: { description: 'true if it needs behaviour that no existing test covers' },
  readFirst: { description: 'List: the few files that the work will change or depends on' },
  tests: { description: 'List: shell commands that the goal itself says must pass. Mostly []' },
  testHelpers: { description: 'List: paths of test helpers and test settings that are outside test folders' },
  subject: { description: 'A commit subject for the work, under 60 characters' },
  commit: { description: 'true only if the goal asks for a git commit of the finished work. Code makes it, so it is no acceptance line' },
  commitWords: { description: 'If so, the exact words of the goal that ask for it' },
}
const ALL_CHECKS = list(command('One shell command'), { minItems: 1, description: 'All the checks: as they were, unless the user asks for others' })
/** More characters than this hold a part of the job too. */
const MAX_COMMIT_WORDS = 40
/** An attached file is paid for on every turn, so in a longer one the worker looks up what it needs. */
const MAX_ATTACHED_BYTES = 16_000
const [APPROVE, CHANGE, GIVE_UP, ADD_TESTS] = ['Approve the terms', 'Change them', 'Do nothing', 'Add the first tests']
const EXAMPLE = '/goal {"goal": "…", "test_command": "…"}'
const reader = { tools: READER.tools }

const paragraphs = (...parts) => parts.filter(Boolean).join('\n\n') || undefined
const paths = (value, most) => texts(value, most).map((path) => path.replace(/^\.(\/|$)/, ''))

const goal = args.goal.trim()
const given = texts(args.test_command)

async function draft(label, prompt, options, required = {}) {
  const drafted = await orNull(agent(prompt, { label, ...options, tools: [], schema: record(required, { ...hintsFor(said), ...HINTS }) }))
  if (!drafted) throw new Error('Nothing was changed, since the goal could not be turned into a contract.')
  return { ...drafted, label }
}

/** A goal such as "make the export faster" would start a program. It is a command only if the user has said so. */
function tried(checks, typed) {
  const isCommand = (each) => each !== goal || typed.includes(each)
  return settleAll({ ...checks, tests: checks.tests.filter(isCommand), others: checks.others.filter(isCommand) }, { job: goal, typed, example: EXAMPLE })
}

async function askForTests() {
  const question = `No tests were found in this project, so nothing could show that the goal is met. Type the command that checks it, or have the first tests added.`
  const answer = await ask(question, { label: 'no check was found', choices: [ADD_TESTS, GIVE_UP] })
  if (answer === GIVE_UP) throw new Error('Nothing was changed, since there is no check to run.')
  const agree = async (task) => (await askForChecks('agree on a check', `The goal: ${goal}\n\n${task}`, { reader, ...reader, context: fileList })) ?? { tests: [], others: [] }
  if (answer === ADD_TESTS) {
    const { tests } = await agree('The project has no tests, and the work will add the first. Give the command that will run them, with a test runner that needs no install.')
    return { tests: tests.filter((each) => each !== goal), others: [], leftOut: [], notYours: [] }
  }
  // The answer may be words too, so it is never run as it stands.
  return tried(await agree(`No tests were found, so the user was asked how the work is to be checked. Give the command that their answer names or means, or none if it does not. They said:\n${answer}`), [answer.trim()])
}

/** What code can use of a draft. */
function termsOf(drafted, checks) {
  const meant = narrowed(said, drafted.findings)
  const named = files?.filter((path) => goal.includes(path) && goal.split(/[^\w./-]+|\.(?:\s|$)/).includes(path)) ?? []
  const ofFindings = meant.inFull ? meant.findings.map(({ file }) => file) : []
  const readFirst = paths([...said.files, ...named, ...ofFindings, ...paths(drafted.readFirst)]).filter(Boolean)
  const commit = args.commit ?? drafted.commit === true
  const [commitWords] = commit && drafted.commit === true ? texts(drafted.commitWords) : []
  const words = (commitWords?.length <= MAX_COMMIT_WORDS && goal.replace(commitWords, '').replace(/^[\s,;，；]+|[\s,;.，；。]+$/g, '')) || goal
  return {
    words,
    understood: 'means' in hintsFor(said) ? texts(drafted.means).find((each) => each !== goal) : undefined,
    meant,
    commit,
    subject: texts(drafted.subject)[0],
    checks: [...checks.tests, ...checks.others],
    leftOut: checks.leftOut,
    acceptance: [...texts(drafted.acceptance, 6), ...(drafted.changesBehaviour === true ? ['A new test covers the new behaviour, and fails without it'] : [])],
    readFirst: readFirst.slice(0, Math.max(5, said.files.length)),
    // The work cannot pass by changing a test path, so one that may cover the code to be changed is not taken.
    helpers: paths(drafted.testHelpers, 10).filter((path) => !path.startsWith('!') && ![...readFirst, ...MANIFESTS].some((file) => file.startsWith(path.split('*')[0]))),
  }
}

function shown({ words, understood, meant, checks, commit, leftOut, acceptance }) {
  const lines = { Goal: words, 'Understood as': understood, With: namesOf(meant).join('; '), Checks: checks.join('; '), Commit: commit && 'once it passes' }
  const heads = Object.entries(lines).flatMap(([name, text]) => (text ? `${name}: ${text}` : []))
  return [...heads, ...leftOut.map((line) => `Left out: ${line}`), ...acceptance.map((line) => `- ${line}`)].join('\n')
}

/** Gives the user's own words, or APPROVE or GIVE_UP. With no default, a run that nobody watches stops here, and can be resumed. */
async function askAbout(terms, number) {
  const answer = await ask(`${shown(terms)}\n\nWork under these terms?`, { label: `approve terms ${number}`, choices: [APPROVE, CHANGE, GIVE_UP] })
  return answer === CHANGE ? ask('What should change in the terms?', { label: `feedback on terms ${number}` }) : answer
}

phase('Agree')
const files = await listFiles()
const fileList = files && topOf(files)
const said = await readChat()
const found = await findChecks(files, { given, reader })
let drafted = await draft(
  'write the terms',
  `Someone else will carry out this goal in this project. Write down the terms by which their work is judged.

Goal: ${goal}

Write the acceptance lines in the language of the goal, and ask for nothing that it does not.`,
  { context: paragraphs(fileList, textOf(said), said.files.length > 0 && `Attached files: ${said.files.join(', ')}`), pictures: said.pictures },
)
const hinted = given.length > 0 ? [] : texts(drafted.tests, 3).filter((each) => NO_OR.test(each) && each !== goal)
let checks = await tried({ ...found, hinted }, given)
if (checks.tests.length === 0) checks = await askForTests()
if (checks.tests.length === 0) throw new Error(`Nothing was changed, since there is no check to run. Give one: ${EXAMPLE}`)

let terms = termsOf(drafted, checks)
for (let number = 1; args.confirm; number++) {
  const answer = await askAbout(terms, number)
  if (answer === APPROVE) break
  if (answer === GIVE_UP) {
    problem('The terms were not approved.')
    return { summary: 'Nothing was changed.', passed: false, terms: shown(terms) }
  }
  const prompt = `The user was shown these terms:\n${shown(terms)}\n\nThey say: ${answer}\n\nGive all the terms again, changed to suit. ${HOW_CHECKS_RUN}`
  drafted = await draft(`change the terms ${number}`, prompt, { from: drafted.label }, { checks: ALL_CHECKS })
  const wanted = texts(drafted.checks)
  const added = await tried({ tests: wanted.filter((each) => !terms.checks.includes(each)), others: [], worker: { ...reader, from: drafted.label } }, [])
  const kept = terms.checks.filter((each) => wanted.includes(each))
  const both = (key) => [...checks[key], ...added[key]]
  if (kept.length + added.tests.length > 0) checks = { tests: texts([...kept, ...added.tests]), others: [], leftOut: both('leftOut'), notYours: both('notYours') }
  terms = termsOf(drafted, checks)
}
log(shown(terms))

phase('Work')
const { words, understood, meant, acceptance, leftOut } = terms
const long = ((await fileInfo(terms.readFirst)) ?? []).filter(({ path, bytes }) => bytes > MAX_ATTACHED_BYTES && !said.files.includes(path)).map(({ path }) => path)
const report = await contract({
  label: 'goal',
  mission: understood ? `${understood}\n\nIn the user's words: ${words}` : words,
  context: paragraphs(textOf(meant), long.length > 0 && `Long files that may matter: ${long.join(', ')}`),
  pictures: meant.pictures.length > 0 ? meant.pictures : undefined,
  test_command: terms.checks,
  test_paths: ['...', ...terms.helpers],
  edit_tests: args.edit_tests,
  setup_command: found.setup,
  acceptance,
  constraints: checks.notYours,
  read_first: terms.readFirst.filter((path) => !long.includes(path)),
  block_paths: SECRETS,
  task_list: false,
  review: args.review,
  commit: terms.commit,
  subject: terms.subject,
  attempts: args.attempts,
  models: args.first && [args.first, 'inherit'],
  max_rounds: args.max_rounds,
})
return { ...report, goal, understood, acceptance, ...unlessEmpty({ leftOut }) }
