import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { carryOut } from "../contract/harness.ts"
import { Repo } from "../git/repo.ts"

const FILES = 20_000
const TIMES = 5

function tree(folder: string) {
  const file = (n: number) => [
    `${folder}/${Math.floor(n / 25)}/${n}.js`,
    `export const ${folder}${n} = ${n}\n`.repeat(40),
  ]
  return Object.fromEntries(Array.from({ length: FILES }, (_, n) => file(n)))
}

const median = (times: number[]) => Math.round(times.sort((a, b) => a - b)[times.length >> 1] as number)

const moduleOf = (name: string) => JSON.stringify(join(import.meta.dirname, `../../src/git/worktree/${name}.ts`))
const TIMED = `
import { PrivateCopy } from ${moduleOf("private-copy")}
import { takeCopy } from ${moduleOf("warm")}
const [root, runFolder, alone] = process.argv.slice(1)
const { signal } = new AbortController()
const start = performance.now()
const copy = await (alone ? new PrivateCopy(root, alone).sync(signal) : takeCopy(root, runFolder, [], signal))
console.log(performance.now() - start)
await copy.giveBack?.()`

/** In a new process, until the copy has its files, its git directory and its first snapshot. `alone`: a folder for one with no snapshot. */
function timeCopy({ root, runFolder }: Repo, alone = ""): number {
  const args = ["--import", "tsx", "--input-type=module", "-e", TIMED, root, runFolder, alone]
  return Number(execFileSync(process.execPath, args))
}

/** Each into a new folder, since a disk is slow to reuse the room of files that were just deleted. */
function timeCp(repo: Repo, number: number): number {
  const start = performance.now()
  repo.sh(`mkdir ../cp-${number}; cp -a .gitignore src node_modules ../cp-${number}`)
  return performance.now() - start
}

/** From one review to the next. Each round changes a source file and breaks two rules. */
async function timeRounds(repo: Repo): Promise<number> {
  const marks: number[] = []
  const { putBack } = await carryOut(
    repo,
    { test_command: "true", block_paths: ["node_modules", ".env"], max_rounds: TIMES + 1 },
    {
      rounds: Array.from({ length: TIMES + 1 }, (_, n) => ({
        ".env": "x",
        "node_modules/0/0.js": "x",
        "src/0/0.js": `${n}`,
      })),
      verdicts: ["no"],
      onReview: () => marks.push(performance.now()),
    },
  )
  if (putBack.length !== 2 * (TIMES + 1)) throw new Error("The guards missed a change.")
  return median(marks.slice(1).map((mark, at) => mark - (marks[at] as number)))
}

/** A contract's copy of 20,000 tracked files, and as many again in `node_modules`. */
export async function benchCopy(): Promise<void> {
  const files = { ".gitignore": "node_modules\n.env\n", ...tree("src"), ...tree("node_modules") }
  const repo = new Repo(files, "git config gc.auto 0; git add -A; git commit -qm start")
  const [cp, alone, cold, warm]: [number[], number[], number[], number[]] = [[], [], [], []]
  try {
    // Git reads again each file that is as new as its index.
    await setTimeout(1100).then(() => repo.sh("git status"))
    for (let number = 0; number < TIMES; number++) {
      repo.sh("sync")
      cp.push(timeCp(repo, number))
      repo.sh("sync")
      alone.push(timeCopy(repo, join(repo.base, `alone-${number}`)))
      repo.sh(`sync; test ! -e ../data/copies || mv ../data/copies ../used-${number}`)
      cold.push(timeCopy(repo))
    }
    for (let number = 0; number < TIMES; number++) {
      repo.write({ [`src/0/${number}.js`]: "edited", [`node_modules/0/${number}.js`]: "edited" })
      warm.push(timeCopy(repo))
    }
    console.log(`\nThe copy of ${FILES} files and as many in node_modules, in ms: the median of ${TIMES}, and each`)
    for (const [name, times] of Object.entries({
      "cp -a": cp,
      cold: alone,
      "cold, with the snapshot": cold,
      "warm, with the snapshot": warm,
    }))
      console.log(`${name}: ${median([...times])} (${times.map(Math.round).join(", ")})`)
    console.log(`a round, less the worker and the checks: ${await timeRounds(repo)}`)
  } finally {
    repo.remove()
  }
}
