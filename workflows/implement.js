import { keepPassing, notYours, orStop, outputOf, settle } from './lib/checks.js'
import { command, flag, inShort, list, NO_OR, orNull, READER, record, SECRETS, sentences, text, texts, unlessEmpty } from './lib/common.js'
import { findChecks, HOW_CHECKS_RUN, listFiles } from './lib/project.js'

export const meta = {
  name: 'implement',
  description: 'Plans a feature, has you approve the plan, carries out each task under a contract, and checks the whole',
  whenToUse: 'For a feature or a spec that is too large for one /goal',
  phases: [
    { title: 'Plan', detail: 'Tasks and their checks, for you to approve or change' },
    { title: 'Build', detail: 'One contract for each task, at once where they are independent' },
    { title: 'Check', detail: 'The whole, against what was asked' },
  ],
  args: {
    type: 'object',
    properties: {
      task: { type: 'string', minLength: 1, description: 'What to build, or the path of a spec file' },
      test_command: { type: 'string', description: 'Checks the whole. Looked up, if left out' },
      unattended: { type: 'boolean', default: false, description: 'Carries out the plan without asking. Only if the user says so' },
    },
    required: ['task'],
    additionalProperties: false,
  },
}

const [APPROVE, SHOW, CHANGE, CANCEL] = ['Approve the plan', 'Show each task', 'Change it', 'Cancel']
const [NEXT, BACK] = ['Next', 'Back to the plan']
const MAX_REPAIRS = 2

const words = (description) => ({ ...text(description), pattern: '\\S' })
const someCommand = (description) => ({ ...command(description), pattern: `^(?=\\s*\\S)${NO_OR.source}` })
const PLAN = record({
  approach: text('Two or three sentences, with any assumption that the user should check'),
  test_command: someCommand("Runs all the project's tests"),
  tasks: list(
    record({
      id: words('One word'),
      title: words('What it does, in under 60 characters'),
      mission: words('All that a worker who sees no other task needs: names, signatures and behaviour'),
      files: list(words('A path from this folder'), { minItems: 1, description: 'All that it changes or adds, tests included' }),
      after: list(text('The id of a task whose work this one needs')),
      acceptance: list(words('A short fact that a reviewer can check')),
      test_command: someCommand('Can pass once this task and those that it needs are done'),
      editsTests: flag('That command runs a test which this task writes or changes'),
    }),
    { minItems: 1, maxItems: 12 },
  ),
}, { setup: text("The command that installs the project's packages, if it has or will have one") })
const VERDICT = record({ missing: list(text('Something that was asked for and is absent or wrong, with its file')), complete: flag('All that was asked for is there') })

const request = args.task.trim()
const named = request.replace(/^@/, '')
const isSpec = !named.includes('\n') && (await sh`test -f ${named}`).ok
if (!isSpec && /^\S+\.(md|txt|rst)$/i.test(named)) throw new Error(`There is no file "${named}" in this folder.`)
if (isSpec) {
  const [{ type, canAttach, encoding, why }] = await fileInfo([named], { agentType: READER.agentType })
  if (type === 'withheld') throw new Error(`The spec "${named}" is withheld: ${why}. Copy it into the project, or allow it.`)
  if (!canAttach) throw new Error(`The spec "${named}" is not a text file of at most 256 KB. Save what matters in it as one.`)
  if (encoding === 'unknown') throw new Error(`The spec "${named}" is not in UTF-8, so the planner would get garbled text. Save it as UTF-8.`)
}
const files = isSpec ? [named] : []
const goal = isSpec ? `Implement what ${named} specifies.` : request

/** Gives the tasks with each after those that it needs, or the `fault` that prevents it. */
function inOrder(tasks) {
  const ids = tasks.map(({ id }) => id)
  if (new Set(ids).size < ids.length) return { fault: 'two tasks have the same id' }
  const unknown = tasks.flatMap(({ after }) => after).find((id) => !ids.includes(id))
  if (unknown !== undefined) return { fault: `there is no task "${unknown}"` }
  const placed = new Map()
  while (placed.size < tasks.length) {
    const waiting = tasks.filter(({ id }) => !placed.has(id))
    const next = waiting.find(({ after }) => after.every((id) => placed.has(id)))
    if (!next) return { fault: `there is a cycle among the tasks ${waiting.map(({ id }) => id).join(', ')}` }
    placed.set(next.id, next)
  }
  return { tasks: [...placed.values()] }
}

