import { createHash } from "node:crypto"
import { Control } from "../../src/engine/control.ts"
import { CostCheck } from "../../src/engine/limits/cost-check.ts"
import { sum } from "../../src/engine/limits/estimate.ts"
import { Recorder } from "../../src/engine/recorder.ts"
import { parseOptions } from "../../src/options.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { realClock } from "../../src/util/clock.ts"
import { type DearRun, figure, type Job, spender } from "../engine/dear-run.ts"
import { median, table } from "./measure.ts"

const SEEDS = Number(process.env.SEEDS ?? 100)
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 0)
const BILL = 300

type Random = () => number

interface Shape {
  steps: number
  /** The nth of the fan-out, in any unit of cost. */
  job(random: Random, n: number): Job
  run?: DearRun
}

function seeded(seed: number): Random {
  let count = 0
  return () => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32
}

const logNormal = (random: Random, sigma: number) =>
  Math.exp(sigma * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()))
const inFour = (cost: number): Job => ({ requests: Array(4).fill(cost / 4) })
/** Each request reads all the earlier ones again. */
const turns = (random: Random): Job => ({
  requests: Array.from({ length: 1 + Math.floor(8 * random()) }, (_, turn) => 1 + turn / 4),
})

const SHAPES: Record<string, Shape> = {
  "Evenly from 1 to 5": { steps: 400, job: (random) => inFour(1 + 4 * random()) },
  "1 to 8 turns, each dearer": { steps: 400, job: turns },
  "The same, in 100 steps": { steps: 100, job: turns },
  "The same, after a cache write of 10 steps' cost": { steps: 400, job: turns, run: { cacheWrite: 7.5 } },
  "The same, 4 at a time": { steps: 400, job: turns, run: { options: { concurrency: 4 } } },
  "Log-normal, σ 0.5": { steps: 400, job: (random) => inFour(logNormal(random, 0.5)) },
  "Log-normal, σ 1": { steps: 400, job: (random) => inFour(logNormal(random, 1)) },
  "One in five costs 5 times as much": { steps: 400, job: (random) => inFour(random() < 0.2 ? 5 : 1) },
  "Cost follows the prompt's size, log-normal with σ 1": {
    steps: 400,
    job(random) {
      const size = Math.round(2000 * logNormal(random, 1))
      return { ...inFour((2000 + size) * logNormal(random, 0.2)), size }
    },
  },
  "Sorted by size, smallest first": {
    steps: 400,
    job: (random, n) => ({ ...inFour((2000 + 20 * n) * logNormal(random, 0.2)), size: 100 + 20 * n }),
  },
  "Sorted by size, largest first": {
    steps: 400,
    job: (random, n) => ({ ...inFour((10_000 - 20 * n) * logNormal(random, 0.2)), size: 8100 - 20 * n }),
  },
  "Cheapest first, with no size to show it": {
    steps: 400,
    job: (random, n) => inFour((2000 + 20 * n) * logNormal(random, 0.2)),
  },
  "In folders of 50, each from 1 to 6 times as dear": {
    steps: 400,
    job: (random, n) => inFour((1 + 5 * seeded(Math.floor(n / 50))()) * logNormal(random, 0.3)),
  },
  "Five tasks in turn, from 1 to 5 times as dear": {
    steps: 400,
    job: (random, n) => inFour((1 + (n % 5)) * logNormal(random, 0.3)),
  },
}

/** The engine's slots and cost check, with nobody to ask. It leaves out the script, whose sandbox would take most of the time. */
async function untilAsked(jobs: Job[], given: DearRun = {}) {
  const { askAbove, concurrency } = parseOptions(given.options)
  const about = { runId: "", name: "", description: "", directory: "", phases: [], sources: [], seed: 0, limits: {} }
  const journal = { append() {}, async flush() {}, close() {} }
  const record = new Recorder([], { type: "run.started", at: 0, ...about }, journal, realClock)
  const control = new Control({}, concurrency, () => record.state)
  const cost = new CostCheck(
    { askAbove, limits: {}, earlier: () => [], sizeOfFile: () => 0 },
    record,
    control,
    simulatedHost({}),
  )
  const { spend, started } = spender(jobs, given)
  const steps = jobs.map(({ size = 10 }, n) => ({ id: `${n}`, task: { text: " ".repeat(size), options: {} } }))
  for (const { id, task } of steps)
    record.emit({ type: "step.queued", id, kind: "agent", label: "", prompt: task.text })
  const todo = cost.arrange(steps).map(({ id }) => Number(id))
  async function slot() {
    for (let n = todo.shift(); n !== undefined; n = todo.shift()) {
      const id = `${n}`
      const admit = (hasStarted: boolean) => cost.admit({ id, model: "", hasStarted }, control.signal, () => {})
      await admit(false)
      cost.enter(id)
      record.emit({ type: "step.started", id })
      for await (const { usage, more } of spend(n)) {
        record.emit({ type: "step.used", id, usage })
        if (more) await admit(true)
      }
      cost.forecast.end(id)
      cost.leave(id)
    }
  }
  await Promise.allSettled(Array.from({ length: concurrency }, slot))
  if (control.state.is !== "stopped") throw new Error("The fan-out ran to its end.")
  const [, low = 0.9, high = 1.1] = /expect \$([\d.]+) to \$([\d.]+\d)/.exec(control.state.reason) ?? []
  const scale = typeof low === "string" ? 1 : figure(control.state.reason, "Forecast")
  return {
    isInRange: Number(low) * scale <= BILL && BILL <= Number(high) * scale,
    error: figure(control.state.reason, "Forecast") / BILL - 1,
    started: started(),
    spent: record.state.usage.cost,
  }
}

/** How far the forecast in the first question is from what the whole fan-out costs, on default settings. */
export async function benchForecast(): Promise<void> {
  const heads = ["Workers", "Within 30%", "In the range", "Median miss", "Mean error", "Steps run", "Spent"]
  const row = table(`The forecast of a $${BILL} fan-out, over ${SEEDS} seeds`, ...heads)
  const percent = (share: number) => `${Math.round(100 * share)}%`
  for (const [name, { steps, job, run }] of Object.entries(SHAPES)) {
    if (!new RegExp(process.env.SCENARIO ?? "").test(name)) continue
    const results: Awaited<ReturnType<typeof untilAsked>>[] = []
    for (let seed = 0; seed < SEEDS; seed++) {
      const random = seeded(FIRST_SEED + seed)
      const drawn = Array.from({ length: steps }, (_, n) => job(random, n))
      const price = (BILL - (run?.cacheWrite ?? 0)) / sum(drawn.flatMap(({ requests }) => requests))
      const jobs = drawn.map((each) => ({ ...each, requests: each.requests.map((cost) => cost * price) }))
      results.push(await untilAsked(jobs, run))
    }
    const errors = results.map(({ error }) => error)
    row(
      name,
      percent(errors.filter((error) => Math.abs(error) <= 0.3).length / SEEDS),
      percent(results.filter(({ isInRange }) => isInRange).length / SEEDS),
      percent(median(errors.map(Math.abs))),
      percent(sum(errors) / SEEDS),
      String(median(results.map(({ started }) => started))),
      `$${median(results.map(({ spent }) => spent)).toFixed(0)}`,
    )
  }
}
