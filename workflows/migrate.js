import { settleAll } from './lib/checks.js'
import { counted, flag, inShort, list, READER, record, reportGaps, SECRETS, sentences, text, texts, unlessEmpty } from './lib/common.js'
import { findChecks, listFiles } from './lib/project.js'

export const meta = {
  name: 'migrate',
  description: 'Finds every place that a migration touches, changes each under a contract, and searches for what is left',
  whenToUse: 'For one mechanical change in many files, where tests cover the behaviour',
  phases: [
    { title: 'Find', detail: 'The sites, in groups that can change on their own' },
    { title: 'Migrate', detail: 'One contract for each, in its own copy, merged when it passes' },
    { title: 'Search', detail: 'For the old form, in every file' },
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

const EXAMPLE = '/workflow migrate {"task": "…", "test_command": "npm test"}'
const MAX_SITES = 40
const MAX_LEFTOVERS = 100
/** A place in a record of the past, where an old name belongs. */
const IN_HISTORY = /^([^:]*\/)?(change(log|s)|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?:/i
/** How a contract ends when it needs a change that is another's. */
const MAY_NEED_OTHERS = ['stuck', 'blocked', 'out-of-rounds', 'conflict', 'failed-after-merge']

const name = { type: 'string', minLength: 1 }
const SURVEY = record({
  oldForms: list(
    { type: 'string', pattern: '\\S' },
    {
      minItems: 1,
      maxItems: 10,
      description: 'Exact texts, not patterns, that should be nowhere once the migration is done. Search for each: if it also finds what is to stay, give longer ones, such as "name(" and "import name"',
    },
  ),
  isRename: flag('A name changes, and not only a signature or a way of writing'),
  sites: list(
    record({
      files: list(name, { minItems: 1 }),
      change: text('What has to change in these files'),
      shared: list(name, { description: "The project's own functions, types or modules that this site defines or uses, and whose name or signature changes" }),
    }),
  ),
})

const { task, test_command, max_rounds = 4 } = typeof args === 'string' ? { task: args } : args

const joined = (sites) => ({
  files: [...new Set(sites.flatMap(({ files }) => files))],
  change: sites.map(({ change }) => change).join('\n'),
  shared: sites.flatMap(({ shared }) => shared),
})

/** Sites that share a file, or a name that changes, cannot pass the tests apart. */
function keptTogether(sites) {
  let groups = []
  for (const site of sites) {
    const tied = groups.filter((group) => ['files', 'shared'].some((key) => group[key].some((each) => site[key].includes(each))))
    groups = [...groups.filter((group) => !tied.includes(group)), joined([...tied, site])]
  }
  return groups
}

async function findLeftovers(forms) {
  const [found, notSearched] = [new Set(), []]
  for (const form of forms.map((each) => each.trim().split('\n')[0])) {
    // `getUser` is not left over in `getUserById`.
    const pattern = `${/^\w/.test(form) ? '(^|[^[:alnum:]_])' : ''}${form.replace(/[\\^$.*+?()[{|]/g, '\\$&')}${/\w$/.test(form) ? '($|[^[:alnum:]_])' : ''}`
    const { exitCode, stdout, stderr } = await sh`git grep --no-recurse-submodules --untracked --no-color --no-column -I -n -o -z -E -e ${pattern}`
    if (exitCode > 1) notSearched.push(`${form}: ${stderr.split('\n')[0]}`)
    // Only places are kept, since a line may be in a file that no model is to read.
    for (const [, file, line] of stdout.matchAll(/^([^\0\n]+)\0(\d+)\0/gm)) found.add(`${file}:${line}: ${form}`)
  }
  return { left: [...found], notSearched }
}

const lineOf = (place) => /^.*?:\d+:/.exec(place)[0]
const few = (places) => (places.length > MAX_LEFTOVERS ? [...places.slice(0, MAX_LEFTOVERS), `and ${places.length - MAX_LEFTOVERS} more`] : places)

phase('Find')
const survey = await agent(
  `This migration is planned: ${task}

Find every site that it touches, in docs and configuration too, with paths relative to this folder. A site is a group of files that can
change on its own and leave the tests passing: often one file with its test. A definition that is renamed or changed is in one site with all its users.`,
  { label: 'find the sites', ...READER, schema: SURVEY },
)
if (!survey) throw new Error('The search for sites failed, so nothing was changed.')
const sites = keptTogether(survey.sites.map((site) => ({ ...site, files: site.files.map((file) => file.replace(/^\.\//, '')) })))
if (sites.length > MAX_SITES) throw new Error(`There are ${sites.length} sites, and one run takes ${MAX_SITES}. Narrow the task to a folder.`)
const given = texts(test_command)
const project = sites.length > 0 && (await findChecks(await listFiles(), { given }))
const { tests, others, notYours, leftOut = [] } = project ? await settleAll(project, { job: task, typed: given, example: EXAMPLE }) : {}
if (tests?.length === 0) throw new Error(`No test command was found. Give one: ${EXAMPLE}`)

const migrate = ({ files, change }, label = files[0]) =>
  contract({
    label,
    mission: `${task}\n\nYour part is ${files.join(', ')}: ${change}\nOther files are not yours to migrate.`,
    test_command: [...tests, ...others],
    setup_command: project.setup,
    constraints: notYours,
    acceptance: [`The migration is complete in ${files.join(', ')}, and behaviour is otherwise unchanged.`],
    allow_paths: files,
    block_paths: SECRETS,
    max_rounds,
    task_list: false,
  })

phase('Migrate')
const reports = await mapParallel(sites, (site) => migrate(site))
let results = sites.map((site, index) => ({ site, ...inShort(reports[index]) }))
const failed = results.filter(({ status }) => MAY_NEED_OTHERS.includes(status))
if (failed.length > 1) {
  const site = joined(failed.map(({ site }) => site))
  const [together] = await parallel([() => migrate(site, 'the failed sites together')])
  results = [...results.filter((result) => !failed.includes(result)), { site, ...inShort(together) }]
}

phase('Search')
const { left, notSearched } = await findLeftovers(survey.oldForms)
// The old forms may be too narrow, as "name(" is for a README. So the names are looked for in the files that no worker changed.
const changed = results.flatMap(({ site, diffStat = [] }) =>
  /^and \d+ more$/.test(diffStat.at(-1)) ? site.files : diffStat.map((line) => line.replace(/ \+\d+ -\d+$/, '')),
)
const isChanged = (place) => changed.some((file) => place.startsWith(`${file}:`))
const names = [...new Set(sites.flatMap(({ shared }) => shared))].filter((each) => each.trim() && !survey.oldForms.includes(each))
const known = new Set(left.map(lineOf))
const byName = await findLeftovers(survey.isRename ? names : names.map((each) => `${each}(`))
notSearched.push(...byName.notSearched)
const mentions = byName.left.filter((place) => !isChanged(place) && !known.has(lineOf(place)) && !IN_HISTORY.test(place))
const searched = survey.oldForms.map((form) => JSON.stringify(form)).join(', ')
if (sites.length === 0) problem('Nothing was migrated, as no site was found.')
reportGaps('Not searched for', notSearched)
reportGaps('An old form is still there', left.filter((place) => !IN_HISTORY.test(place)))
reportGaps('Not changed, though it mentions what was migrated', mentions)
const summary = sentences(
  sites.length > 0 ? `${results.filter(({ status }) => status === 'passed').length} of ${results.length} sites migrated.` : 'No site was found.',
  notSearched.length > 0 ? 'The search for what is left failed.' : `A search for ${searched} ${left.length > 0 ? `still finds ${counted(left.length, 'place')}` : 'finds nothing left'}.`,
  mentions.length > 0 && `Files that were not changed mention it at ${counted(mentions.length, 'place')}.`,
)
return { summary, ...unlessEmpty({ leftovers: few(left), mentions: few(mentions), notSearched, leftOut }), sites: results.map(({ site, ...result }) => ({ files: site.files, ...result })) }
