export const meta = {
  name: 'understand-project',
  description: 'Explains a project to a newcomer: its structure, its docs and each sub-project',
  whenToUse: 'When you are new to a repository, or need an overview of it',
  phases: [
    { title: 'Explore the structure', detail: 'The layout, then the sub-projects in it' },
    { title: 'Read the docs' },
    { title: 'Study the sub-projects', detail: 'One worker each, all at once' },
    { title: 'Report' },
  ],
  cache: true,
  args: { type: 'object', properties: { focus: { type: 'string', description: 'A question to focus on' } } },
}

const aim = args.focus ? `\nThe reader cares most about: ${args.focus}` : ''

// With no shell, all that a step learns is known, so a later run can reuse its answer.
const READER = { agentType: 'explore', tools: ['read', 'grep', 'glob', 'list'] }

const SUBPROJECTS = {
  type: 'object',
  properties: {
    subprojects: {
      type: 'array',
      maxItems: 12,
      items: {
        type: 'object',
        properties: {
          name: { type: 'string' },
          path: { type: 'string', description: 'Relative to the project root' },
        },
        required: ['name', 'path'],
      },
    },
  },
  required: ['subprojects'],
}

phase('Explore the structure')
const layout = await agent(
  `Describe this project's layout: its languages, its top-level folders, and how it is built, run and tested.
Read manifests and folder listings, not whole sources. Answer in under 300 words.${aim}`,
  { label: 'layout', ...READER },
)
if (layout === null) throw new Error('The layout could not be read, and every later step builds on it')

const found = await agent(
  `List this project's sub-projects: packages, services or apps with a manifest of their own. If it has none, list its
main modules instead. Leave out vendored and generated code, and group small ones by their parent folder.

The layout:
${layout}`,
  { label: 'sub-projects', ...READER, schema: SUBPROJECTS },
).catch(() => null) // A missed schema throws, and the layout and the docs still make a guide.

phase('Read the docs')
const docs = await agent(
  `Read this project's README and docs. Say what it is for, who uses it, and which conventions a contributor must
follow. Name anything that the docs claim and the layout below contradicts. Answer in under 300 words.${aim}

The layout:
${layout}`,
  { label: 'docs', ...READER },
)

phase('Study the sub-projects')
const subprojects = found?.subprojects ?? []
const studies = await parallel(
  subprojects.map(({ name, path }) => () =>
    agent(
      `Study the sub-project "${name}" in ${path}. Say what it does, where it starts, its main parts, what it depends on
in this repository, and how it is tested. Name files. Answer in under 250 words.${aim}`,
      { label: `study: ${name}`, ...READER },
    ),
  ),
)

phase('Report')
const NOT_READ = 'This could not be read. Say so in the report.'
const notes = [
  `## Layout\n${layout}`,
  `## Docs\n${docs ?? NOT_READ}`,
  ...subprojects.map(({ name, path }, index) => `## ${name} (${path})\n${studies[index] ?? NOT_READ}`),
].join('\n\n')

const report = await agent(
  `Write a guide to this project for an engineer who joins today, in Markdown, from the notes below and nothing else.
Cover what it is, how the parts fit together, each sub-project, how to build and test it, and where to start reading.${aim}

${notes}`,
  { label: 'report', tools: [] },
)

return report ?? notes