let drafts = 0
/** Each draft goes on from the last, so the code is read once. */
async function draft(prompt, repairs = MAX_REPAIRS) {
  const source = drafts > 0 ? { from: `plan ${drafts}` } : { files }
  const plan = await agent(prompt, { label: `plan ${++drafts}`, ...source, ...READER, schema: PLAN })
  if (!plan) throw new Error('Nothing was changed, since no plan could be made.')
  const { tasks, fault } = inOrder(plan.tasks)
  if (tasks) return { ...plan, tasks, test_command: (args.test_command?.trim() || (feedback.length === 0 && known) || plan.test_command).trim(), setup: project.setup ?? plan.setup?.trim() }
  if (repairs === 0) throw new Error(`Nothing was changed, since the plan cannot be carried out: ${fault}.`)
  return draft(`That plan cannot be carried out: ${fault}. Give the whole plan again, mended.`, repairs - 1)
}

const heading = ({ id, title, after }, index) => `${index + 1}. ${id}: ${title}${after.length > 0 ? ` (after ${after.join(', ')})` : ''}`
const overview = ({ approach, tasks, test_command, setup }) => `${approach}\n\n${tasks.map(heading).join('\n')}\n\nLast check: ${[test_command, ...project.others].join('; ')}${setup ? `\nIf packages change: ${setup}` : ''}`
const details = (task, index) =>
  [heading(task, index), task.mission, `Files: ${task.files.join(', ')}`, ...task.acceptance.map((line) => `- ${line}`), `Check: ${task.test_command}`].join('\n')

/** Gives APPROVE, CANCEL or the user's own words. OpenCode cannot scroll a question, so each task has a page of its own. */
async function askAbout(plan) {
  // With no default, a run that nobody watches stops here, and can be resumed.
  const answer = await ask(`${overview(plan)}\n\nCarry out this plan?`, { label: `approve plan ${drafts}`, choices: [APPROVE, SHOW, CHANGE, CANCEL] })
  if (answer === CHANGE) return ask('What should change in the plan?', { label: `feedback on plan ${drafts}` })
  if (answer !== SHOW) return answer
  for (const [index, task] of plan.tasks.entries()) {
    const reply = await ask(details(task, index), { label: `show ${task.id}`, choices: [NEXT, BACK] })
    if (reply === BACK) break
    if (reply !== NEXT) return `On the task ${task.id}: ${reply}`
  }
  return askAbout(plan)
}

phase('Plan')
// Where that shows no tests, the planner looks, or plans the first.
const project = await findChecks(await listFiles(), { given: texts(args.test_command), looksFurther: false })
const known = project.tests.join(' && ')
const feedback = []
let plan = await draft(`Plan this work, for others to carry out: ${goal}

Read as much of the code as you need. Make as few tasks as will do: split only what is large or independent. A task brings its own tests, and leaves the project working.
${HOW_CHECKS_RUN}${known && ` All tests run by: ${known}`}
Write in the language of the request, and plan nothing that it does not ask for.`)
while (!args.unattended) {
  const answer = await askAbout(plan)
  if (answer === APPROVE) break
  if (answer === CANCEL) {
    problem('The plan was not approved.')
    return { summary: 'Nothing was changed.', passed: false, plan: plan.tasks.map(details).join('\n\n') }
  }
  feedback.push(answer)
  plan = await draft(`The user read the plan, and says: ${answer}\n\nGive the whole plan again, changed to suit.`)
}
log(overview(plan))
const asked = `${goal}${feedback.map((each) => `\nThe user added: ${each}`).join('')}`

phase('Build')
async function tried(command, isGiven) {
  const settled = await settle(command, { job: asked, isGiven, mayBeNew: true, worker: { ...READER, from: `plan ${drafts}` } })
  return orStop(settled, '/workflow implement {"task": "…", "test_command": "…"}')
}
const suite = await tried(plan.test_command, !!args.test_command?.trim())
const checks = new Map([[plan.test_command, suite]])
// Whatever was wrong with the suite's command may be wrong with a task's. Otherwise they need no trial.
for (const { test_command } of plan.tasks) {
  if (!checks.has(test_command)) checks.set(test_command, suite.command === plan.test_command ? { command: test_command, leftOut: [] } : await tried(test_command))
}
const others = await keepPassing(project.others)
const leftOut = [...checks.values(), others].flatMap((each) => each.leftOut)

