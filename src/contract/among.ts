// `among`: runs contracts that made the same attempt against one another, or merges one of them. Which one is the script's choice.

import type { Check, ContractEventOf } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { applyChanges } from "../git/snapshots/apply.ts"
import { type Change, reversed } from "../git/snapshots/store.ts"
import type { ContractSpec } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { cutMiddle } from "../util/text.ts"
import { cleanCopy, runCheck } from "./checks.ts"
import { History } from "./history.ts"
import { keptCopyOf, type OpenContract, type Place, withContract } from "./open.ts"
import { commandForNewTests } from "./verify.ts"
import { workOf } from "./work.ts"

type Crossed = ContractEventOf<"crossed">
type Attempt = { context: ContractContext; history: History }

/** What one attempt has to show of the others: its tests, or a command of its reviewer's. */
interface Trial {
  of: string
  commands: string[]
  tests?: Change[]
}

const MAX_OUTPUT_CHARS = 1000

function attemptsOf({ among = [] }: ContractSpec, own: ContractContext): Attempt[] {
  return among.map((id) => {
    const context = own.actingFor(id)
    const history = new History(context.past, context.record)
    if (history.isAttempt && history.last("ended")) return { context, history }
    throw new UserError(`among: "${id}" is not the id of a finished contract of this run with merge: "later".`)
  })
}

const hasPassed = ({ history }: Attempt) => history.last("ended")?.status === "passed" && !history.last("passed-over")

/** Runs each attempt that passed against the others' tests and their reviewers' commands. Once one is taken, the results stand. */
export async function crossRun(spec: ContractSpec, context: ContractContext, place: Place) {
  const attempts = attemptsOf(spec, context)
  const own = new History(context.past, context.record)
  const passed = attempts.filter(hasPassed)
  const open = <T>({ context }: Attempt, use: (contract: OpenContract) => Promise<T>) =>
    withContract(spec, context, place, (contract) => use(contract).finally(() => contract.workspace.worktree?.keep()))
  if (!attempts.some(({ history }) => history.last("chosen"))) {
    const trials = attempts.flatMap(reviewersCommands)
    for (const attempt of passed.length > 1 ? passed : []) trials.push(...(await open(attempt, newTests)))
    const runs: Crossed["runs"] = []
    for (const attempt of passed.length > 1 ? passed : []) runs.push(...(await open(attempt, runAll(trials))))
    await own.record({ type: "crossed", runs })
  }
  const diffs = passed.map(({ context, history }) => [context.id, history.last("ended")?.diff])
  return { runs: own.last("crossed")?.runs ?? [], diffs: Object.fromEntries(diffs) }
}

/** One that a worker has contested may be wrong. */
function reviewersCommands({ context, history }: Attempt): Trial[] {
  const contested = history.all("contested").flatMap(({ commands }) => commands)
  return history.objections.flatMap(({ command }) =>
    contested.includes(command) ? [] : { of: context.id, commands: [command] },
  )
}

async function newTests(contract: OpenContract): Promise<Trial[]> {
  const tests = await testsOf(contract)
  if (!tests.some(({ after }) => after)) return []
  const own = await commandForNewTests(contract)
  return [{ of: contract.context.id, commands: own ? [own] : contract.spec.test_command, tests }]
}

const testsOf = async (contract: OpenContract) =>
  (await workOf(contract)).filter(({ path }) => contract.rules.isTest(path))

const runAll = (trials: Trial[]) => async (contract: OpenContract) => {
  const { id } = contract.context
  const runs: Crossed["runs"] = []
  for (const trial of trials.filter(({ of }) => of !== id)) {
    const failure = (await failureOf(contract, trial)) && (await failureOf(contract, trial))
    const output = failure && cutMiddle(failure.output, MAX_OUTPUT_CHARS)
    const kind = trial.tests ? "tests" : "review"
    runs.push({ id, of: trial.of, kind, command: trial.commands.join("; "), passed: !failure, output })
  }
  return runs
}

/** On a clean copy, in which the test paths are as the other attempt has them. */
async function failureOf(contract: OpenContract, { commands, tests }: Trial): Promise<Check | undefined> {
  const copy = await cleanCopy(contract)
  for (const changes of tests ? [(await testsOf(contract)).map(reversed), tests] : [])
    await applyChanges(contract.workspace.store, copy.root, changes)
  for (const command of commands) {
    const check = await runCheck(contract, command, copy)
    if (check.result === "failed") return check
  }
  return undefined
}

/** Makes the attempt `take` an ordinary contract, and closes the others. Their work is saved for `apply`, and their copies go. */
export async function choose(spec: ContractSpec, context: ContractContext, place: Place) {
  const attempts = attemptsOf(spec, context)
  const taken = attempts.find(({ context }) => context.id === spec.take)
  const earlier = attempts.find(({ history }) => history.last("chosen"))
  if (!taken || (earlier ? earlier !== taken : !hasPassed(taken)))
    throw new UserError("take must be the id of a contract in among that has passed, and only one can be taken.")
  if (!earlier) await taken.history.record({ type: "chosen" })
  for (const { context, history } of attempts.filter((each) => each !== taken)) {
    const workspace = await keptCopyOf(spec, context, place)
    const work = workspace?.store.save(await workOf({ history, workspace }))
    if (!history.last("passed-over")) await history.record({ type: "passed-over", work })
    await workspace?.worktree?.remove()
  }
  return { context: context.actingFor(taken.context.id), isNew: !earlier }
}
