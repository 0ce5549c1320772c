import { recordActivity } from "../../src/contract/guards/attribution.ts"
import { guardRound, snapshotRound } from "../../src/contract/guards/round.ts"
import { withSite } from "../../src/contract/site.ts"
import type { ContractContext } from "../../src/engine/machine.ts"
import { parseContract } from "../../src/script/contract-spec.ts"
import { Repo } from "../git/repo.ts"

const FILES = 20_000
const DEPENDENCY_FILES = 20_000

function tree(folder: string, count: number) {
  const file = (n: number) => [
    `${folder}/${Math.floor(n / 25)}/${n}.js`,
    `export const ${folder}${n} = ${n}\n`.repeat(40),
  ]
  return Object.fromEntries(Array.from({ length: count }, (_, n) => file(n)))
}

/**
 * On 20,000 tracked files, and as many again in a blocked `node_modules`. `snapshotMs` is the first snapshot, which
 * copies them all. `guardMs` is the median time of the guards after a round that breaks three rules.
 */
export async function measureGuards(): Promise<{ files: number; snapshotMs: number; guardMs: number }> {
  const files = {
    ".gitignore": "node_modules\n.env\n",
    ...tree("src", FILES),
    ...tree("node_modules", DEPENDENCY_FILES),
  }
  const repo = new Repo(files, "git config gc.auto 0; git add -A; git commit -qm start")
  const spec = parseContract({ mission: "x", test_command: "true", block_paths: ["node_modules", ".env"] })
  const partial: Partial<ContractContext> = { id: "bench", past: [], concurrent: false, permitEdit: async () => {} }
  const context = partial as ContractContext
  try {
    const opened = performance.now()
    return await withSite(spec, context, { directory: repo.root, runFolder: repo.runFolder }, async (site) => {
      await site.snapshots.take()
      const snapshotMs = Math.round(performance.now() - opened)
      const times: number[] = []
      for (let round = 0; round < 5; round++) {
        const { onCall, stop } = await recordActivity(site)
        onCall({ id: "1", tool: "bash", writes: "maybe", input: {}, files: [], status: "running", startedAt: 0 })
        stop()
        const start = await snapshotRound(site)
        repo.write({ "src/0/0.js": `${round}`, ".env": "x", "node_modules/0/0.js": "x", "node_modules/new.js": "x" })
        const began = performance.now()
        const { putBack, kept } = await guardRound(site, start)
        times.push(Math.round(performance.now() - began))
        if (putBack.length !== 3 || kept.length !== 1) throw new Error("The guards missed a change.")
      }
      return { files: FILES, snapshotMs, guardMs: times.sort((a, b) => a - b)[2] as number }
    })
  } finally {
    repo.remove()
  }
}
