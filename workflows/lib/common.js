// What the bundled workflows share. To adapt one, copy this folder along with it.

/** Options for a step that only reads. `explore` is the one agent that `plan` may start. */
export const READER = { agentType: 'explore', tools: ['read', 'grep', 'glob', 'list'] }
export const SECRETS = ['.env', '.env.*']

export const text = (description) => ({ type: 'string', description })
export const flag = (description) => ({ type: 'boolean', description })
export const list = (items, more) => ({ type: 'array', items, ...more })
/** An object that must have all these fields. */
export const record = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })

/** With no `|`, `;` or line break outside quotes, after which it would exit as the last part does, whatever the tests did. */
export const ONE_COMMAND = /^([^|;\n'"]|'[^']*'|"[^"]*")*$/
export const command = (description) => ({ ...text(`${description}. Its exit code decides, so it has no | and no ;`), pattern: ONE_COMMAND.source })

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

/** What a person needs of a contract's report. */
export function inShort(report) {
  const { status = 'failed', summary, evidence, evidenceDetail, testChanges, said, diffStat, undo, putBack, worktree } = report ?? {}
  const fields = { status, summary, evidence, evidenceDetail, testChanges, said, diffStat, undo, putBack, worktree }
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value?.length > 0))
}

/** Makes the run partial if there are any `gaps`, each a line about something that is still to do. */
export function reportGaps(heading, gaps) {
  if (gaps.length > 0) problem(`${heading}: ${gaps.slice(0, 3).join('; ')}${gaps.length > 3 ? `; and ${gaps.length - 3} more` : ''}`)
}
