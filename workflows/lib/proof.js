// Proves a finding with a test. Workers only read and write text: code runs each command, in a copy of the project.
import { cannotRun, outputOf, settle } from './checks.js'
import { flag, list, orNull, READER, record, text } from './common.js'
import { findChecks, listFiles } from './project.js'

export const EDIT_FAILED = 125
const TRIES = 2
const BREAKS_TESTS = "the fix breaks the project's own tests"
const PASSES = 'the test passes on the code as it is'
const TOUCHES_TESTS = 'the fix must change the source, and no test'
const DID_NOT_RUN = 'the test did not load or did not finish'

/** A command in a copy runs without `-e` and `pipefail`, so after a `|`, `;` or line break it would exit as its last part does. */
const command = (description) => ({ ...text(`${description}. Its exit code decides, so it has no | and no ;`), pattern: /^([^|;\n'"]|'[^']*'|"[^"]*")*$/.source })
const ONE = command('Runs one new test file. Write {file} for its path, {dir} for its folder, {name} for its name with no extension')
const ALL = command("Runs the project's tests once. Empty if it has none")
const ATTEMPT = record({
  file: text('The path of a new test file, named for this fault, where the runner finds it. Empty if no test can show the fault'),
  test: text('The whole text of that file'),
  fix: list(record({ file: text('A source file'), find: { ...text('Text that is in it exactly once'), minLength: 1 }, text: text('What takes its place') }), { maxItems: 5 }),
})
const READING = record({
  reason: text('Two sentences at most'),
  isBuildError: flag('The test never ran: its output is a syntax, import or build error'),
  fixTouchesTests: flag('The fix changes a test, or a helper, fixture or setting of the tests'),
  failedAlikeBefore: flag('outputBeforeTheChanges shows the same failure. False if there is none, or it fails for another reason'),
  showsFault: flag("The test runs the project's own code, and fails in just the way that the claim describes"),
  expectsRightly: flag('What the test expects is called for by the docs, callers, commit messages or plain sense, and not only by the claim'),
})

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`
const inCopyOf = (commit) => (command, label, edits) => orNull(sh(command, { isolation: 'copy', label, edits, commit }))

const signed = (sign, part) => part.split(/\r?\n/).map((line) => sign + line).join('\n')
const fixDiffOf = (edits) => edits.map(({ file, find, text }) => `${file}\n${signed('-', find)}\n${signed('+', text)}`).join('\n\n')
/** What is applied is read back from what the user was shown. */
export function editsIn(fixDiff) {
  return fixDiff.split('\n\n').map((edit) => {
    const [file, ...lines] = edit.split('\n')
    const side = (sign) => lines.flatMap((line) => (line[0] === sign ? line.slice(1) : [])).join('\n')
    return { file, find: side('-'), text: side('+') }
  })
}

function commandFor(template, file) {
  const path = /^\.\.?\//.test(file) ? file : `./${file}`
  const [, dir, name] = /^(.*)\/([^/]*?)(?:\.\w+)?$/.exec(path)
  return template.replace(/(["']?)\{(file|dir|name)\}\1/g, (_, __, key) => quoted({ file: path, dir, name }[key]))
}

/** It runs none of the project's code. */
export const canCopy = () => inCopyOf()('git rev-parse --git-dir', 'try a copy of the project')

/** Gives how tests are run here, or `why` they cannot be; `ran` collects the commands. The command is never chosen by whoever writes a test. */
export async function findRunner(files, commit) {
  const inCopy = inCopyOf(commit)
  // The checks that are remembered are those of the files on disk.
  const { tests } = commit ? { tests: [] } : await findChecks(await listFiles(), { looksFurther: false })
  const known = tests.every((each) => new RegExp(ALL.pattern).test(each)) ? tests.join(' && ') : ''
  const label = 'find the test runner'
  const prompt = `Find how this project runs the tests of ${[...new Set(files)].join(', ')}. Look at its manifest, Makefile, CI configuration and one test.
A command runs from this folder, by relative paths, with the project's own package manager or virtual environment. It never watches or installs.${known && ` All tests run by: ${known}`}`
  const runner = await orNull(agent(prompt, { label, ...READER, commit, schema: record({ ...(!known && { all: ALL }), one: ONE }) }))
  if (!runner) return { why: 'the search for a test runner failed' }
  const all = known || runner.all.trim()
  if (!all || !runner.one.trim()) return { why: 'the project has no tests' }
  const ran = new Set()
  const suite = await settle(all, {
    // Never as a check, which may run in the user's own tree.
    run: (each) => inCopy(each, `run the tests as they are: ${each}`).then((result) => result && ran.add(each) && result),
    worker: { ...READER, commit, from: label },
    fields: { command: command('The new command'), one: ONE },
  })
  if (suite.why) return { ran, why: `${suite.why}, so no fix could be checked against the project's tests` }
  if (!suite.isGreen) return { ran, why: 'the tests could not be run' }
  return { ran, all: suite.command, one: suite.answer?.one?.trim() || runner.one, leftOut: suite.leftOut }
}

/** The controls that code decides. Gives the failure, or `why` the attempt shows nothing. */
async function runControls({ file, test, fix }, { runner, name, base, commit }) {
  const inCopy = inCopyOf(commit)
  if (fix.length === 0 || fix.some((edit) => edit.file === file)) return { why: TOUCHES_TESTS }
  const command = commandFor(runner.one, file)
  const newTest = { file, text: test }
  const before = await inCopy(command, `test: ${name}`, [newTest])
  if (!before) return { why: 'the test could not be run' }
  runner.ran.add(runner.one)
  const output = outputOf(before)
  if (before.ok) return { why: PASSES, output }
  if (cannotRun(before) || before.exitCode === EDIT_FAILED) return { why: DID_NOT_RUN, output }
  const after = await inCopy(command, `test with the fix: ${name}`, [newTest, ...fix])
  if (!after || after.exitCode === EDIT_FAILED) return { why: 'the fix could not be applied', output: after?.stderr }
  if (!after.ok) return { why: 'the test still fails with the fix', output: outputOf(after) }
  const suite = await inCopy(runner.all, `all tests with the fix: ${name}`, fix)
  if (!suite) return { why: "the project's tests could not be run with the fix" }
  if (!suite.ok) return { why: BREAKS_TESTS, output: outputOf(suite) }
  if (base.isEmpty) return { command, output, outputBeforeTheChanges: '(there was no code)' }
  const onBase = await inCopyOf(base.commit)(command, `test before the changes: ${name}`, [newTest])
  if (!onBase) return { why: 'the test could not be run on the code before these changes' }
  return { command, output, outputBeforeTheChanges: onBase.ok ? undefined : outputOf(onBase) || '(none)' }
}

/** `from` is a step that has read the code already. Gives the evidence, or `why` there is none. */
export async function prove(finding, { runner, name, from, messages, base, commit }) {
  let prompt = `Now prove this fault. Give one new, small test file, in the style of the project's tests, that calls the real code and fails only because of the fault.
Give also the smallest fix to the source that makes it pass. You cannot run anything: the test will be run for you, without the fix and with it, by: ${runner.one}`
  let tried
  const whys = []
  for (let round = 1; round <= TRIES; round++) {
    const label = round === 1 ? `write a test: ${name}` : `mend the test: ${name}`
    const attempt = await orNull(agent(prompt, { label, from, context: tried, ...READER, commit, schema: ATTEMPT }))
    if (!attempt && tried) break
    if (!attempt) return { why: 'the step that writes the test failed' }
    // After a failed try, to give no test is to withdraw the claim.
    if (!attempt.file.trim()) return tried ? { why: tried.why, isDisputed: true } : { why: 'no test can show it' }
    const anEarlierFixBroke = tried?.why === BREAKS_TESTS ? tried.output : undefined
    tried = await runControls(attempt, { runner, name, base, commit })
    if (!tried.why) tried = await read(finding, attempt, { ...tried, anEarlierFixBroke }, { name, messages, commit })
    if (tried.verdict) return tried.verdict
    whys.push(tried.why)
    prompt = `That proved nothing: the context says why. Give the test and the fix again, mended.
A test of the project that expects today's behaviour is a sign that it is wanted: do not shape the fix to get round it. If the fault is not real after all, leave "file" empty.`
    from = label
  }
  // Each of these speaks against the claim, whatever else was tried.
  if (whys.includes(PASSES)) return { why: PASSES, isDisputed: true }
  return { why: tried.why, isDisputed: whys.filter((why) => why === BREAKS_TESTS).length === TRIES }
}

/** Any behaviour can be made to fail a test and then be "fixed", so someone who wrote neither reads both. Gives the `verdict`, or `why` to try again. */
async function read(claim, { file, test, fix }, seen, { name, messages, commit }) {
  const reading = await orNull(
    agent(
      `The test in the context fails with the output shown, and passes with the fix. Decide whether that proves the claim. Read the code, and be sceptical.
It proves nothing if it inspects the source's text, tests a mock or a copy of the code, uses something that only the fix adds, or depends on chance.
Any behaviour can be made to fail a test, so look for what says that this one is unwanted.${seen.anEarlierFixBroke ? " An earlier fix broke the project's tests: see whether they ask for today's behaviour, and this fix only gets round them." : ''}`,
      { label: `read the failure: ${name}`, context: { claim, commitMessages: messages, file, test, fix, ...seen }, ...READER, commit, schema: READING },
    ),
  )
  const { command, output, outputBeforeTheChanges: onBase } = seen
  if (!reading) return { verdict: { why: 'a test failed, but the step that reads the failure was lost' } }
  if (reading.isBuildError) return { why: DID_NOT_RUN, output }
  if (reading.fixTouchesTests) return { why: TOUCHES_TESTS }
  if (onBase && reading.failedAlikeBefore) return { verdict: { why: 'the test fails in the same way before these changes' } }
  if (!reading.expectsRightly) return { verdict: { why: `a test failed, but what it expects is disputed. ${reading.reason}`, isDisputed: true } }
  if (!reading.showsFault) return { verdict: { why: `a test failed, but does not show it. ${reading.reason}`, isDisputed: true } }
  const beforeTheChanges = onBase ? 'The test fails in another way, as it does where the code is new.' : 'The test passes.'
  return { verdict: { testFile: file, test, testCommand: command, testOutput: output, beforeTheChanges, fixDiff: fixDiffOf(fix) } }
}
