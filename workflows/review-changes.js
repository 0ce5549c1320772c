export const meta = {
  name: 'review-changes',
  description: 'Reviews a git diff by concern, merges duplicates, and keeps the findings that survive a challenge',
  whenToUse: 'Before a commit or a pull request',
  phases: [
    { title: 'Review', detail: 'One reviewer for each concern' },
    { title: 'Merge', detail: 'Findings about the same fault become one' },
    { title: 'Challenge', detail: 'Another worker tries to refute each' },
  ],
  args: {
    type: 'object',
    properties: {
      base: { type: 'string', default: 'HEAD', description: 'The commit or branch to compare with' },
      concerns: { type: 'array', items: { type: 'string' }, minItems: 1 },
    },
  },
}

const CONCERNS = [
  'correctness: wrong results, missed edge cases, races, broken callers',
  'security: injection, missing checks, leaked secrets',
  'tests: changed behaviour with no test, and tests that cannot fail',
  'design: needless complexity, duplicated logic, slow paths',
]
const SEVERITIES = ['high', 'medium', 'low']
const MAX_DIFF = 60_000

const FINDINGS = {
  type: 'object',
  properties: {
    findings: {
      type: 'array',
      maxItems: 10,
      items: {
        type: 'object',
        properties: {
          file: { type: 'string' },
          line: { type: 'integer' },
          severity: { enum: SEVERITIES },
          title: { type: 'string' },
          detail: { type: 'string', description: 'What goes wrong and when, and the fix' },
        },
        required: ['file', 'line', 'severity', 'title', 'detail'],
      },
    },
  },
  required: ['findings'],
}
const DUPLICATES = {
  type: 'object',
  properties: { groups: { type: 'array', items: { type: 'array', items: { type: 'integer' } } } },
  required: ['groups'],
}
const CHALLENGE = {
  type: 'object',
  properties: { real: { type: 'boolean' }, reason: { type: 'string' } },
  required: ['real', 'reason'],
}

const { base, concerns = CONCERNS } = args

const diff = await sh`git diff --no-color --no-ext-diff --merge-base --end-of-options ${base} --`
if (!diff.ok) throw new Error(`git cannot compare with "${base}": ${diff.stderr.split('\n')[0]}`)
const untracked = (await sh('git -c core.quotePath=false ls-files --others --exclude-standard')).stdout.trim()
if (!diff.stdout && !untracked) return { findings: [], refuted: [], summary: `Nothing has changed since ${base}.` }

const fileNames = diff.stdout.match(/^diff --git .*/gm) ?? []
const changes = [
  diff.stdout.length <= MAX_DIFF
    ? diff.stdout
    : `The diff is too long to quote. Read it file by file, with git diff --merge-base ${base}:\n${fileNames.join('\n')}`,
  untracked && `New files, to be read whole:\n${untracked}`,
].join('\n')

phase('Review')
// The changes come first, so that the reviewers share a prefix that the provider can cache.
const reviews = await parallel(
  concerns.map((concern) => () =>
    agent(
      `These changes are under review:\n${changes}

Review them for one concern only, ${concern}. Read the code around them as needed, and change nothing.
Report only faults that these changes bring in and that you can point to. No findings is a good answer.`,
      { label: `review: ${concern.split(':')[0]}`, agentType: 'explore', schema: FINDINGS },
    ),
  ),
)
const reported = reviews
  .flatMap((review) => review?.findings ?? [])
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))

phase('Merge')
const duplicates =
  reported.length > 1
    ? await agent(
        `Group the numbers of the findings that describe the same fault. Leave out a finding that has no duplicate.
${reported.map((finding, number) => `${number}: ${finding}`).join('\n')}`,
        { label: 'merge duplicates', tools: [], schema: DUPLICATES },
      )
    : null
// The first of each group is its most severe.
const repeats = new Set(
  (duplicates?.groups ?? []).flatMap((group) =>
    [...new Set(group)].filter((number) => reported[number]).sort((a, b) => a - b).slice(1),
  ),
)
const distinct = reported.filter((_, number) => !repeats.has(number))

phase('Challenge')
const challenges = await mapParallel(distinct, (finding) =>
  agent(
    `A reviewer of the changes since ${base} claims this fault: ${finding}
Try to refute it. Read the code, its callers and its tests, and change nothing. It is real only if you can trace how it happens.`,
    { label: `challenge: ${finding.file}:${finding.line}`, agentType: 'explore', schema: CHALLENGE },
  ),
)

const findings = []
const refuted = []
for (const [index, finding] of distinct.entries()) {
  const challenge = challenges[index]
  if (challenge?.real === false) refuted.push({ title: finding.title, reason: challenge.reason })
  else findings.push({ ...finding, confirmed: challenge !== null })
}
const missed = concerns.filter((_, index) => reviews[index] === null).map((concern) => concern.split(':')[0])
const gap = missed.length > 0 ? ` Not reviewed: ${missed.join(', ')}.` : ''

return { findings, refuted, summary: `${findings.length} of ${distinct.length} findings stand.${gap}` }
