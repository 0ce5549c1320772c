import { command, flag, list, record, SECRETS } from './lib/common.js'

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
    },
    required: ['goal'],
    additionalProperties: false,
  },
}

const [COMMAND, TEXT] = [command('One command'), { type: 'string' }]
const TERMS = record({
  tests: list(COMMAND, { maxItems: 3, description: 'Shell commands that run the tests, and any other check that the goal names. Empty if there is none' }),
  others: list(COMMAND, { maxItems: 3, description: "The project's type check and linter, if it has them" }),
  acceptance: list(TEXT, { maxItems: 6, description: 'What must be true when the goal is met, each a short fact that a reviewer can check' }),
  changesBehaviour: flag('Whether it needs behaviour that no existing test covers'),
  readFirst: list(TEXT, { maxItems: 8, description: 'The files that whoever does the work should read first' }),
})
const ADD_TESTS = 'Add the first tests'
const GIVE_UP = 'Do nothing'

const goal = args.goal.trim()
const given = [args.test_command ?? []].flat().filter((command) => command.trim())

async function draft(label, about, answered) {
  const terms = await agent(
    `Someone else will carry out this goal in this project. Write down the terms by which their work is judged.

Goal: ${goal}

${about}
A command runs from this folder, once, with the project's own package manager or virtual environment. It never watches, installs or rewrites files.
Read only as much of the code as you need. Write the acceptance lines in the language of the goal, and ask for nothing that it does not.`,
    { label, tools: ['read', 'grep', 'glob', 'list'], schema: TERMS },
  )
  if (!terms) throw new Error('Nothing was changed, since the goal could not be turned into a contract.')
  // A goal such as "make the export faster" would start a program. It is a command only if the user has said so.
  const isWords = (each) => each === goal && each !== answered
  const commands = (found) => [...new Set(found.map((each) => each.trim()))].filter((each) => each && !isWords(each))
  return { ...terms, tests: commands(terms.tests), others: commands(terms.others) }
}

async function askForTests() {
  const question = `No tests were found in this project, so nothing could show that the goal is met. Type the command that checks it, or have the first tests added.`
  const answer = await ask(question, { label: 'no check was found', choices: [ADD_TESTS, GIVE_UP] })
  if (answer === GIVE_UP) throw new Error('Nothing was changed, since there is no check to run.')
  // The answer may be words too, so it is never run as it stands.
  return draft(
    'agree on a check',
    answer === ADD_TESTS
      ? `The project has no tests, and the work will add the first. Give the command that will run them, with a test runner that needs no install. Say where they go in an acceptance line.`
      : `No tests were found, so the user was asked how the work is to be checked. Give the command that their answer names or means, or none if it does not. They said:\n${answer}`,
    answer.trim(),
  )
}

phase('Agree')
let terms = await draft(
  'find the checks',
  given.length > 0
    ? `The checks are given, so leave "tests" and "others" empty: ${given.join('; ')}`
    : `Find the project's checks in its manifest, Makefile, CI configuration, AGENTS.md and README. Give only commands that it really has: a placeholder that only prints or fails is no test.`,
)
if (given.length > 0) terms = { ...terms, tests: given, others: [] }
if (terms.tests.length === 0) terms = await askForTests()
if (terms.tests.length === 0) {
  throw new Error('Nothing was changed, since there is no check to run. Give one: /goal {"goal": "…", "test_command": "…"}')
}

// A linter that fails already would have the worker mend what nobody asked for.
const checks = [...terms.tests]
const leftOut = []
for (const command of terms.others.filter((each) => !checks.includes(each))) {
  const { ok } = await sh(command, { label: `try: ${command}` })
  if (ok) checks.push(command)
  else leftOut.push(command)
}

const acceptance = terms.acceptance.filter((line) => line.trim())
if (terms.changesBehaviour) acceptance.push('A new test covers the new behaviour, and fails without it')
log(
  [
    `Goal: ${goal}`,
    `Checks: ${checks.join('; ')}`,
    ...(leftOut.length > 0 ? [`Left out, as failing already: ${leftOut.join('; ')}`] : []),
    ...acceptance.map((line) => `- ${line}`),
  ].join('\n'),
)

phase('Work')
const report = await contract({
  label: 'goal',
  mission: goal,
  test_command: checks,
  acceptance,
  read_first: terms.readFirst.filter((path) => path.trim()),
  block_paths: SECRETS,
})
return { ...report, goal, acceptance, ...(leftOut.length > 0 && { checksLeftOutAsFailingAlready: leftOut }) }
