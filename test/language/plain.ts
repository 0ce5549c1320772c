import { answer, judge, tokensOf } from "./answer.ts"

/** What two ways of running a script must agree on. Prompts are sorted, since lanes may start in any order. */
export interface Trace {
  prompts: string[]
  result: unknown
}

type Body = (...given: unknown[]) => unknown

const AsyncFunction = (async () => {}).constructor as new (...parts: string[]) => Body

const call = (value: unknown, ...given: unknown[]) => (typeof value === "function" ? value(...given) : value)
const holds = async (condition: unknown, ...given: unknown[]) =>
  typeof condition === "string" ? judge(condition) : Boolean(await call(condition, ...given))

const parallel = (lanes: unknown[]) => Promise.all(lanes.map((lane) => (async () => call(lane))().catch(() => null)))

const combinators = {
  parallel,
  mapParallel: (items: unknown[], each: Body) => parallel(items.map((item, index) => () => call(each(item, index)))),
  pipeline: (items: unknown[], ...stages: Body[]) =>
    parallel(
      items.map((item, index) => async () => {
        let previous = item
        for (const stage of stages) {
          previous = await stage(previous, item, index)
          if (previous === null) break
        }
        return previous
      }),
    ),
  when: async (condition: unknown, then?: Body, otherwise?: Body) => call((await holds(condition)) ? then : otherwise),
  async loop(condition: unknown, body: Body, { maxIterations = 10 } = {}) {
    let previous: unknown
    for (let iteration = 1; iteration <= maxIterations; iteration++) {
      previous = await body({ iteration, previous })
      if (await holds(condition, previous, { iteration })) break
    }
    return previous
  },
}

/** Runs a script as an ordinary async function in this process. It shares no code with the engine. */
export async function runPlain(source: string, args?: unknown): Promise<Trace> {
  const prompts: string[] = []
  const total = Number(/outputTokens: (\d+)/.exec(source)?.[1]) || null
  let spent = 0
  const globals = {
    ...combinators,
    args,
    phase() {},
    log() {},
    console: { log() {} },
    budget: { total, spent: () => spent, remaining: () => Math.max(0, (total ?? Infinity) - spent) },
    async agent(prompt: string, options?: { schema?: unknown }) {
      prompts.push(prompt)
      await new Promise(setImmediate)
      const value = answer(prompt, options)
      spent += value === null ? 0 : tokensOf(value)
      return value
    },
  }
  const body = `"use strict"; {${source.replace(/^export /gm, "")}\n}`
  const result = await new AsyncFunction(...Object.keys(globals), body)(...Object.values(globals))
  return { prompts: prompts.sort(), result: JSON.parse(JSON.stringify(result ?? null)) }
}
