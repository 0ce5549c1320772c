import { commitWork } from "../contract/commit.ts"
import { delivered, isUndone, type Recorded } from "../contract/delivered.ts"
import { copyOf } from "../contract/so-far.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { findWork, type Opened, withContracts } from "./contracts.ts"
import type { RunStore } from "./store.ts"

/** Commits what a run's contracts have brought into the user's files, each by itself. */
export async function commitRun(store: RunStore, directory: string, run?: string, subject?: string): Promise<string> {
  const runId = await findWork(store, run)
  return withContracts(store, directory, runId, async (contracts) => {
    const repositories = new Map<string, [Recorded, ...Recorded[]]>()
    const undone = contracts.filter(({ history }) => isUndone(history.events))
    for (const contract of contracts.filter((each) => !undone.includes(each))) {
      if ((await delivered(contract)).length === 0) continue
      const others = repositories.get(contract.home.root)
      if (others) others.push(contract)
      else repositories.set(contract.home.root, [contract])
    }
    const notes = [
      note(undone, "has been undone", `\`/workflow apply ${runId}\` brings it back`),
      note(
        contracts.filter((contract) => copyOf(contract).exists),
        "is still in its copy",
        `\`/workflow apply ${runId}\` brings it in`,
      ),
    ].filter(Boolean)
    if (repositories.size === 0)
      throw new UserError(`Nothing was committed. ${notes.join(" ") || `Run ${runId} has no work in your files.`}`)
    const said: string[] = []
    for (const ofOne of repositories.values()) {
      said.push(
        await commitWork(ofOne, { subject }).catch((error) => {
          throw error instanceof UserError ? new UserError([...said, error.message].join("\n")) : error
        }),
      )
    }
    return [...said, ...notes].join("\n")
  })
}

const note = (contracts: Opened[], state: string, wayOut: string) =>
  contracts.length > 0 ? `Work of ${listed(contracts.map(({ label }) => `"${label}"`))} ${state}: ${wayOut}.` : ""
