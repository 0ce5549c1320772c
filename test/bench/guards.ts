import { carryOut, type Move } from "../contract/harness.ts"
import { Repo } from "../git/repo.ts"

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

/** Times whole rounds, from one review to the next, with a worker, a check and a reviewer that take no time. */
async function timeRounds(repo: Repo, id: string, move: (round: number) => Move) {
  const spec = { test_command: "true", block_paths: ["node_modules", ".env"], max_rounds: ROUNDS }
  const marks = [performance.now()]
  const { putBack, reviews } = await carryOut(repo, spec, {
    id,
    rounds: Array.from({ length: ROUNDS }, (_, round) => move(round)),
    verdicts: ["no"],
    onEvent: ({ type }) => void ((type === "planned" || type === "reviewed") && marks.push(performance.now())),
  })
  if (putBack.length !== 3 * ROUNDS || reviews.length !== ROUNDS) throw new Error("The guards missed a change.")
  const [start = 0, ...rounds] = marks.slice(1).map((mark, at) => mark - (marks[at] as number))
  return { start: Math.round(start), first: Math.round(rounds[0] as number), median: median(rounds) }
}

/**
 * On 20,000 tracked files, and as many again in a blocked `node_modules`. Each round changes a source file and breaks
 * three rules. `snapshotMs` is the start, which copies every file. `withTest` adds a test too, so its checks also run
 * in a copy of the project, which its first round makes.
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
    const withTest = await timeRounds(repo, "test", (n) => ({ ...offences, "src/0/1.js": `${n}`, "a.test.js": `${n}` }))
    return { files: FILES, snapshotMs: plain.start, guardMs: plain.median, withTest }
  } finally {
    repo.remove()
  }
}
