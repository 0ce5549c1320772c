import { keepPassing, notYours, orStop, settle } from './lib/checks.js'
import { command as commandField, flag, READER, record, SECRETS, texts, unlessEmpty } from './lib/common.js'
import { findChecks, listFiles } from './lib/project.js'

export const meta = {
  name: 'fix-tests',
  description: 'Fixes the code until the tests pass, with the tests as they are, and has the fix reviewed',
  whenToUse: 'When tests fail, and the tests are right',
  phases: [
    { title: 'Find', detail: 'The test command, if none is given' },
    { title: 'Fix', detail: 'Rounds of work, each checked by running the tests' },
  ],
  args: {
    type: ['object', 'string'],
    description: 'What to fix, in words, or the test command. Without a command, one is looked up',
    properties: {
      mission: { type: 'string', description: 'What to fix, in any language' },
      test_command: { type: 'string' },
      max_rounds: { type: 'integer', minimum: 1, default: 8 },
      allow_paths: { type: 'array', items: { type: 'string' }, minItems: 1 },
    },
    additionalProperties: false,
    default: {},
  },
}

const EXAMPLE = '/workflow fix-tests {"test_command": "npm test"}'
/** The shell would run some words without complaint, and they would pass for green tests. */
const couldBeCommand = (typed) => /^[!-~]+(\s|$)/.test(typed) && !/^(test|true|echo|help|time|wait|set|let|type|read|export|which)(\s+[^-\s][^&|;]*)?$/.test(typed)

const FOUND = record({
  isCommand: flag("The user's text is, as it stands, a shell command that runs tests. False for words"),
  command: commandField('Empty if the project has no tests'),
})

const missionFor = (words) => `Make the failing tests pass by fixing their cause in the code.${words ? `\nThe user says: ${words}` : ''}`

/** A worker chose the tests, and a fix for those can break the others. So the whole suite is a check too, if it can be. */
async function wholeSuite(all, command, worker) {
  const job = `Make the tests pass that \`${command}\` runs, and no others.`
  const settled = await settle(all, { job, worker }).catch(() => ({ why: `\`${all}\` could not be run` }))
  return settled.why ? { leftOut: [`All other tests: only \`${command}\` is checked, since ${settled.why}`] } : settled
}

const CHOOSE = 'choose the tests'
const choose = (words, all) =>
  agent(
    `The context is what the user typed. Give the shell command that runs the tests that it names once, from this folder, with no watch mode and no install.
If it names none, give the one that runs all.${all && ` That is: ${all}`}`,
    { label: CHOOSE, context: words, ...READER, schema: FOUND },
  )

async function findCommand(words, mayBeCommand) {
  const project = await findChecks(await listFiles(), { looksFurther: !words })
  const all = project.tests.join(' && ')
  const chosen = words ? await choose(words, all) : { command: all }
  if (mayBeCommand && (chosen?.isCommand || chosen?.command.trim() === words) && couldBeCommand(words)) return { commands: [words] }
  const first = chosen?.command.trim()
  if (!first || first === words) throw new Error(`No test command was found. Give one: ${EXAMPLE}`)
  const some = orStop(await settle(first, { job: missionFor(words), worker: words ? { ...READER, from: CHOOSE } : project.worker }), EXAMPLE)
  const rest = !some.isGreen && all && all !== first ? await wholeSuite(all, some.command, project.worker) : { leftOut: [] }
  const others = await keepPassing(some.isGreen ? [] : project.others)
  const leftOut = [some, rest, others].flatMap((each) => each.leftOut)
  return { commands: texts([some.command, rest.command, ...others.passing]), words, leftOut, isGuess: !!words || leftOut.length > 0 }
}

/** All that fails under the user's own command is the job, so that command is taken as it is. */
async function understand() {
  if (typeof args === 'string') return findCommand(args.trim(), true)
  return args.test_command ? { commands: [args.test_command], words: args.mission } : findCommand(args.mission?.trim(), false)
}

phase('Find')
const { commands, words, isGuess, leftOut = [] } = await understand()
const { max_rounds, allow_paths } = typeof args === 'string' ? {} : args

phase('Fix')
const report = await contract({
  mission: missionFor(words),
  test_command: commands,
  constraints: notYours(leftOut),
  only_if_failing: true,
  max_rounds,
  allow_paths,
  block_paths: SECRETS,
  task_list: false,
})
// The user says that something fails, so a worker's choice of tests that exits with 0 is no success.
if (isGuess && report.status === 'unchanged' && report.rounds.length === 0) problem(`\`${commands[0]}\` shows no failing test. Give the command that fails: ${EXAMPLE}`)
return { ...report, ...unlessEmpty({ leftOut }) }
