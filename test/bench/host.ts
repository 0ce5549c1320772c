import { execFileSync } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import type { Bed, Project, Version } from "../bed/index.ts"
import { count, medians, milliseconds, table, timed } from "./measure.ts"
import { warmProject, withBed } from "./ways.ts"

const EMPTY = "export default { id: 'empty', server: async () => ({}), setup() {} }"

const RUNAWAYS = {
  "spins for ever": "let n = 1\nwhile (n > 0) n = 1",
  "hoards memory": "const all = []\nwhile (all) all.push('x'.repeat(1e6))",
}

/** What the plugin costs the host: at start-up, and under a script that runs away. */
export async function benchHost(version: Version): Promise<void> {
  await withBed(version, async (bed) => {
    const row = table(`The host, OpenCode ${version}`, "What", "Figure")
    const projects = {
      "no plugin": await bed.project({ plugin: false }),
      "a plugin that does nothing": await bed.project({
        plugin: false,
        files: { ".opencode/plugins/empty.js": EMPTY },
      }),
      "this plugin": await bed.project(),
    }
    const startUp = (project: Project) => async () => {
      await bed.kill()
      return timed(() => project.send("Hello"))
    }
    const times = await medians(9, ...Object.values(projects).map(startUp))
    for (const [index, name] of Object.keys(projects).entries()) {
      row(`from launch to the first reply, with ${name}`, milliseconds(times[index]))
    }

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
