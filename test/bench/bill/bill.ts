import { writeFileSync } from "node:fs"
import { addUsage, NO_USAGE } from "../../../src/engine/usage.ts"
import type { Report } from "../../../src/types.ts"
import type { Bed, ModelRequest, Version } from "../../bed/index.ts"
import { floorOf } from "../../bed/model/billing/cache.ts"
import { dollarsOf, PROVIDERS, type ProviderName } from "../../bed/model/billing/providers.ts"
import { Model } from "../../bed/model/model.ts"
import { allInput } from "../../bed/model/protocols/protocol.ts"
import { chosen, percent, seconds, table } from "../measure.ts"
import { withBed } from "../ways.ts"
import { MODES, type Mode, projectFor, runShape, WAYS, type Way } from "./run.ts"
import { type Shape, shapesOf } from "./shapes.ts"
import { studious } from "./worker.ts"

const SHAPES = shapesOf({ width: 16, diff: 40_000, file: 8000 })
const PACE = { latencyMs: 1000, tokensPerSecond: 200 }

interface Cell {
  provider: ProviderName
  way: Way
  shape: Shape
  mode: Mode
}

/** `SHAPE`, `PROVIDER`, `WAY` and `MODE` in the environment choose the cells. */
export async function benchBill(version: Version): Promise<void> {
  const names = chosen(
    "SHAPE",
    SHAPES.map(({ name }) => name),
  )
  const modes = chosen("MODE", MODES)
  for (const provider of chosen("PROVIDER", Object.keys(PROVIDERS) as ProviderName[], ["anthropic"])) {
    for (const way of chosen("WAY", WAYS, ["chat"])) {
      await withBed(version, async (bed) => {
        const title = `The bill, OpenCode ${version}, ${provider}, by ${way}`
        const row = table(
          title,
          "Shape",
          "Off",
          "Hold",
          "Full",
          "Floor",
          "Full / off",
          "From cache",
          "Time: off, hold, full",
          "Of that, the run",
        )
        const measured = new Map<string, Awaited<ReturnType<typeof measure>>>()
        for (const shape of SHAPES.filter(({ name }) => names.includes(name))) {
          const keyOf = (mode: Mode) => (mode === "full" ? shape.name : mode + shape.plain)
          for (const mode of modes) {
            if (!measured.has(keyOf(mode)))
              measured.set(keyOf(mode), await measure(bed, { provider, way, shape, mode }))
          }
          const cells = MODES.map((mode) => measured.get(keyOf(mode)))
          const [off, , full] = cells
          row(
            shape.title,
            ...cells.map((cell) => money(cell?.dollars)),
            money(full?.floor),
            percent(full && off && full.dollars / off.dollars),
            percent(full?.fromCache),
            cells.map((cell) => (cell ? seconds(cell.time) : "–")).join(", "),
            cells.map((cell) => (cell ? seconds(cell.runTime) : "–")).join(", "),
          )
        }
      })
    }
  }
}

const money = (dollars?: number) => (dollars === undefined ? "–" : `$${dollars.toFixed(3)}`)

const usageOf = (requests: ModelRequest[]) =>
  requests.reduce((total, { usage }) => addUsage(total, { ...NO_USAGE, ...usage }), NO_USAGE)

/** One run in a new project, with a cold prompt cache. The bill has every request, those of the chat too. */
async function measure(bed: Bed, { provider, way, shape, mode }: Cell) {
  const model = await Model.billing(bed.version, provider)
  const project = await projectFor(bed, shape, mode, { model })
  const worker = studious(project, shape)
  // So that the time leaves out the host's start.
  if (way !== "cli") await project.send("Hello")
  // Without `cache`, the first run leaves nothing for the second.
  if (mode === "full" && shape.changes) {
    model.play({ worker })
    await runShape(project, shape, way)
  }
  project.write(shape.changes ?? {})
  model.play({ ...PACE, worker })
  const time = await runShape(project, shape, way)

  const billed = model.requests.filter(({ usage }) => usage)
  if (process.env.REQUESTS) writeFileSync(process.env.REQUESTS, JSON.stringify(billed, null, 1))
  const dollars = (requests: ModelRequest[]) => dollarsOf(PROVIDERS[provider], usageOf(requests))
  const report: Report = JSON.parse((await project.cli(["show", "--json"])).stdout)
  const [least, most] = [model.of("worker"), [...model.of("worker"), ...model.of("workflow")]].map(dollars)
  if (report.usage.cost < Number(least) - 1e-6 || report.usage.cost > Number(most) + 1e-6) {
    console.error(
      `${shape.name}, ${mode}: the report says $${report.usage.cost}, but the workers were billed $${least}.`,
    )
    process.exitCode = 1
  }
  const [{ startedAt, updatedAt }] = JSON.parse((await project.cli(["runs", "--json"])).stdout)
  const needed = billed.filter(({ response }) => response?.finish !== "length")
  const perfect = floorOf(needed.map(({ raw }) => model.protocol.prompt(JSON.parse(raw))))
  const usage = usageOf(billed)
  return {
    time,
    runTime: (Date.parse(updatedAt) - Date.parse(startedAt)) / 1000,
    dollars: dollars(billed),
    floor: dollarsOf(PROVIDERS[provider], { ...perfect, output: usageOf(needed).output }),
    fromCache: usage.cacheRead / allInput(usage),
  }
}
