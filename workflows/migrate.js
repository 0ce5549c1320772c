export const meta = {
  name: 'migrate',
  description: 'Finds every place that a migration touches, and carries out each under its own contract',
  whenToUse: 'For one mechanical change in many files, where tests cover the behaviour',
  phases: [
    { title: 'Find', detail: 'The sites, in groups that can change on their own' },
    { title: 'Migrate', detail: 'One contract for each, in its own worktree, merged when it passes' },
  ],
  args: {
    type: ['object', 'string'],
    description: 'What to migrate, as text or as { "task": "…" }',
    properties: {
      task: { type: 'string', minLength: 1 },
      test_command: { type: 'string' },
      max_rounds: { type: 'integer', minimum: 1, default: 4 },
    },
    required: ['task'],
    additionalProperties: false,
  },
}

const MAX_SITES = 40
const SURVEY = {
  type: 'object',
  properties: {
    test_command: { type: 'string', description: "Runs the project's tests once. Empty if it has none" },
    sites: {
      type: 'array',
      items: {
        type: 'object',
        properties: {
          files: { type: 'array', items: { type: 'string', minLength: 1 }, minItems: 1 },
          change: { type: 'string', description: 'What has to change in these files' },
        },
        required: ['files', 'change'],
      },
    },
  },
  required: ['test_command', 'sites'],
}

const { task, test_command, max_rounds = 4 } = typeof args === 'string' ? { task: args } : args

phase('Find')
const survey = await agent(
  `This migration is planned: ${task}

Find every site that it touches, with paths relative to this folder. A site is a group of files that can change
on its own and leave the tests passing: usually one file, with its test if that must change too. No file is in two sites.`,
  { label: 'find the sites', tools: ['read', 'grep', 'glob', 'list'], schema: SURVEY },
)
if (!survey) throw new Error('The search for sites failed, so nothing was changed.')
const { sites } = survey
if (sites.length === 0) return { summary: 'Nothing needs migrating.', sites: [] }
if (sites.length > MAX_SITES) {
  throw new Error(`There are ${sites.length} sites, and one run takes ${MAX_SITES}. Narrow the task to a folder.`)
}
const command = test_command || survey.test_command.trim()
if (!command) throw new Error('No test command was found. Give one: { "task": "…", "test_command": "npm test" }')

phase('Migrate')
const reports = await mapParallel(sites, ({ files, change }) =>
  contract({
    label: files[0],
    mission: `${task}\n\nYour part is ${files.join(', ')}: ${change}\nOther workers are migrating the other files.`,
    test_command: command,
    acceptance: [`The migration is complete in ${files.join(', ')}, and behaviour is otherwise unchanged.`],
    allow_paths: files,
    max_rounds,
  }),
)

const results = sites.map(({ files }, index) => {
  const { status = 'failed', summary, evidence, testChanges, said, diffStat, undo, putBack, worktree } = reports[index] ?? {}
  return { files, status, summary, evidence, testChanges, said, diffStat, undo, putBack, worktree }
})
const passed = results.filter(({ status }) => status === 'passed')
return { summary: `${passed.length} of ${sites.length} sites migrated.`, sites: results }
