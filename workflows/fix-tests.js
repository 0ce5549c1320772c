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
    description: 'The test command, as text or as { "test_command": "…" }. Without one, it is looked up',
    properties: {
      test_command: { type: 'string' },
      max_rounds: { type: 'integer', minimum: 1, default: 8 },
      allow_paths: { type: 'array', items: { type: 'string' }, minItems: 1 },
    },
    additionalProperties: false,
    default: {},
  },
}

const COMMAND = {
  type: 'object',
  properties: { command: { type: 'string', description: 'Empty if the project has no tests' } },
  required: ['command'],
}

const { test_command, max_rounds, allow_paths } = typeof args === 'string' ? { test_command: args.trim() } : args

async function findCommand() {
  const found = await agent(
    `Find the shell command that runs this project's tests once, from this folder, with no watch mode and no install.
Look at its manifest, Makefile, CI configuration and README.`,
    { label: 'find the test command', tools: ['read', 'grep', 'glob', 'list'], schema: COMMAND },
  )
  if (!found?.command.trim()) throw new Error('No test command was found. Give one: /workflow fix-tests npm test')
  return found.command
}

phase('Find')
const command = test_command || (await findCommand())

phase('Fix')
return await contract({
  mission: 'Make the failing tests pass by fixing their cause in the code.',
  test_command: command,
  only_if_failing: true,
  max_rounds,
  allow_paths,
  block_paths: ['.env', '.env.*'],
})
