import { execFileSync } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import type { Bed, Project, Version } from "../bed/index.ts"
import { count, medians, milliseconds, table, timed } from "./measure.ts"
import { warmProject, withBed } from "./ways.ts"

const RUNAWAYS = {
  "spins for ever": "let n = 1\nwhile (n > 0) n = 1",
  "hoards memory": "const all = []\nwhile (all) all.push('x'.repeat(1e6))",
}

/** What the plugin costs the host: at start-up, and under a script that runs away. */
export async function benchHost(version: Version): Promise<void> {
  await withBed(version, async (bed) => {
    const row = table(`The host, OpenCode ${version}`, "What", "Figure")
    const [without, withPlugin] = [await bed.project({ plugin: false }), await bed.project()]
    const startUp = (project: Project) => async () => {
      await bed.kill()
      return timed(() => project.send("Hello"))
    }
    const [bare = 0, loaded = 0] = await medians(9, startUp(without), startUp(withPlugin))
    const added = `${(100 * (loaded / bare - 1)).toFixed(1)}%`
    row(
      "from launch to the first reply",
      `${milliseconds(bare)} without the plugin, ${milliseconds(loaded)} with it (${added})`,
    )

    const project = await warmProject(bed)
    for (const [name, source] of Object.entries(RUNAWAYS)) {
      project.workflow("runaway", source)
      const { slowest, megabytes } = await watch(bed, project, project.send("run runaway workflow"))
      row(`under a script that ${name}`, `slowest reply ${milliseconds(slowest)}, ${count(megabytes)} MB over idle`)
    }
  })
}

async function watch(bed: Bed, project: Project, work: Promise<unknown>) {
  const memory = () => Number(execFileSync("ps", ["-o", "rss=", "-p", String(bed.host?.child.pid)])) / 1024
  const idle = memory()
  const seen = { slowest: 0, megabytes: 0 }
  for (let isOver = false; !isOver; isOver = await Promise.race([work.then(() => true), sleep(20, false)])) {
    seen.slowest = Math.max(seen.slowest, await timed(() => project.api.busy()))
    seen.megabytes = Math.max(seen.megabytes, memory() - idle)
  }
  return seen
}
