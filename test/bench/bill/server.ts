import { once } from "node:events"
import { type IncomingMessage, request } from "node:http"
import { json } from "node:stream/consumers"
import type { Bed, Version } from "../../bed/index.ts"
import { startServer, tallyOfLog } from "../../demo/local/server.ts"
import { chosen, count, percent, seconds, table } from "../measure.ts"
import { withBed } from "../ways.ts"
import { type Mode, projectFor, runShape } from "./run.ts"
import { type Shape, shapesOf } from "./shapes.ts"
import { studious } from "./worker.ts"

/** Small enough for a context of 8,192 tokens, and for a CPU. */
const SHAPES = shapesOf({ width: 4, diff: 4000, file: 600 })
/** The two versions name the limit differently. */
const LIMIT = { max_tokens: 8, max_completion_tokens: 8 }

/**
 * Two shapes on a real llama.cpp server, whose flags are in `LLAMA`. The server reads every request and writes a few
 * tokens. The worker then gets a scripted reply in their place, since a model that suits a CPU cannot call tools.
 */
export async function benchServer(version: Version): Promise<void> {
  const flags = process.env.LLAMA?.split(/\s+/)
  if (!flags) return console.log('\nThe part "server" needs llama-server on PATH, and LLAMA="-m model.gguf".')
  const names = chosen(
    "SHAPE",
    SHAPES.map(({ name }) => name),
    ["reviewers", "files"],
  )
  await withBed(version, async (bed) => {
    const title = `llama.cpp, OpenCode ${version}, from the CLI`
    const row = table(title, "Shape", "Requests", "Prompt tokens computed", "Full / off", "Time")
    for (const shape of SHAPES.filter(({ name }) => names.includes(name))) {
      const off = await measure(bed, flags, shape, "off")
      const full = await measure(bed, flags, shape, "full")
      row(
        shape.title,
        `${off.requests} → ${full.requests}`,
        `${count(off.input)} → ${count(full.input)}`,
        percent(full.input / off.input),
        `${seconds(off.time)} → ${seconds(full.time)}`,
      )
    }
  })
}

/** Each run has a new server, with nothing in its cache. The counts are from its log. */
async function measure(bed: Bed, flags: string[], shape: Shape, mode: Mode) {
  const server = await startServer(flags)
  try {
    const project = await projectFor(bed, shape, mode, { protocol: "chat" })
    const scripted = studious(project, shape)
    // On a slow machine OpenCode gives up after five minutes and asks again, which must not count twice.
    const computed = new Map<string, Promise<void>>()
    project.model.play({
      async worker(asked) {
        if (!computed.has(asked.raw)) computed.set(asked.raw, compute(server.url, asked.raw))
        await computed.get(asked.raw)
        return scripted(asked)
      },
    })
    const time = await runShape(project, shape, "cli")
    return { time, ...tallyOfLog(server.process.stderr) }
  } finally {
    await server.process.kill()
  }
}

async function compute(url: string, raw: string): Promise<void> {
  const body = { ...JSON.parse(raw), stream: false, stream_options: undefined, ...LIMIT }
  // Unlike fetch, this waits longer than five minutes in the server's queue.
  const sent = request(`${url}/v1/chat/completions`, { method: "POST", agent: false }).end(JSON.stringify(body))
  const [response] = (await once(sent, "response")) as [IncomingMessage]
  const reply = await json(response)
  if (response.statusCode !== 200) throw new Error(`llama-server refused a request: ${JSON.stringify(reply)}`)
}
