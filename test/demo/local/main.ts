import { mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { Report } from "../../../types/testing.d.ts"
import { Bed, CHECKOUT, HOSTS, type Project, until, type Version } from "../../bed/index.ts"
import { SAMPLE_FILES } from "../sample.ts"
import { isOfStep, mismatches, tallyOf } from "./audit.ts"
import { type Server, startServer, type Tally, tallyOfLog } from "./server.ts"
import { type Exchange, startTap } from "./tap.ts"

const USAGE = `Name a model, in llama-server's own flags. docs/local-models.md says how to get one.
  npm run demo:local -- -m model.gguf
  npm run demo:local -- -hf PUBLISHER/REPOSITORY`
const REVIEWS = readFileSync(join(CHECKOUT, "test/demo/fixtures/reviews.js"), "utf8")
const [, TODOS = ""] = /^```js\n(.*?)^```$/ms.exec(readFileSync(join(CHECKOUT, "README.md"), "utf8")) ?? []
const IDLE_MS = 1_800_000

const CART = {
  "package.json": '{ "name": "cart", "type": "module", "scripts": { "test": "node --test" } }\n',
  "total.js":
    "// TODO: an empty cart throws\nexport const total = (prices) => prices.reduce((sum, price) => sum + price)\n",
  "total.test.js": `import assert from "node:assert"
import test from "node:test"
import { total } from "./total.js"

test("adds prices", () => assert.equal(total([2, 3]), 5))
`,
}
const BOOKSHOP = { name: "bookshop", files: SAMPLE_FILES }

/** A small model can go round in circles, so a goal has a limit. */
const JOBS = [
  {
    workflow: "goal",
    words: ["Make total([]) in total.js return 0", "--max-minutes", "20"],
    name: "cart",
    files: CART,
  },
  { workflow: "todos", words: [], name: "cart", files: CART },
  { workflow: "understand-project", words: [], ...BOOKSHOP },
  { workflow: "reviews", words: [], ...BOOKSHOP },
]

const WAYS = {
  "the CLI": (project: Project, words: string[]) => project.cli(["run", ...words]),
  "/workflow": async (project: Project, words: string[]) => (await project.chat()).command("workflow", words.join(" ")),
}

/** With both hosts, each workflow and each way meets each host once. */
const RUNS = JOBS.flatMap((job, row) =>
  Object.entries(WAYS).map(([way, start], column) => {
    const version = HOSTS[(row + column) % HOSTS.length] as Version
    return { ...job, title: `${job.workflow} by ${way} on OpenCode ${version}`, start, version }
  }),
)

function configFor({ model, context }: Server, url: string): object {
  const models = { [model]: { limit: { context, output: context / 8 } } }
  const local = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1` }, models }
  return { model: `local/${model}`, enabled_providers: ["local"], provider: { local } }
}

/** Gives what does not match. */
async function demonstrate(server: Server, run: (typeof RUNS)[number], record: string): Promise<string[]> {
  const tap = await startTap(server.url, showProgress)
  const bed = await new Bed(run.version).open()
  try {
    const config = configFor(server, tap.url)
    const project = await bed.project({
      name: run.name,
      files: run.files,
      workflows: { reviews: REVIEWS, todos: TODOS },
      config,
    })
    const [startedAt, logStart] = [Date.now(), server.process.stderr.length]
    await run.start(project, [run.workflow, ...run.words])
    await until("the last reply", () => tap.exchanges.every(({ endedAt }) => endedAt), IDLE_MS)
    const seconds = Math.round((Date.now() - startedAt) / 1000)
    const [shown, json] = await Promise.all([project.cli(["show"]), project.cli(["show", "--json"])])
    const log = server.process.stderr.slice(logStart)
    writeFileSync(
      record,
      JSON.stringify({ title: run.title, report: json.stdout, log, exchanges: tap.exchanges }, null, 2),
    )
    if (json.code !== 0) return [`There is no report: ${json.stderr}`]
    const report: Report = JSON.parse(json.stdout)
    const logged = tallyOfLog(log)
    console.log(`${shown.stdout}
The server's log, after ${seconds} s: ${inWords(logged)}
  of the steps: ${inWords(tallyOf(tap.exchanges.filter(isOfStep)))}
  of the chat: ${inWords(tallyOf(tap.exchanges.filter((exchange) => !isOfStep(exchange))))}
  and ${tap.exchanges.length - logged.requests} requests were refused or broken off`)
    return [...mismatches(report, tap.exchanges, logged)]
  } finally {
    await bed.close()
    tap.close()
  }
}

function showProgress(exchange: Exchange): void {
  const { requests, input, output } = tallyOf([exchange])
  const outcome = requests > 0 ? `${input} tokens read, ${output} written` : "refused or broken off"
  console.error(`  ${exchange.role} ${JSON.stringify(exchange.latest.slice(0, 50))}: ${outcome}`)
}

const inWords = ({ requests, input, output }: Tally) => `${requests} requests, ${input} tokens read, ${output} written`

const args = process.argv.slice(2)
if (args.length === 0) {
  console.error(USAGE)
  process.exit(2)
}
const server = await startServer(args).catch((error: NodeJS.ErrnoException) => {
  console.error(error.code === "ENOENT" ? "llama-server is not on PATH. See docs/local-models.md." : error.message)
  process.exit(2)
})
const records = mkdtempSync(join(tmpdir(), "demo-local-"))
console.log(`This is real OpenCode with the plugin's default settings, and ${server.model} on llama.cpp.
Each run's requests, replies and server log are kept in ${records}.`)
try {
  for (const [index, run] of RUNS.entries()) {
    if (!run.title.includes(process.env.ONLY ?? "")) continue
    console.log(`\n> ${run.title}\n`)
    const found = await demonstrate(server, run, join(records, `${index + 1}.json`))
    console.log(found.length > 0 ? `MISMATCH\n${found.join("\n")}` : "The report matches the server's log.")
    if (found.length > 0) process.exitCode = 1
  }
} finally {
  await server.process.kill()
}
