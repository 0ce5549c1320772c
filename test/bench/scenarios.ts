import { setTimeout as sleep } from "node:timers/promises"
import { inTurn, type ModelScript, verdict, write } from "../bed/index.ts"

export interface Scenario {
  name: string
  source: string
  model: ModelScript
  /** How many requests the workers must have had answered. */
  requests: number
  /** The least that the model's own delays allow, in seconds. */
  criticalPath: number
  /** Whether it uses nothing but `agent` and JavaScript, so that a bare loop can run it too. */
  isPlain?: boolean
  /** For the orchestrator that retypes: how many steps each of its turns starts. */
  stages?: number[]
}

export const PROMPT = "Study this part of the project and report what you find. ".repeat(8).slice(0, 440)
export const ANSWER = "This part holds the following, and depends on these others. ".repeat(34).slice(0, 2000)

/** Each worker takes as many milliseconds as its prompt begins with, or else `ms`. */
export const workersTaking = (ms: number): ModelScript => ({
  worker: ({ prompt }) => sleep(Number(/^\d+(?= ms)/.exec(prompt)?.[0] ?? ms), ANSWER),
})

const step = (label: string, more = "''") => `agent(${JSON.stringify(PROMPT)} + ${more}, { label: ${label} })`
const each = (count: number, body: string) => `await Promise.all([...Array(${count}).keys()].map((n) => ${body}))`

export const fanOut = (count: number, ms = 0): Scenario => ({
  name: `fan-out of ${count}`,
  source: `return (${each(count, step("'step ' + n", "n"))}).length`,
  model: workersTaking(ms),
  requests: count,
  criticalPath: (Math.ceil(count / 16) * ms) / 1000,
  isPlain: true,
  stages: count <= 100 ? [count] : undefined,
})

export const survey = (ms = 0): Scenario => ({
  name: "survey",
  source: `const first = await ${step("'first'")}
    const parts = ${each(9, step("'part ' + n", "first"))}
    return ${step("'last'", "parts.join('')")}`,
  model: workersTaking(ms),
  requests: 11,
  criticalPath: (3 * ms) / 1000,
  isPlain: true,
  stages: [1, 9, 1],
})

export const chain: Scenario = {
  name: "chain of 20",
  source: `let last = ''\nfor (let n = 0; n < 20; n++) last = await ${step("'link ' + n", "last")}\nreturn last`,
  model: workersTaking(0),
  requests: 20,
  criticalPath: 0,
  isPlain: true,
  stages: Array(20).fill(1),
}

export const loop: Scenario = {
  name: "loop of 5 rounds",
  source: "return loop('the work is done', ({ iteration }) => agent('round ' + iteration))",
  model: { judge: ({ prompt }) => verdict(prompt.includes("did: round 5") ? "yes" : "no") },
  requests: 5,
  criticalPath: 0,
}

export const SCENARIOS: Scenario[] = [
  survey(),
  chain,
  fanOut(9),
  fanOut(100),
  fanOut(1000),
  {
    name: "uneven pipeline",
    source: `const stage = (s) => (_, n) => agent((s === n % 3 ? 2000 : 200) + ' ms for ' + n + ' at ' + s)
      return (await pipeline([0, 1, 2, 3, 4, 5], stage(0), stage(1), stage(2))).length`,
    model: workersTaking(0),
    requests: 18,
    criticalPath: 2.4,
  },
  {
    ...fanOut(20),
    name: "20 steps of 1.5 s, 429 above 4",
    model: { ...workersTaking(1500), maxConcurrent: 4 },
    criticalPath: 7.5,
    stages: undefined,
  },
  loop,
  {
    name: "contract round",
    source: "return (await contract({ mission: 'Write done.txt', test_command: 'test -f done.txt' })).status",
    model: {
      worker: (request) =>
        request.tools.includes("write")
          ? inTurn(write("done.txt", "done"), "Written.")(request)
          : JSON.stringify({ tasks: ["Write done.txt"] }),
    },
    requests: 3,
    criticalPath: 0,
  },
]
