import { setTimeout } from "node:timers/promises"
import { textOf } from "../../src/git/files.ts"
import { carryOut, Turns } from "../contract/harness.ts"
import { type Files, Repo } from "../git/repo.ts"

const FILES = 20_000
const DEPENDENCY_FILES = 20_000
const ROUNDS = 5

function tree(folder: string, count: number) {
  const file = (n: number) => [
    `${folder}/${Math.floor(n / 25)}/${n}.js`,
    `export const ${folder}${n} = ${n}\n`.repeat(40),
  ]
  return Object.fromEntries(Array.from({ length: count }, (_, n) => file(n)))
}

const median = (times: number[]) => Math.round(times.sort((a, b) => a - b)[times.length >> 1] as number)

/** Time for the copy to be made, as it is while a real worker runs its tests and answers. */
const THINKING_MS = 15_000
/** In later rounds. */
const ANSWERING_MS = 1000

/** Of this process and of those that it has waited for. Linux only; elsewhere, of this process. */
function cpuMs(): number {
  const children = textOf("/proc/self/stat").split(") ")[1]?.split(" ").slice(13, 15) ?? []
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000 + children.reduce((sum, ticks) => sum + 10 * Number(ticks), 0)
}

/** Times whole rounds, from one review to the next, less the time in which the worker thinks. */
async function timeRounds(repo: Repo, id: string, move: (round: number) => Files, thinkingMs = ANSWERING_MS) {
  const test_command = "test ! -e a.test.js || cmp a.test.js src/0/1.js"
  const spec = { test_command, block_paths: ["node_modules", ".env"], max_rounds: ROUNDS }
  const now = () => ({ wall: performance.now(), cpu: cpuMs() })
  const marks = [now()]
  const play = (round: number) =>
    new Turns(({ write }) => write(move(round)).then(() => setTimeout(round === 0 ? thinkingMs : ANSWERING_MS)))
  const { putBack, reviews, report } = await carryOut(repo, spec, {
    id,
    rounds: Array.from({ length: ROUNDS }, (_, round) => play(round)),
    verdicts: ["no"],
    onEvent: ({ type }) => void ((type === "planned" || type === "reviewed") && marks.push(now())),
  })
  if (putBack.length !== 3 * ROUNDS || reviews.length !== ROUNDS) throw new Error("The guards missed a change.")
  const spans = (key: "wall" | "cpu") => marks.slice(1).map((mark, at) => mark[key] - (marks[at]?.[key] ?? 0))
  const [start = 0, first = 0, ...later] = spans("wall")
  const times = {
    start: Math.round(start),
    first: Math.round(first - thinkingMs),
    median: median(later) - ANSWERING_MS,
  }
  return { ...times, cpu: median(spans("cpu").slice(2)), evidence: report.evidence }
}

/**
 * On 20,000 tracked files, and as many again in a blocked `node_modules`. Each round changes a source file and breaks
 * three rules. `snapshotMs` is the start, which copies every file. `withTest` adds a test that fails on the old code,
 * so its check also runs twice in a copy of the project.
 */
export async function measureGuards() {
  const files = {
    ".gitignore": "node_modules\n.env\n",
    ...tree("src", FILES),
    ...tree("node_modules", DEPENDENCY_FILES),
  }
  const repo = new Repo(files, "git config gc.auto 0; git add -A; git commit -qm start")
  const offences = { ".env": "x", "node_modules/0/0.js": "x", "node_modules/new.js": "x" }
  try {
    const plain = await timeRounds(repo, "plain", (round) => ({ ...offences, "src/0/0.js": `${round}` }))
    const tested = (round: number) => ({ ...offences, "src/0/1.js": `${round}`, "a.test.js": `${round}` })
    const withTest = await timeRounds(repo, "test", tested, THINKING_MS)
    if (withTest.evidence !== "failed-before") throw new Error("The new test was not tried on the old code.")
    return { files: FILES, snapshotMs: plain.start, guardMs: plain.median, guardCpuMs: plain.cpu, withTest }
  } finally {
    repo.remove()
  }
}
