import type { CostSetup } from "../../src/engine/limits/cost-check.ts"
import { parseOptions } from "../../src/options.ts"
import { start, type Trial } from "./harness.ts"

/** What one worker will do. */
export interface Job {
  /** The cost of each of its requests. Each takes as long as it costs. */
  requests: number[]
  /** Of its prompt, in characters. */
  size?: number
}

export interface DearRun extends Pick<Trial, "options" | "after">, Partial<Omit<CostSetup, "askAbove">> {
  /** By default, one fan-out over `args`. */
  script?: string
  /** By default, nobody is there. */
  answer?(text: string): string | undefined | Promise<string | undefined>
  /** What the first request to end pays on top, to write the cache that later ones read. */
  cacheWrite?: number
  /** The model has no price, and a job's numbers are millions of tokens. */
  isUnpriced?: boolean
}

export const FAN_OUT = "return mapParallel(args, (size, n) => agent(String(n).padEnd(size)))"
export const jobsOf = (count: number, ...requests: number[]): Job[] =>
  Array.from({ length: count }, () => ({ requests }))
/** The dollars after a word of the question, such as "Forecast". */
export const figure = (text: string | undefined, name: string) => Number(text?.split(`${name}: $`)[1]?.split(" ")[0])

/** Makes the jobs' requests in made-up time, so that they end in the order of what they have cost. */
export function spender(jobs: Job[], { cacheWrite = 0, isUnpriced }: DearRun) {
  const done = jobs.map(() => 0)
  const sleepers: { at: number; wake(): void }[] = []
  let now = 0
  let write = cacheWrite
  function wakeNext() {
    const [next] = sleepers.sort((a, b) => a.at - b.at).splice(0, 1)
    now = next?.at ?? now
    next?.wake()
    if (sleepers.length > 0) setImmediate(wakeNext)
  }
  /** The requests that job `n` has left. */
  async function* spend(n: number) {
    const requests = jobs[n]?.requests ?? []
    for (const request of requests.slice(done[n])) {
      await new Promise<void>((wake) => sleepers.push({ at: now + request, wake }) === 1 && setImmediate(wakeNext))
      const cost = request + write
      const priced = isUnpriced ? { input: cost * 1e6, cost: 0 } : { input: Math.round(cost * 1e5), cost }
      const cacheRead = cacheWrite && !write ? 50_000 : 0
      write = 0
      done[n] = (done[n] ?? 0) + 1
      yield { usage: { ...priced, output: 0, cacheRead, cacheWrite: 0 }, more: done[n] < requests.length }
    }
  }
  return { spend, started: () => done.filter(Boolean).length }
}

/** Starts the real engine on workers that spend what their jobs say. A prompt starts with its job's number. */
export async function startDear(jobs: Job[], given: DearRun = {}) {
  const { script = FAN_OUT, limits = {}, earlier = () => [], sizeOfFile = () => 0, options, after } = given
  const asked: string[] = []
  const { spend, started } = spender(jobs, given)
  const run = await start(script, {
    options,
    after,
    args: jobs.map(({ size = 10 }) => size),
    ask(text) {
      asked.push(text)
      return given.answer?.(text)
    },
    async turn({ step, watch, signal }) {
      for await (const { usage, more } of spend(Number.parseInt(step.prompt, 10))) {
        watch.used(usage, more)
        signal.throwIfAborted()
      }
      return "ok"
    },
    setup: { cost: { askAbove: parseOptions(options).askAbove, limits, earlier, sizeOfFile } },
  })
  return { run, asked, started }
}

export async function finishDear(jobs: Job[], given?: DearRun) {
  const { run, asked, started } = await startDear(jobs, given)
  return { run, state: await run.done, asked, started: started() }
}
