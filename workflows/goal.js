import { keepPassing, notYours, orStop, settle } from './lib/checks.js'
import { command, list, orNull, READER, record, SECRETS, SETUP, unlessEmpty } from './lib/common.js'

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
      review: { enum: ['run', 'read'], description: 'With read, the reviewer gets no shell' },
    },
    required: ['goal'],
    additionalProperties: false,
  },
}

// All but `tests` are hints. They have no type and no limit, so that no answer is refused for one: code takes what it can use.
const TERMS = record(
  { tests: list(command('One shell command'), { description: 'The command that runs the tests, and any other check that the goal names. Empty if there is none' }) },
  {
    others: { description: "List: the commands of the project's type check and linter, if it has them" },
    acceptance: { description: 'List: a few short facts that must be true when the goal is met' },
    changesBehaviour: { description: 'true if it needs behaviour that no existing test covers' },
    readFirst: { description: 'List: the few files that the work will change or depends on' },
    testHelpers: { description: 'List: paths of test helpers and test settings that are outside test folders' },
    setup: { description: SETUP.description },
    commit: { description: 'true only if the goal asks for a git commit of the finished work. Code makes it, so it is no acceptance line' },
    commitWords: { description: 'If so, the exact words of the goal that ask for it' },
  },
)
const MANIFESTS = ['package.json', 'deno.json', 'pyproject.toml', 'tox.ini', 'Cargo.toml', 'go.mod', 'composer.json', 'mix.exs', 'Rakefile', 'Makefile', 'justfile', 'CMakeLists.txt']
const MAX_LISTED = 80
/** More characters than this hold a part of the job too. */
const MAX_COMMIT_WORDS = 40
const ADD_TESTS = 'Add the first tests'
const GIVE_UP = 'Do nothing'
const EXAMPLE = '/goal {"goal": "…", "test_command": "…"}'

const texts = (value, most) => [...new Set([value].flat().flatMap((each) => (typeof each === 'string' && each.trim()) || []))].slice(0, most)
const paths = (value, most) => texts(value, most).map((path) => path.replace(/^\.(\/|$)/, ''))

const goal = args.goal.trim()
const given = texts(args.test_command)

async function listFiles() {
  const listed = await sh('git ls-files --cached --others --exclude-standard -z', { label: 'list the files', ifAllowed: true }).catch(() => null)
  return listed?.ok ? listed.stdout.split('\0').filter(Boolean) : undefined
}

/** The files nearest the top, which say most about a project. */
function topOf(files) {
  const top = files.map((path) => ({ path, depth: path.split('/').length })).sort((a, b) => a.depth - b.depth).slice(0, MAX_LISTED)
  return `${files.length > MAX_LISTED ? 'Some' : 'All'} of the project's files:\n${top.map(({ path }) => path).join('\n')}`
}

async function draft(label, about, { answered, tools = READER.tools, orElse } = {}) {
  const drafted = agent(
    `Someone else will carry out this goal in this project. Write down the terms by which their work is judged.

Goal: ${goal}

${about}
A command runs from this folder, once, with the project's own package manager or virtual environment. A check never watches, installs or rewrites files.
${tools.length > 0 ? 'Read only as much as you need. ' : ''}Write the acceptance lines in the language of the goal, and ask for nothing that it does not.
For example, "tests" could be ["uv run pytest"].`,
    { label, context: fileList, optionalFiles: given.length > 0 ? [] : MANIFESTS, tools, schema: TERMS },
  )
  const terms = (await orNull(drafted)) ?? orElse
  if (!terms) throw new Error('Nothing was changed, since the goal could not be turned into a contract.')
  // A goal such as "make the export faster" would start a program. It is a command only if the user has said so.
  const commands = (found) => texts(found, 3).filter((each) => each !== goal || each === answered)
  return { ...terms, label, ...(given.length > 0 ? { tests: given, others: [] } : { tests: commands(terms.tests), others: commands(terms.others) }) }
}

/** Runs each test command. One that fails goes back to the worker that drafted the terms. */
async function tried(terms, typed) {
  const [tests, leftOut] = [[], []]
  for (const each of terms.tests) {
    const settled = await settle(each, { job: goal, isGiven: typed.includes(each), worker: { from: terms.label, tools: READER.tools } })
    if (settled.isAbsent) continue
    tests.push(orStop(settled, EXAMPLE).command)
    leftOut.push(...settled.leftOut)
  }
  return { ...terms, tests, leftOut }
}

