import { beforeAll, describe, expect, test } from "vitest"
import { configAs, connectOpenAi, turnOnProviderPlugins } from "../bed/host/provider-plugins.ts"
import {
  failure,
  type ModelRequest,
  type ModelScript,
  outcomeOf,
  type Player,
  type Project,
  run,
} from "../bed/index.ts"
import { Model } from "../bed/model/model.ts"
import { REFUSALS } from "../bed/refusals.ts"
import { oneHost, useBed } from "../bed/use.ts"

const DIFF = "+ a line of the diff\n".repeat(800)
const siblings = (count: number) =>
  `return (await mapParallel([...Array(${count}).keys()], (n) => agent(${JSON.stringify(DIFF)} + "Question " + n))).join("")`
const keyOf = ({ raw }: ModelRequest) => JSON.parse(raw).prompt_cache_key

describe.each(oneHost(1))("with its own provider plugins, OpenCode %i", (version) => {
  const bed = useBed(version)
  beforeAll(() => turnOnProviderPlugins(bed))
  /** Version 2 names a child's session after its parent. */
  const hostsSession = ({ sessionId, parentId }: ModelRequest) => (version === 2 && parentId) || sessionId

  /** By the rules that its users report. */
  function zen(player: Player): ModelScript {
    const free: Player = (request) => {
      const isHosts = request.headers["x-opencode-session"] === hostsSession(request)
      const hasTools = request.tools.includes("bash") && request.tools.includes("read")
      return isHosts && hasTools ? player(request) : { error: REFUSALS["OpenCode Zen, free tier"] }
    }
    return { worker: free, probe: free }
  }
  async function onZen() {
    const model = await Model.billing(version, "deepseek")
    return bed.project({
      model,
      config: configAs("opencode/deepseek-v4-free", model, { cost: { input: 0, output: 0 } }),
    })
  }

  test("serves eight siblings on Zen's free models, with no warm-up", async () => {
    const project = await onZen()
    const outcome = await run(
      project,
      siblings(8),
      zen(() => "x"),
    )
    expect(outcome).toMatchObject({ status: "completed", result: "xxxxxxxx" })
    expect(project.model.of("worker")).toHaveLength(8)
  })

  test("tells a retired model on Zen from a step's own fault, though Zen refuses a probe with no tools", async () => {
    const project = await onZen()
    const source = `return [await agent("a"), await agent("b")].join()`
    const picky = zen(({ prompt }) => (prompt === "a" ? failure(403, "Flagged.") : "ok"))
    expect(await run(project, source, picky)).toMatchObject({ status: "partial", result: ",ok" })
    const retired = zen(() => failure(404, "No such model."))
    expect((await run(project, source, retired)).text).toMatch(/stopped.*refuses every request: No such model/s)
  })

  async function onOpenAi(by: Parameters<typeof connectOpenAi>[1], options?: object) {
    const model = await Model.billing(version, "gpt-5.6")
    const project = await bed.project({ model, options, config: configAs("openai/gpt-5.6-sol", model) })
    await connectOpenAi(project, by)
    return project
  }
  /** A ChatGPT plan is reported to take no limit on output. */
  const plan: Player = ({ maxOutput }) => (maxOutput ? failure(400, "Unsupported parameter: max_output_tokens") : "x")

  const signIns =
    version === 1 ? (["chatgpt-browser"] as const) : (["chatgpt-browser", "chatgpt-token-sharing"] as const)
  test.each(signIns)("sends a ChatGPT plan (%s) no warm-up, and its own session and cache key", async (by) => {
    const project = await onOpenAi(by)
    const source = `await agent("Study", { label: "study" }); await agent("Ask", { from: "study" })\n${siblings(3)}`
    expect(await run(project, source, { worker: plan })).toMatchObject({ status: "completed", result: "xxx" })
    const sent = project.model.of("worker")
    expect(sent).toHaveLength(5)
    expect(sent.map(({ headers }) => headers["session-id"])).toEqual(sent.map(hostsSession))
    expect(sent.map(keyOf)).toEqual(sent.map(hostsSession))
  })

  test("warms the cache for a key of OpenAI's, and sends the same headers as with no sharing", async () => {
    const headersOf = ({ model }: Project) =>
      model.of("worker").map(({ headers, sessionId, parentId = "" }) => {
        const { host, "content-length": _, "x-opencode-project": project, b3, traceparent, ...rest } = headers
        return JSON.stringify(rest).replaceAll(sessionId, "SESSION").replaceAll(parentId, "PARENT")
      })
    const [shared, unshared] = [await onOpenAi("key"), await onOpenAi("key", { sharing: "off" })]
    for (const project of [shared, unshared]) await run(project, siblings(3), { worker: () => "x" })
    const [warming, ...steps] = shared.model.of("worker")
    expect(warming?.prompt).toBe(DIFF)
    expect(steps.map(({ usage }) => Number(usage?.cacheRead) > DIFF.length / 4)).toEqual([true, true, true])
    expect(new Set(headersOf(shared))).toEqual(new Set(headersOf(unshared)))
  })

  test("leaves a plan's warm-up out from the command line too", async () => {
    const project = await onOpenAi("chatgpt-browser")
    project.workflow("review", siblings(3))
    project.model.play({ worker: plan })
    const { stdout } = await project.cli(["run", "review", "--attach", await bed.url()])
    expect([outcomeOf(stdout).status, project.model.of("worker").length]).toEqual(["completed", 3])
  })
})
