import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import {
  bash,
  byRoute,
  compactions,
  failure,
  gate,
  inTurn,
  ROUTES,
  read,
  run,
  SUMMARY,
  until,
  write,
} from "../bed/index.ts"
import { REFUSALS } from "../bed/refusals.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { dealt, slow } from "../matrix.ts"

const SILENCE_MS = 2500
const named = (kind: string) => Object.keys(REFUSALS).filter((name) => REFUSALS[name]?.kind === kind)
const fanOut = (names: string[]) =>
  `return JSON.stringify(await mapParallel(${JSON.stringify(names)}, (name) => agent(name)))`

describe.each(oneHost(1))("providers, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const files = { "a.txt": "a" }
  const usual = sharedProject(bed, { files })
  const impatient = sharedProject(
    bed,
    byRoute("direct", version, { files, options: { silenceMs: SILENCE_MS, waitMinutes: 0 } }),
  )

  test.each(dealt(ROUTES, 1, 2))(
    "by the %s route, a refusal that passes is waited out, with the work so far kept",
    async (route) => {
      const project = await bed.project(byRoute(route, version, { files }))
      const refused = new Set<string>()
      const outcome = await run(project, fanOut(named("busy")), {
        worker({ prompt, turn, history }) {
          if (turn === 0 && prompt in REFUSALS) return read("a.txt")
          if (refused.has(prompt)) return `${prompt} after ${history.length}`
          refused.add(prompt)
          return prompt in REFUSALS ? { error: REFUSALS[prompt] } : SUMMARY
        },
      })
      expect(outcome).toMatchObject({ status: "completed" })
      expect(JSON.parse(outcome.result ?? "")).toEqual(named("busy").map((name) => `${name} after 1`))
    },
  )

  test("a moderation 403 or a bad request loses only its step", async () => {
    const names = ["OpenRouter, moderation", "anyone, a bad request about a quota"]
    const { text, ...outcome } = await run(await usual(), fanOut([...names, "fine"]), {
      worker: ({ prompt }) => (prompt === "fine" ? "ok" : { error: REFUSALS[prompt] }),
    })
    expect(outcome).toMatchObject({ status: "partial", result: '[null,null,"ok"]' })
    expect(text).toContain("Your input was flagged.")
  })

  // Version 1 shows no code while it retries, so there a daily quota of Gemini's is left to the pacer's patience.
  test.each(["quota", "credit", "denied"].flatMap(named).filter((name) => version === 2 || name !== "Gemini, per day"))(
    "%s stops a run that may not wait at the first request",
    async (name) => {
      const project = await (REFUSALS[name]?.kind === "quota" ? impatient : usual)()
      const { text, status } = await run(project, `await agent("a")\nawait agent("b")`, {
        worker: () => ({ error: REFUSALS[name] }),
      })
      expect([status, project.model.of("worker").length]).toEqual(["stopped", 1])
      expect(text).toContain(REFUSALS[name]?.message)
    },
  )

  slow("a worker whose every second request is refused gets to its end", async () => {
    let requests = 0
    const outcome = await run(await usual(), `return agent("a")`, {
      worker: ({ history }) =>
        requests++ % 2 === 0
          ? failure(429, "Rate limit reached", { "retry-after-ms": "100" })
          : history.length < 8
            ? bash(`echo ${history.length}`)
            : "the end",
    })
    expect(outcome).toMatchObject({ status: "completed", result: "the end" })
  })

  test("a stall in mid-answer is followed by the whole answer", async () => {
    const outcome = await run(await impatient(), `return agent("a")`, {
      worker: inTurn({ text: "One. ", silent: true }, ({ latest }) =>
        /whole answer/.test(latest) ? "One. Two." : "Two.",
      ),
    })
    expect(outcome).toMatchObject({ status: "completed", result: "One. Two." })
  })

  slow("16 steps on a server with one slot all finish, each in one request", async () => {
    const project = await impatient()
    const names = [..."abcdefghijklmnop"]
    const outcome = await run(project, fanOut(names), { slots: 1, latencyMs: 400, worker: ({ prompt }) => prompt })
    expect(outcome).toMatchObject({ status: "completed", result: JSON.stringify(names) })
    expect(project.model.of("worker")).toHaveLength(16)
  })

  slow("a slow compaction, and a long call that is still streaming, are left alone", async () => {
    const project = await impatient()
    const replies = [
      async () => ({ ...write("long.txt", "line\n".repeat(200)), typingMs: 1.6 * SILENCE_MS }),
      async () => ({ ...read("a.txt"), usage: { input: 1_990_000, output: 10 } }),
      () => sleep(1.6 * SILENCE_MS, SUMMARY),
      async () => "the end",
      // A summary may have lost the request for the mark.
      async () => "<done/>",
    ]
    const worker = () => replies.shift()?.()
    const outcome = await run(project, `return agent("a")`, { worker, main: compactions(worker) })
    expect(outcome).toMatchObject({ status: "completed", result: "the end" })
    expect(project.model.requests.filter(({ aborted }) => aborted)).toEqual([])
  })

  test("after Ctrl-Z, the steps and commands that finished meanwhile give their answers", async () => {
    const project = await impatient()
    const suspended = gate()
    const waitForGo = "touch started; until [ -e go ]; do sleep 0.05; done; printf out"
    project.workflow(
      "nap",
      `const [a, b] = await parallel([agent("a", { timeoutMs: 4000 }), sh("${waitForGo}", { timeoutMs: 4000 })])
      return [a, b.exitCode, b.stdout]`,
    )
    project.model.play({ worker: ({ turn }) => suspended.opened.then(() => (turn === 0 ? "the answer" : "see above")) })
    const cli = project.startCli(["run", "nap", "--json", "--attach", await bed.url()])
    await project.model.waitFor("worker")
    await until("the command", () => project.read("started") !== undefined)
    cli.child.kill("SIGSTOP")
    suspended.open()
    project.write({ go: "" })
    await sleep(4500)
    cli.child.kill("SIGCONT")
    expect(JSON.parse((await cli.exit).stdout)).toMatchObject({ status: "completed", result: ["the answer", 0, "out"] })
    expect(project.model.of("worker")).toHaveLength(1)
  })
})
