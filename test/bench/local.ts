import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { parseScript } from "../../src/script/load.ts"
import { CHECKOUT, CLI } from "../bed/index.ts"
import { count, medians, milliseconds, table, timed } from "./measure.ts"

/** Ten lines of what scripts usually hold. */
const section = (n: number) => `phase('Part ${n}')
const SCHEMA_${n} = { type: 'object', properties: { items${n}: { type: 'array', items: { type: 'string' } } } }
const found${n} = await agent(\`List the items of part ${n} in \${args}\`, { label: 'find ${n}', schema: SCHEMA_${n} })
const check${n} = (item) => agent(\`Check \${item}\`, { label: \`check \${item}\` })
const checked${n} = await parallel(found${n}.items${n}.map((item) => () => check${n}(item)))
if (checked${n}.filter(Boolean).length > 0) {
  await when('something is wrong', () => agent('Fix it'))
} else {
  log('Nothing in part ${n}')
}
`
const scriptOf = (lines: number) => Array.from({ length: lines / 10 }, (_, n) => section(n)).join("")

/** What needs no OpenCode: planning, the command's start and the engine. */
export async function benchLocal(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "bench-"))
  const node = (...args: string[]) => execFileSync(process.execPath, args, { cwd: folder, encoding: "utf8" })
  const row = table("With no host", "What", "Figure")
  for (const lines of [200, 5000]) {
    writeFileSync(join(folder, `${lines}.js`), scriptOf(lines))
    const [time] = await medians(9, () => timed(() => parseScript(scriptOf(lines))))
    row(`parse, check and plan ${count(lines)} lines`, milliseconds(time))
  }
  const commands = {
    "an empty Node process": ["-e", ""],
    "`list`": [CLI, "list"],
    "`check`, 200 lines": [CLI, "check", "200.js"],
    "`check`, 5,000 lines": [CLI, "check", "5000.js"],
  }
  const times = await medians(11, ...Object.values(commands).map((args) => () => timed(() => node(...args))))
  for (const [index, name] of Object.keys(commands).entries()) row(name, milliseconds(times[index]))

  for (const steps of [1000, 10_000]) {
    const figures = JSON.parse(node(join(CHECKOUT, "test/bench/engine.js"), String(steps)))
    for (const [name, { time, megabytes }] of Object.entries<{ time: number; megabytes: number }>(figures)) {
      row(
        `${name}, ${count(steps)} steps`,
        `${milliseconds(time)} (${milliseconds(time / steps)} a step), +${count(megabytes)} MB`,
      )
    }
  }
  rmSync(folder, { recursive: true })
}
