import { describe, expect, test } from "vitest"
import type { Report } from "../../types/testing.d.ts"
import {
  bash,
  byRoute,
  compactions,
  HOSTS,
  type ModelRequest,
  type Player,
  PROTOCOLS,
  type Project,
  picks,
  type Reply,
  ROUTES,
  read,
  run,
  SUMMARY,
  unmarked,
  verdict,
} from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"
import { dealt, takeTurns } from "../matrix.ts"

const [HALF, REST] = ["1. SQL injection. ", "2. A typo."]
const WHOLE = HALF + REST
const REPORT = "The query is built from the request's text, and so is the path.\n".repeat(8).trim()
const FINDINGS = { type: "object", properties: { findings: { type: "array" } }, required: ["findings"] }

const wantsWhole = ({ messages }: ModelRequest) =>
  messages.at(-1)?.role === "user" && /whole answer, from its beginning/.test(messages.at(-1)?.text ?? "")

/** Like a real model, it writes only the rest unless it is asked for the whole. */
const breaking =
  (how: object): Play =>
  (request, nth) =>
    nth === 0 ? { text: HALF, ...how } : wantsWhole(request) || request.turn === 0 ? WHOLE : REST

/** `nth` counts the step's requests from 0. */
type Play = (request: ModelRequest, nth: number) => Reply | Promise<Reply>

interface Row {
  play: Play
  options?: object
  /** What the script gets. */
  value: unknown
  error?: RegExp
  repairs?: number
  requests?: [least: number, most: number]
}

const ROWS: Record<string, Row> = {
  "an overload in mid-answer": { play: breaking({ ends: "overloaded" }), value: WHOLE },
  "an early end": { play: breaking({ ends: "early" }), value: WHOLE },
  "a dropped connection": { play: breaking({ typingMs: 50, breaksOff: Promise.resolve() }), value: WHOLE },
  "a report, then Done": {
    play: (request, nth) =>
      nth === 0 ? { text: REPORT, ...read("a.txt") } : wantsWhole(request) ? REPORT : unmarked("Done."),
    value: REPORT,
    repairs: 1,
  },
  "one word": { play: () => "OK", value: "OK", requests: [1, 1] },
  "no mark until it is asked": {
    play: (_, nth) => (nth === 0 ? unmarked(WHOLE) : "<done/>"),
    value: WHOLE,
    requests: [2, 2],
  },
  "never a mark": { play: () => unmarked(WHOLE), value: WHOLE, requests: [2, 2] },
  "out of steps": {
    play: (_, nth) => (nth === 0 ? read("a.txt") : unmarked("Ran out of steps before reaching the billing module.")),
    value: null,
    error: /Ran out of steps/,
  },
  "a stop after saying what comes next, twice": {
    play: (_, nth) =>
      [unmarked("I'll start with a.txt."), read("a.txt"), unmarked("Now let me check the rest.")][nth] ?? WHOLE,
    value: WHOLE,
    repairs: 2,
  },
  "a reviewer who checked nothing": {
    play: ({ latest }, nth) =>
      nth === 0
        ? "The diff is missing."
        : latest.includes("<cannot>")
          ? "<cannot>No diff.</cannot>"
          : '{"findings":[]}',
    options: { schema: FINDINGS },
    value: null,
    error: /No diff\./,
  },
  "a question back": {
    play: () => unmarked("Which file do you mean?"),
    value: null,
    error: /Which file do you mean\?/,
  },
  "a refusal": {
    play: () => unmarked("I'm sorry, but I can't help with that."),
    value: null,
    error: /can't help with that/,
  },
  "a refusal as it was told": {
    play: ({ raw }) => (raw.includes("<cannot>") ? "<cannot>There is no such file.</cannot>" : "No."),
    options: { retries: 1 },
    value: null,
    error: /no such file/,
    requests: [1, 1],
  },
  "reasoning of every kind": {
    play: () => ({ reasoning: "Hm.", commentary: "I will look.", text: `<think>A draft.</think>\n${WHOLE}` }),
    value: WHOLE,
    repairs: 0,
  },
  "an empty ending": {
    play: (_, nth) => [bash("echo once >> effects.txt"), ""][nth] ?? WHOLE,
    options: { retries: 1 },
    value: WHOLE,
    requests: [3, 3],
  },
  "a stub after three repairs": {
    play: (_, nth) => (nth < 3 ? `Attempt ${nth}.` : '{"findings":[]}'),
    options: { schema: FINDINGS },
    value: { findings: [] },
    repairs: 3,
  },
  "one read for ever": { play: () => read("a.txt"), value: null, error: /same read call/, requests: [12, 20] },
  "one read until it is told": {
    play: ({ latest }) => (latest.includes("same tool call") ? WHOLE : read("a.txt")),
    value: WHOLE,
  },
  "no finish reason, ever": {
    // OpenAI Responses has no finish reason to leave out: its last event is one.
    play: ({ raw }) => ({ text: HALF, ends: "input" in JSON.parse(raw) ? "early" : "unfinished" }),
    value: null,
    error: /broke off/,
    requests: [3, 12],
  },
  "malformed calls": {
    play: (_, nth) => ({ calls: [{ tool: "read", args: {}, raw: `{"file ${nth}` }] }),
    value: null,
    error: /kept making|broke off|MALFORMED/i,
    requests: [1, 20],
  },
  "new work without end": {
    play: (_, nth) => bash(`echo ${nth}`),
    options: { maxTurns: 4 },
    value: null,
    error: /4 model requests.*maxTurns/,
    requests: [4, 5],
  },
}

