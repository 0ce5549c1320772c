// Stops the workers that the CLI leaves at work on a server that it has attached to, when stdin closes because it was killed.
// The first line has the headers. Each later one is "+URL" or "-URL", for a request that stops a worker.
import { createInterface } from "node:readline"

const PATIENCE_MS = 10_000
const urls = new Set()
/** @type {Record<string, string> | undefined} */
let headers

for await (const line of createInterface({ input: process.stdin })) {
  if (!headers) headers = JSON.parse(line)
  else if (line.startsWith("+")) urls.add(line.slice(1))
  else urls.delete(line.slice(1))
}
const signal = AbortSignal.timeout(PATIENCE_MS)
await Promise.allSettled([...urls].map((url) => fetch(url, { method: "POST", headers, body: "{}", signal })))
