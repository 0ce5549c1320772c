// What the bundled workflows share. To adapt one, copy this folder along with it.

/** Options for a step that only reads. `explore` is the one agent that `plan` may start. */
export const READER = { agentType: 'explore', tools: ['read', 'grep', 'glob', 'list'] }
export const SECRETS = ['.env', '.env.local', '.env.*.local']

export const text = (description) => ({ type: 'string', description })
export const flag = (description) => ({ type: 'boolean', description })
export const list = (items, more) => ({ type: 'array', items, ...more })
/** An object that must have all the `required` fields. */
export const record = (required, optional) => ({ type: 'object', properties: { ...required, ...optional }, required: Object.keys(required) })

/** Checks run under bash's `-e` and `pipefail`, so only `||` can hide a failure. */
export const NO_OR = /^([^|]|\|[^|])*$/
export const command = (description) => ({ ...text(`${description}. No ||`), pattern: NO_OR.source })

/** What can be used of an answer that should be a list of texts. */
export const texts = (value, most) => [...new Set([value].flat().flatMap((each) => (typeof each === 'string' && each.trim()) || []))].slice(0, most)

export const SEVERITIES = ['high', 'medium', 'low']
export const bySeverity = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)
export const FINDING = {
  line: { type: 'integer' },
  severity: { enum: SEVERITIES },
  title: text('One short line'),
  detail: text('What goes wrong and when, and the fix'),
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`
export const sentences = (...parts) => parts.filter(Boolean).join(' ')

/** Leaves out empty lists, so that a result shows only what there is to read. */
export const unlessEmpty = (fields) => Object.fromEntries(Object.entries(fields).filter(([, items]) => items.length > 0))

/** A step that misses its schema throws. This makes it a lost step like any other, which the report names. */
export const orNull = (step) => step.catch(() => null)

const IN_SHORT = ['status', 'summary', 'evidence', 'evidenceDetail', 'testChanges', 'said', 'diffStat', 'undo', 'putBack', 'stayedBehind', 'inPlace', 'worktree', 'apply']
/** What a person needs of a contract's report. */
export function inShort(report) {
  const fields = { status: 'failed', ...report }
  return Object.fromEntries(IN_SHORT.filter((key) => fields[key]?.length > 0).map((key) => [key, fields[key]]))
}

/** Makes the run partial if there are any `gaps`, each a line about something that is still to do. */
export function reportGaps(heading, gaps) {
  if (gaps.length > 0) problem(`${heading}: ${gaps.slice(0, 3).join('; ')}${gaps.length > 3 ? `; and ${gaps.length - 3} more` : ''}`)
}