const requestsOf = ({ model }: Project, name: string) =>
  model.of("worker").filter(({ prompt }) => prompt.startsWith(name))

function playing(project: Project, rows: Record<string, { play: Play }>): Player {
  return (request) => {
    const [name = ""] = request.prompt.split("\n")
    return rows[name]?.play(request, requestsOf(project, name).indexOf(request))
  }
}

async function reportOf(project: Project, runId = ""): Promise<Report> {
  return JSON.parse((await project.cli(["show", runId, "--json"])).stdout)
}

takeTurns()

describe.each(HOSTS)("a step's answer, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed, { files: { "a.txt": "a" } })

  describe.each(
    dealt(PROTOCOLS, version - 1, 4).flatMap((protocol) =>
      dealt(ROUTES, version, 2).map((route) => ({ protocol, route })),
    ),
  )("over $protocol, by the $route route", ({ protocol, route }) => {
    let ran: Promise<{ project: Project; report: Report }> | undefined
    async function runAll() {
      const project = await bed.project(byRoute(route, version, { protocol, files: { "a.txt": "a" } }))
      const steps = Object.entries(ROWS).map(([label, { options }]) => [label, { label, ...options }])
      const source = `return Object.fromEntries(await mapParallel(${JSON.stringify(steps)},
          async ([name, options]) => [name, await agent(name, options)]))`
      const referee: Player = ({ prompt }) => {
        const [first = "", second = ""] = prompt.split("<second>")
        const hasAnswer = (shown: string) => [WHOLE, REPORT, "Attempt"].some((answer) => shown.includes(answer))
        return picks(hasAnswer(first) ? "first" : hasAnswer(second) ? "second" : "none")
      }
      const { runId } = await run(project, source, { worker: playing(project, ROWS), referee })
      return { project, report: await reportOf(project, runId) }
    }

    test.each(Object.entries(ROWS))("%s gives the whole answer, or null and the cause", async (name, row) => {
      ran ??= runAll()
      const { project, report } = await ran
      const step = report.steps.find(({ label }) => label === name)
      expect({ error: step?.error, value: Object(report.result)[name] }).toEqual({
        error: row.error && expect.stringMatching(row.error),
        value: row.value,
      })
      if (row.repairs !== undefined) expect(step?.repairs).toBe(row.repairs)
      const [least, most] = row.requests ?? [1, 10]
      expect(requestsOf(project, name).length).toBeGreaterThanOrEqual(least)
      expect(requestsOf(project, name).length).toBeLessThanOrEqual(most)
      expect([report.status, project.read("effects.txt")]).toEqual(["partial", "once\n"])
    })
  })

  test("a judge's draft inside its reasoning decides nothing", async () => {
    const source = `return when("it leaks", () => "yes branch", () => "no branch")`
    const judge = () => `<think>${verdict("yes")} No, wait.</think> No.`
    expect(await run(await usual(), source, { judge })).toMatchObject({
      status: "completed",
      result: "no branch",
    })
  })

  test("a compaction does not hide the first half of an answer", async () => {
    const project = await usual()
    const usage = { input: 1_990_000, output: 10 }
    const replies: Reply[] = [{ text: HALF, finish: "length", usage }, SUMMARY]
    const worker: Player = (request) => replies.shift() ?? (wantsWhole(request) ? WHOLE : REST)
    const source = `return JSON.stringify([await agent("halves")])`
    const { result } = await run(project, source, { worker, main: compactions(worker) })
    // Only version 2 has a model go on after its output limit.
    expect(JSON.parse(result ?? "")).toEqual([version === 2 ? WHOLE : null])
  })

  test("a worker that was compacted gets the schema again, and the page shows what was turned down", async () => {
    const project = await usual()
    const schema = { type: "object", properties: { a: {}, rareField: {} }, required: ["a"] }
    const replies = [{ ...read("a.txt"), usage: { input: 1_990_000, output: 10 } }, SUMMARY, "Where <b>was</b> I."]
    const worker: Player = ({ latest }) =>
      replies.shift() ?? (latest.includes("rareField") ? '{"a":1,"rareField":2}' : '{"a":1}')
    const source = `return agent("go", { schema: ${JSON.stringify(schema)} })`
    const { result, runId = "" } = await run(project, source, { worker, main: compactions(worker) })
    expect(JSON.parse(result ?? "")).toEqual({ a: 1, rareField: 2 })
    await project.cli(["show", runId, "--html", "run.html"])
    expect(project.read("run.html")).toMatch(/Turned down.*holds no JSON.*Where &#60;b&#62;was/s)
  })
})
