import { command as commandField, flag, orNull, READER, record, SECRETS } from './lib/common.js'
import { isWorse, outputOf, whyNoBaseline } from './lib/tests.js'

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

const ALL_TESTS_MS = 5 * 60_000
const RUNNER = /^((npm|pnpm|yarn|bun) (run \S+|test)|(go|cargo|deno|dotnet|mvn|gradle|mix|swift) test|make (test|check)|node --test|(uv run |poetry run |python3? -m )?(pytest|unittest)|(npx )?(jest|vitest run|mocha)|\.\/\S+)(?= |$)/
/** After a runner, flags and paths are its arguments. A bare word may begin a sentence, as in "pytest is failing". */
const isPlainCommand = (typed) => RUNNER.test(typed) && typed.replace(RUNNER, '').split(' ').every((word) => /^$|^-[ -~]*$|^[!-~]*[/.:=][!-~]+$|^\w+\/$/.test(word))
/** The shell would run some words without complaint, and they would pass for green tests. */
const couldBeCommand = (typed) => /^[!-~]+(\s|$)/.test(typed) && !/^(test|true|echo|help|time|wait|set|let|type|read|export|which)(\s+[^-\s][^&|;]*)?$/.test(typed)

const FOUND = record({
  isCommand: flag("The user's text is, as it stands, a shell command that runs tests. False for words, or if there is no text"),
  command: commandField('Empty if the project has no tests'),
  all: commandField("Runs all the project's tests, and goes on after a failure. Empty if `command` does"),
})

async function findCommand(words, mayBeCommand) {
  const found = await agent(
    `Find the shell command that runs this project's tests once, from this folder, with no watch mode and no install.
Look at its manifest, Makefile, CI configuration and README.${words ? '\nThe context is what the user typed. If it names certain tests, give the command that runs those.' : ''}`,
    { label: 'find the test command', context: words, ...READER, schema: FOUND },
  )
  if (mayBeCommand && found?.isCommand && couldBeCommand(words)) return { command: words }
  const command = found?.command.trim()
  if (!command || command === words) throw new Error('No test command was found. Give one: /workflow fix-tests {"test_command": "npm test"}')
  return { command, words, isGuess: !!words, all: found.all.trim() === command ? '' : found.all.trim() }
}

async function understand() {
  if (typeof args === 'string') return isPlainCommand(args.trim()) ? { command: args.trim() } : findCommand(args.trim(), true)
  return args.test_command ? { command: args.test_command, words: args.mission } : findCommand(args.mission?.trim(), false)
}

phase('Find')
const { command, words, isGuess, all } = await understand()
const { max_rounds, allow_paths } = typeof args === 'string' ? {} : args

phase('Fix')
// A worker chose the tests, and a fix for those can break the others.
const runAll = (label) => orNull(sh(all, { label, timeoutMs: ALL_TESTS_MS }))
const before = all && (await runAll('all the tests, before'))
const report = await contract({
  mission: `Make the failing tests pass by fixing their cause in the code.${words ? `\nThe user says: ${words}` : ''}`,
  test_command: command,
  only_if_failing: true,
  max_rounds,
  allow_paths,
  block_paths: SECRETS,
})
if (report.passed && all) {
  const fault = before && whyNoBaseline(all, before)
  const after = before && !fault && (await runAll('all the tests, after'))
  if (!after) return { ...report, summary: `${report.summary} Only \`${command}\` was checked, since \`${all}\` ${fault || 'could not be run'}.` }
  if (isWorse(after, before)) {
    const summary = `\`${command}\` now passes, but \`${all}\` has failures that it did not have before.`
    problem(summary)
    return { ...report, passed: false, status: 'broke-other-tests', summary, testOutput: outputOf(after) }
  }
}
if (report.status !== 'unchanged' || report.rounds.length > 0) return report
// The user says that something fails, so a worker's choice of tests that pass is no success.
if (isGuess || report.summary.startsWith('No test ran')) problem('No failing test was found. Give the command that fails: /workflow fix-tests {"test_command": "…"}')
return { ...report, summary: `${report.summary} The command was \`${command}\`.` }
