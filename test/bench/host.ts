import { ok } from "node:assert"
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { WORKFLOW_AGENT_DESCRIPTION } from "../../src/workflow-agent-prompt.ts"
import { writeFiles } from "../bed/host/home.ts"
import { registryAccess } from "../bed/host/npm.ts"
import { type Bed, CHECKOUT, type Project, type Version } from "../bed/index.ts"
import { count, medians, milliseconds, table, timed } from "./measure.ts"
import { warmProject, withBed } from "./ways.ts"

const EMPTY = {
  "package.json": JSON.stringify({ name: "empty", version: "1.0.0", type: "module", main: "index.js" }),
  "index.js": "export default { id: 'empty', server: async () => ({}), setup() {} }",
}

const RUNAWAYS = {
  "spins for ever": "let n = 1\nwhile (n > 0) n = 1",
  "hoards memory": "const all = []\nwhile (all) all.push('x'.repeat(1e6))",
}

/** What the plugin costs the host: at start-up, and under a script that runs away. */
export async function benchHost(version: Version): Promise<void> {
  await withBed(version, async (bed) => {
    const row = table(`The host, OpenCode ${version}`, "What", "Figure")
    Object.assign(bed.env, registryAccess())
    writeFiles(join(bed.root, "empty"), EMPTY)
    const projects = {
      "no plugin": await bed.project({ plugin: false }),
      "an installed plugin that does nothing": await bed.project({ plugin: packed(join(bed.root, "empty"), bed) }),
      "this plugin, installed": await bed.project({ plugin: packed(CHECKOUT, bed) }),
      "this plugin, from its clone": await bed.project(),
    }
    const startUp = (project: Project) => async () => {
      await bed.kill()
      return timed(() => project.send("Hello"))
    }
    await medians(2, ...Object.values(projects).map(startUp))
    const times = await medians(version === 1 ? 9 : 51, ...Object.values(projects).map(startUp))
    const first = projects["this plugin, installed"].model.of("main").at(-1)
    ok(first?.raw.includes(WORKFLOW_AGENT_DESCRIPTION.slice(0, 14)), "The installed plugin was not loaded.")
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

/** The config's name for a tarball of the package in this folder. */
function packed(cwd: string, { root }: Bed): string {
  const output = execFileSync("npm", ["pack", "--json", "--pack-destination", root], { cwd, encoding: "utf8" })
  const [{ name, filename }] = JSON.parse(output)
  return `${name}@file:${join(root, filename)}`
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
