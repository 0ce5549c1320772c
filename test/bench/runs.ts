import type { ModelRequest, Project, Version } from "../bed/index.ts"
import { count, medians, seconds, table, timed } from "./measure.ts"
import { chain, fanOut, loop, SCENARIOS, type Scenario, survey, workersTaking } from "./scenarios.ts"
import { byBareLoop, byChat, byCli, byCommand, byRetyping, isRetyper, warmProject, withBed } from "./ways.ts"

const NONE = "–"

/** Each scenario by each way in, beside the baselines. */
export async function benchRuns(version: Version, files: number, pick: (scenario: Scenario) => boolean): Promise<void> {
  await withBed(version, async (bed) => {
    const project = await warmProject(bed, { files })
    const nested = await warmProject(bed, { files, nesting: true })
    const title = `OpenCode ${version}, ${files ? `${count(files)} files` : "a small repository"}`
    const row = table(title, "Scenario", "Critical path", "Bare loop", "Retyping", "Chat", "`/workflow`", "CLI")
    for (const scenario of SCENARIOS.filter(pick)) {
      const plays = [
        scenario.isPlain && (() => byBareLoop(project, scenario)),
        scenario.stages && (() => byRetyping(nested, scenario)),
        ...[byChat, byCommand, byCli].map((way) => () => way(project, scenario)),
      ]
      const isLong = files > 0 || scenario.requests > 100 || scenario.criticalPath > 0
      const times = await medians(isLong ? 1 : 3, ...plays.map((play) => play || (() => 0)))
      const cells = times.map((time) => (time ? seconds(time) : NONE))
      row(scenario.name, scenario.criticalPath ? seconds(scenario.criticalPath) : NONE, ...cells)
      if (scenario.requests === 1000) row("resume of 1,000", NONE, NONE, NONE, ...(await resumes(project)))
    }
  })
}

async function resumes(project: Project): Promise<string[]> {
  project.model.play()
  const times = await medians(
    1,
    () => timed(() => project.send("resume the last workflow")),
    () => timed(async () => (await project.chat()).command("workflow", "resume")),
    () => timed(() => project.cli(["resume"])),
  )
  if (project.model.of("worker").length > 0) throw new Error("A resume ran a finished step again.")
  return times.map(seconds)
}

const sum = (requests: ModelRequest[], field: "bytesIn" | "bytesOut") =>
  requests.reduce((total, request) => total + request[field], 0)

/** What the orchestrating model reads and writes, and what the plugin adds to other requests. */
export async function benchBytes(version: Version): Promise<void> {
  await withBed(version, async (bed) => {
    const byTask = await warmProject(bed, { nesting: true })
    const direct = await warmProject(bed, { options: { dispatch: "direct" } })
    const row = table(`Bytes, OpenCode ${version}`, "What", "Retyping", "By `task()`", "Direct")
    let firstWorkers: number[] = []
    for (const scenario of [survey(), chain]) {
      await byRetyping(byTask, scenario)
      const plain = byTask.model.of("worker")
      await byChat(byTask, scenario)
      await byChat(direct, scenario)
      const sides = [
        plain.filter(({ system }) => isRetyper(system)),
        byTask.model.of("workflow"),
        direct.model.of("workflow"),
      ]
      row(`${scenario.name}: read`, ...sides.map((requests) => count(sum(requests, "bytesIn"))))
      row(`${scenario.name}: written`, ...sides.map((requests) => count(sum(requests, "bytesOut"))))
      const growth = (requests: ModelRequest[]) => (requests.at(-1)?.bytesIn ?? 0) - (requests[1]?.bytesIn ?? 0)
      row(`${scenario.name}: context, a step`, ...sides.map((requests) => count(growth(requests) / scenario.requests)))
      firstWorkers = [plain[1], byTask.model.of("worker")[0], direct.model.of("worker")[0]].map(
        (first) => first?.bytesIn ?? 0,
      )
    }
    row("a worker's request", ...firstWorkers.map(count))
    await byChat(direct, loop)
    row("a judge's request, with one short result", NONE, NONE, count(direct.model.of("judge")[0]?.bytesIn))

    const sizes: number[] = []
    for (const plugin of [false, undefined] as const) {
      const project = await bed.project({ plugin })
      await project.send("Hello")
      sizes.push(project.model.of("main")[0]?.bytesIn ?? 0)
    }
    console.log(
      `\nAn ordinary chat request is ${count(sizes[0])} bytes without the plugin, and ${count(sizes[1])} with it.`,
    )
  })
}

/** Slow steps, and a model that takes 1 s to start and types 50 tokens a second. */
export async function benchPace(version: Version): Promise<void> {
  await withBed(version, async (bed) => {
    const row = table(`Slow steps, OpenCode ${version}`, "What", "Time", "Against")
    const byTask = await warmProject(bed, { nesting: true })
    const direct = await warmProject(bed, { options: { dispatch: "direct" } })
    const retyped = await warmProject(bed, { nesting: true })
    // A worker's 15 s are the second to start, 4 s of thought, and 10 s to type 2,000 bytes.
    const slow = { ...survey(15_000), model: { ...workersTaking(4000), latencyMs: 1000, tokensPerSecond: 50 } }
    const retyping = byRetyping(retyped, slow)
    for (const [name, project] of Object.entries({ "by `task()`": byTask, direct })) {
      await byChat(project, slow)
      const parsedAt = project.model.of("workflow")[0]?.endedAt ?? 0
      const time = ((project.model.of("main").at(-1)?.startedAt ?? 0) - parsedAt) / 1000
      row(
        `survey of 15 s steps, ${name}`,
        seconds(time),
        `${(time / slow.criticalPath).toFixed(2)} × the critical path`,
      )
    }
    for (const [name, way, ms] of [["by `task()`", byChat, 15_000] as const, ["from the CLI", byCli, 3000] as const]) {
      await way(byTask, fanOut(9, ms))
      const workers = byTask.model.of("worker")
      const began = byTask.model.of("workflow")[0]?.endedAt ?? workers[0]?.startedAt ?? 0
      const time = (Math.max(...workers.map(({ endedAt = 0 }) => endedAt)) - began) / 1000
      row(
        `9 steps of ${ms / 1000} s at once, ${name}`,
        seconds(time),
        `${((9 * ms) / 1000 / time).toFixed(1)} × faster than in series`,
      )
    }
    const time = await retyping
    row("survey of 15 s steps, retyping", seconds(time), `${(time / slow.criticalPath).toFixed(2)} × the critical path`)
  })
}