async function askForTests() {
  const question = `No tests were found in this project, so nothing could show that the goal is met. Type the command that checks it, or have the first tests added.`
  const answer = await ask(question, { label: 'no check was found', choices: [ADD_TESTS, GIVE_UP] })
  if (answer === GIVE_UP) throw new Error('Nothing was changed, since there is no check to run.')
  if (answer === ADD_TESTS) {
    const about = 'The project has no tests, and the work will add the first. Give the command that will run them, with a test runner that needs no install. Say where they go in an acceptance line.'
    return { ...(await draft('agree on a check', about)), leftOut: [] }
  }
  // The answer may be words too, so it is never run as it stands.
  const about = `No tests were found, so the user was asked how the work is to be checked. Give the command that their answer names or means, or none if it does not. They said:\n${answer}`
  return tried(await draft('agree on a check', about, { answered: answer.trim() }), [answer.trim()])
}

phase('Agree')
const files = await listFiles()
const fileList = files && topOf(files)
const REAL = 'Give only commands that it really has: a placeholder that only prints or fails is no test.'
const about =
  given.length > 0
    ? `The checks are given, so leave "tests" and "others" empty: ${given.join('; ')}`
    : `In "tests", give the command that runs the project's tests, going by the attached files. ${REAL}`
// The manifests nearly always show the checks. Tools would treble the request, and a weak model gets lost in them.
let terms = await tried(await draft('find the checks', about, { tools: fileList ? [] : READER.tools }), given)
if (terms.tests.length === 0 && fileList) terms = await tried(await draft('look further', `Find the project's checks, as in its CI configuration or README. ${REAL}`, { orElse: terms }), [])
if (terms.tests.length === 0) terms = await askForTests()
if (terms.tests.length === 0) throw new Error(`Nothing was changed, since there is no check to run. Give one: ${EXAMPLE}`)

const others = await keepPassing(terms.others.filter((each) => !terms.tests.includes(each)))
const checks = texts([...terms.tests, ...others.passing])
const leftOut = [...terms.leftOut, ...others.leftOut]
const acceptance = texts(terms.acceptance, 6)
if (terms.changesBehaviour === true) acceptance.push('A new test covers the new behaviour, and fails without it')
const named = files?.filter((path) => goal.includes(path) && goal.split(/[^\w./-]+|\.(?:\s|$)/).includes(path)) ?? []
const readFirst = paths([...named, ...paths(terms.readFirst)]).filter(Boolean)
// The work cannot pass by changing a test path, so one that may cover the code to be changed is not taken.
const helpers = paths(terms.testHelpers, 10).filter((path) => !path.startsWith('!') && ![...readFirst, ...MANIFESTS].some((file) => file.startsWith(path.split('*')[0])))
const commit = args.commit ?? terms.commit === true
const [commitWords] = commit && terms.commit === true ? texts(terms.commitWords) : []
const mission = (commitWords?.length <= MAX_COMMIT_WORDS && goal.replace(commitWords, '').replace(/^[\s,;，；]+|[\s,;.，；。]+$/g, '')) || goal
log([`Goal: ${mission}`, `Checks: ${checks.join('; ')}`, ...(commit ? ['Commit: once it passes'] : []), ...leftOut.map((line) => `Left out: ${line}`), ...acceptance.map((line) => `- ${line}`)].join('\n'))

phase('Work')
const report = await contract({
  label: 'goal',
  mission,
  test_command: checks,
  test_paths: ['...', ...helpers],
  edit_tests: args.edit_tests,
  setup_command: texts(terms.setup)[0],
  acceptance,
  constraints: notYours(terms.leftOut),
  read_first: readFirst.slice(0, 5),
  block_paths: SECRETS,
  task_list: false,
  review: args.review,
  commit,
  attempts: args.attempts,
  models: args.first && [args.first, 'inherit'],
  max_rounds: args.max_rounds,
})
return { ...report, goal, acceptance, ...unlessEmpty({ leftOut }) }
