import { Process } from "../../bed/process.ts"

export interface Tally {
  /** That the server answered to the end. */
  requests: number
  /** Tokens that it read, without those that it had in its cache. */
  input: number
  output: number
}

export interface Server {
  url: string
  model: string
  /** In tokens. */
  context: number
  process: Process
}

const TIMINGS = /prompt eval time =.*?\/\s*(\d+) tokens.*\n.*?eval time =.*?\/\s*(\d+) tokens/gm
const DOWNLOAD_MS = 3_600_000

/** Starts the `llama-server` on PATH, on loopback. `args` name the model. */
export async function startServer(args: string[]): Promise<Server> {
  const loopback = ["--host", "127.0.0.1", "--port", "0"]
  const started = new Process("llama-server", [...args, ...loopback], {
    cwd: process.env.INIT_CWD ?? ".",
    env: process.env,
  })
  const listening = started.waitFor(/(?<=listening on )http:\S+(?=\s)/, DOWNLOAD_MS)
  const [url] = await Promise.race([listening, started.exit.then(() => listening)])
  const props = await (await fetch(`${url}/props`)).json()
  const { model_alias, default_generation_settings } = props as {
    model_alias: string
    default_generation_settings: { n_ctx: number }
  }
  return { url, model: model_alias, context: default_generation_settings.n_ctx, process: started }
}

export function tallyOfLog(log: string): Tally {
  return total(
    [...log.matchAll(TIMINGS)].map(([, input, output]) => ({
      requests: 1,
      input: Number(input),
      output: Number(output),
    })),
  )
}

export function total(tallies: Tally[]): Tally {
  const sum = (field: keyof Tally) => tallies.reduce((sum, tally) => sum + tally[field], 0)
  return { requests: sum("requests"), input: sum("input"), output: sum("output") }
}
