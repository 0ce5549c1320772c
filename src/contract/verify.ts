// Finds out what green checks are worth, by running them in the copy on the old tests, and on the old code.

import type { Check, ContractEventOf, Flag } from "../engine/contract-events.ts"
import { lineCounts } from "../git/snapshots/patch.ts"
import { type Change, reversed } from "../git/snapshots/store.ts"
import { discarding } from "../git/snapshots/uncommitted.ts"
import { whyChecksMiss } from "../git/worktree/environment.ts"
import { toolsOf } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { cutMiddle } from "../util/text.ts"
import { checkTree, failing, runCheck, runUntilSure, trial } from "./checks.ts"
import { pathsIn } from "./commands.ts"
import { areTestsFixed, putBack } from "./guard.ts"
import type { OpenContract } from "./open.ts"
import { workOf } from "./work.ts"
import { directoryOf } from "./workspace.ts"

type Evidence = Pick<ContractEventOf<"verified">, "evidence" | "why" | "output">

const MAX_EVIDENCE_CHARS = 3000

const quoted = (commands: string[]) => listed(commands.map((command) => `\`${command}\``))
const none = (why: string): Evidence => ({
  evidence: "none",
  why: `No check was seen to fail without the work: ${why}`,
})

/** Tells whether the work stands as it was. */
export async function verify(contract: OpenContract): Promise<boolean> {
  const { history, rules } = contract
  const { store, worktree } = contract.workspace
  const work = await workOf(contract)
  const tests = work.filter(({ path }) => rules.isTest(path))
  const red = failing(history.baseline)
  const needTests = await failingWithout(contract, tests, red)
  const fixed = tests.filter(({ path }) => rules.isFixedTest(path))
  const specified = areTestsFixed(contract) ? needTests.filter((command) => history.failedTests.includes(command)) : []
  const broken = fixed.length === tests.length ? specified : await failingWithout(contract, fixed, specified)
  const found = { type: "verified", round: history.round } as const
  if (broken.length > 0) {
    const reason = `${quoted(broken)} failed before the work, and has to pass with the tests as they were`
    const undone = await putBack(contract, fixed, () => reason)
    const rest = store.save(work.filter((change) => !fixed.includes(change)))
    await history.record({
      ...found,
      ...none("it passed only with other tests."),
      putBack: undone,
      flags: [],
      work: rest,
    })
    await checkTree(contract, "again")
    return false
  }
  const mended = red.filter((command) => !needTests.includes(command))
  const isAccepted = history.all("round.finished").some(({ damaged }) => damaged.length > 0)
  const isCertain = !!worktree || (tests.length === 0 && !isAccepted)
  const evidence: Evidence =
    mended.length > 0 && isCertain
      ? { evidence: "failed-before", why: `${quoted(mended)} failed before the work.` }
      : await onOldCode(contract, work, tests)
  const reason = `it passes only with the changes to ${listed(tests.map(({ path }) => rules.show(path)))}`
  const flags = [...needTests.map((path) => ({ path, reason })), ...(await hintsFor(contract, work))]
  await history.record({ ...found, ...evidence, putBack: [], flags, work: store.save(work) })
  return true
}

/** Those of the commands that fail once these changes are taken out. */
async function failingWithout(contract: OpenContract, changes: Change[], commands: string[]): Promise<string[]> {
  const { spec, workspace } = contract
  if (changes.length === 0 || commands.length === 0 || !workspace.worktree) return []
  // A command may need what those before it build.
  const last = spec.test_command.findLastIndex((command) => commands.includes(command))
  const { result } = await trial(contract, changes.map(reversed), async () => {
    const checks: Check[] = []
    for (const command of spec.test_command.slice(0, last + 1))
      checks.push(await (commands.includes(command) ? runUntilSure : runCheck)(contract, command, workspace.tree))
    return checks
  })
  const isPassed = (command: string) => result.some((check) => check.command === command && check.result === "passed")
  return commands.filter((command) => !isPassed(command))
}

async function onOldCode(contract: OpenContract, work: Change[], tests: Change[]): Promise<Evidence> {
  const { tree, worktree } = contract.workspace
  const code = work.filter((change) => !tests.includes(change))
  if (!tests.some(({ after }) => after)) return none("no file in test_paths was added or changed.")
  if (code.length === 0) return none("only tests were changed.")
  if (!worktree) return none("in place, the new tests cannot be tried on the old code.")
  const own = await commandForNewTests(contract)
  const { result: failure } = await trial(contract, code.map(reversed), async () => {
    for (const command of own ? [own] : contract.spec.test_command) {
      const check = await runUntilSure(contract, command, tree)
      if (check.result === "failed") return check
    }
    return undefined
  })
  if (!failure)
    return none(
      own ? `${quoted([own])} passes on the old code as well.` : "the new tests pass on the old code as well.",
    )
  const why = `With the new tests, ${quoted([failure.command])} fails on the old code.`
  return { evidence: "failed-before", why, output: cutMiddle(failure.output, MAX_EVIDENCE_CHARS) }
}

/** The worker's command, if it has a shell, the user's rules allow the command, and it passes on the work. */
export async function commandForNewTests(contract: OpenContract): Promise<string | undefined> {
  const { history, spec } = contract
  const { tree } = contract.workspace
  const command = history.all("round.finished").findLast(({ newTests }) => newTests)?.newTests
  if (!command || spec.test_command.includes(command)) return command
  if (!toolsOf(spec).includes("bash") || (await whyChecksMiss(directoryOf(tree), [command]))) return undefined
  try {
    const { result } = await trial(contract, [], () => runCheck(contract, command, tree))
    return result.result === "passed" ? command : undefined
  } catch (error) {
    if (error instanceof UserError) return undefined
    throw error
  }
}

/** What a reviewer should look at. None of it decides anything. */
async function hintsFor({ rules, spec, workspace }: OpenContract, work: Change[]): Promise<Flag[]> {
  const { store, home, tree, snapshots } = workspace
  const existing = work.filter(({ before }) => before)
  const counts = await lineCounts(store, existing)
  const named = spec.test_command.flatMap(pathsIn).map(rules.fromShown)
  const dropped = await discarding(store, home.root, work, snapshots.start)
  const contents = await store.getAll(work.flatMap(({ after }) => after?.id ?? []))
  const namesCopy = ({ after }: Change) => tree !== home && after && contents.get(after.id)?.includes(tree.root)
  const flag = (reason: string) => (change: Change) => ({ path: rules.show(change.path), reason })
  const hasLostLines = ({ path, after }: Change) => !after || !!counts.get(path)?.removed
  return [
    ...work.filter(namesCopy).map(flag("it holds the path of the worker's copy, which is not the user's folder")),
    ...dropped.map(flag("it drops work of the user's that git has no copy of")),
    ...existing
      .filter((change) => rules.isTest(change.path) && hasLostLines(change))
      .map(flag("existing tests were edited")),
    ...existing.filter(({ path }) => !rules.isTest(path) && named.includes(path)).map(flag("a check names this file")),
  ]
}
