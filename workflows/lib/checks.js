// Makes a command fit to judge the work, where it fails before there is any. Exit codes decide: only workers and people read output.
import { command as commandField, list, orNull, READER, record, text } from './common.js'

const TRIES = 3
const TIMED_OUT = 124
const CANNOT_RUN = { [TIMED_OUT]: 'takes too long', 126: 'needs a program that cannot be started', 127: 'needs a program that is missing' }
const CAUSES = {
  job: 'all that fails is what the job is to mend or add',
  unrelated: 'some or all of the failing tests are not part of the job. Give a command that leaves out only those',
  command: 'the command is wrong for this project. Give the right one, or none if there is none',
}

export const cannotRun = ({ exitCode }) => CANNOT_RUN[exitCode]
const howItFails = (command, result) => `\`${command}\` ${cannotRun(result) ?? `exits with ${result.exitCode}`}`

export function outputOf({ stdout, stderr }, most = 3000) {
  const all = `${stdout}\n${stderr}`.trim()
  return all.length > most ? `${all.slice(0, most / 4)}\n[…]\n${all.slice(-most * 0.75)}` : all
}

const lastLines = ({ stdout, stderr }, count) => [stdout, stderr].flatMap((all) => all.trim().split('\n').slice(-count)).join('\n').trim().slice(-150 * count)

/** Gives null where editing is denied, which the contract then says. A contract with the same command reuses the result. */
const asCheck = (command) => sh(command, { check: true, label: `try: ${command}` })

function onlyAddsTo(command, longer) {
  const wanted = command.split(/\s+/)
  return longer.split(/\s+/).reduce((found, word) => found + Number(word === wanted[found]), 0) === wanted.length
}

let readings = 0
async function readFailure(command, result, { job, mayBeJob, remark, worker, fields }) {
  const causes = Object.keys(CAUSES).filter((cause) => mayBeJob || cause !== 'job')
  const schema = record(
    { cause: { enum: causes } },
    { command: commandField('The new command'), leftOut: list(text('The name of a test that the new command leaves out')), ...fields },
  )
  const label = `why it fails ${++readings}`
  // Why a command cannot run has nothing to do with the job, so later runs can reuse the answer.
  const isProjects = !mayBeJob && !!cannotRun(result)
  const prompt = `A check fails before any work is done: ${howItFails(command, result)}. The context has its output.
${job && !isProjects ? `The job: ${job}` : 'No failing test is part of the job.'}

Give the cause:
${causes.map((cause) => `- "${cause}": ${CAUSES[cause]}.`).join('\n')}${remark}`
  const answer = await orNull(agent(prompt, { label, context: outputOf(result, 8000) || '(none)', cache: isProjects, ...worker, schema }))
  return answer && { ...answer, label, command: answer.command?.trim() }
}

/**
 * Gives a `command` that passes (`isGreen`), or fails only for the `job`, and in `leftOut` what the user should know of it.
 * Or gives `why` there is none, with the last `output`; `isAbsent` if the project has no such check.
 *
 * `isGiven`: it is the user's, so words may only be added. `mayBeNew`: the job may be to write the program that it starts.
 * `worker`: options for the step that reads a failure, best `from` the one that chose the command. `fields`: more for its `answer`.
 */
export async function settle(first, { job, isGiven, mayBeNew = isGiven, worker = READER, fields, run = asCheck }) {
  let [command, result] = [first, await run(first)]
  let remark = isGiven ? `\nThe user chose \`${first}\`, so a new command keeps all its words and only adds others.` : ''
  const taken = []
  for (let tries = 0; result?.ok === false; tries++) {
    const mayBeJob = !!job && (!cannotRun(result) || (mayBeNew && result.exitCode !== TIMED_OUT))
    const hasTries = tries < TRIES
    const answer = (hasTries || mayBeJob) && (await readFailure(command, result, { job, mayBeJob, remark, worker, fields }))
    // With no answer, a command that the user chose is taken as they gave it.
    if (answer?.cause === 'job' || (answer === null && isGiven && mayBeJob)) break
    // Words such as "make the export faster" would start a program.
    if (!hasTries || !answer?.command || answer.command === job) {
      const isAbsent = !isGiven && answer?.cause === 'command' && !answer.command
      return { why: howItFails(command, result), output: lastLines(result, 10), isAbsent }
    }
    worker = { ...worker, from: answer.label }
    if (answer.command === command) remark = '\nYou gave the same command again. Give another.'
    else if (isGiven && !onlyAddsTo(first, answer.command)) remark = `\nYour command was not run, as it does not keep every word of \`${first}\`.`
    else {
      taken.push(answer)
      ;[command, result, remark] = [answer.command, await run(answer.command), '']
    }
  }
  const tests = [...new Set(taken.flatMap(({ leftOut = [] }) => leftOut))].join(', ') || (taken.some(({ cause }) => cause === 'unrelated') && 'Some failing tests')
  const swap = `\`${command}\` is run in place of \`${first}\``
  const leftOut = tests ? [`${tests}: ${swap}, which did not pass before the work`] : isGiven && command !== first ? [swap] : []
  return { command, isGreen: !!result?.ok, leftOut, answer: taken.at(-1) }
}

/** Ends the run where `settle` found no command. `example` is what to type to give one. */
export function orStop(settled, example) {
  if (!settled.why) return settled
  throw new Error(`Nothing was changed, since ${settled.why} before any work, and no command was found that could judge the work.
Mend that and start again, or give a command that fails only for this job: ${example}${settled.output && `\nIts last lines:\n${settled.output}`}`)
}

/** Keeps the linters and type checks that pass. One that fails already would have the worker mend what nobody asked for. */
export async function keepPassing(commands) {
  const [passing, leftOut] = [[], []]
  for (const command of commands) {
    const result = await asCheck(command)
    if (result?.ok === false) leftOut.push([`${howItFails(command, result)}${cannotRun(result) ? '' : ' before any work'}`, lastLines(result, 1)].filter(Boolean).join(': '))
    else passing.push(command)
  }
  return { passing, leftOut }
}

/** For a contract's `constraints`. Its mission must stay the same on a resume. */
export const notYours = (leftOut) => leftOut.map((line) => `Left out of the checks, and not yours to mend: ${line}`)

/**
 * Tries all that `findChecks` gave, and drops a test command that the project turns out not to have. `typed` are the user's own.
 * `hinted` are further ones that the job may name, and none of those ends the run.
 * Gives the `tests` and `others` that can judge the work, `leftOut` for the user, and `notYours` for a contract.
 */
export async function settleAll({ tests, others, hinted = [], worker }, { job, typed = [], example }) {
  const [settled, unusable] = [[], []]
  const all = [...new Set([...tests, ...hinted])]
  for (const each of all) {
    const tried = await settle(each, { job, isGiven: typed.includes(each), worker })
    if (tried.why && !tests.includes(each)) unusable.push(`${tried.why} before any work`)
    else if (!tried.isAbsent) settled.push(orStop(tried, example))
  }
  const kept = await keepPassing(settled.length > 0 ? others.filter((each) => !all.includes(each)) : [])
  const ofTests = settled.flatMap(({ leftOut }) => leftOut)
  return { tests: [...new Set(settled.map(({ command }) => command))], others: kept.passing, leftOut: [...ofTests, ...unusable, ...kept.leftOut], notYours: notYours(ofTests) }
}