const folderOf = (path) => `${path.replace(/^\.\/|\/?[^/]*\*.*$|\/$/g, '').toLowerCase()}/`.replace(/^\.?\/$/, '')
const overlap = (a, b) => a.files.some((x) => b.files.some((y) => folderOf(x).startsWith(folderOf(y)) || folderOf(y).startsWith(folderOf(x))))
const isDone = ({ status }) => status === 'passed' || status === 'unchanged'

async function build(task, earlier) {
  const before = await Promise.all(earlier.filter((other) => task.after.includes(other.id) || overlap(task, other)).map(({ ended }) => ended))
  const failed = before.filter((other) => task.after.includes(other.id) && !isDone(other)).map(({ id }) => id)
  if (failed.length > 0) return { id: task.id, status: 'skipped', summary: `It needs ${failed.join(', ')}, which did not pass.` }
  const report = await orNull(
    contract({
      label: task.id,
      mission: `${task.mission}\n\nThis is one task of a larger job, whose other tasks are not yours: ${asked}`,
      test_command: texts([checks.get(task.test_command).command, ...others.passing]),
      edit_tests: task.editsTests,
      setup_command: plan.setup,
      acceptance: task.acceptance,
      constraints: [`Keep to ${task.files.join(', ')}, unless the task cannot be done without another file.`, ...notYours(suite.leftOut)],
      read_first: files,
      block_paths: [...SECRETS, ...files],
      task_list: false,
    }),
  )
  return { id: task.id, ...inShort(report) }
}

const started = []
for (const task of plan.tasks) started.push({ ...task, ended: build(task, [...started]) })
const tasks = await Promise.all(started.map(({ ended }) => ended))
const undone = tasks.filter((task) => !isDone(task))
const progress = `${tasks.length - undone.length} of ${tasks.length} tasks are done.`
if (undone.length > 0) {
  problem(`Tasks not done: ${undone.map(({ id }) => id).join(', ')}`)
  return { summary: `${progress} Not done: ${undone.map(({ id, status }) => `${id} (${status})`).join(', ')}. So the whole was not checked.`, passed: false, ...unlessEmpty({ leftOut }), tasks }
}

phase('Check')
let [last, check] = []
for (last of texts([...others.passing, suite.command])) {
  check = await orNull(sh(last, { check: true, label: `last check: ${last}` }))
  if (!check?.ok) break
}
const built = tasks.map(({ id, diffStat, evidenceDetail }, index) => ({ id, acceptance: plan.tasks[index].acceptance, diffStat, evidence: evidenceDetail }))
const verdict = await orNull(
  agent(
    `This was asked for: ${asked}

It was built in separate tasks, which changed the files in the context. Read them. Is all that was asked for there, and do the parts fit together?
Where the evidence says that no test failed without a task's work, check its acceptance lines against the code yourself.`,
    { label: 'review the whole', context: built, files, ...READER, schema: VERDICT },
  ),
)
const missing = verdict?.missing ?? []
const isComplete = !!verdict?.complete && missing.length === 0
if (check?.ok === false) problem(`The last check fails: ${last}`)
if (verdict && !isComplete) problem(sentences('A reviewer finds the whole incomplete.', ...missing))
const untested = tasks.filter(({ evidence }) => evidence !== 'failed-before').map(({ id }) => id)
const summary = sentences(
  progress,
  untested.length > 0 && `No test was seen to fail without the work of ${untested.join(', ')}.`,
  `\`${last}\` ${check ? (check.ok ? 'passes' : 'fails') : 'could not be run'}.`,
  verdict ? `A reviewer finds the whole ${isComplete ? 'complete' : 'incomplete'}.` : 'The whole was not reviewed, since that step failed.',
)
const testOutput = check?.ok === false ? outputOf(check) : ''
return { summary, passed: !!check?.ok && isComplete, ...unlessEmpty({ missing, testOutput, leftOut }), tasks }
