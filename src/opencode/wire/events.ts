import { createParser } from "eventsource-parser"

/** Hands on each event of a server-sent stream of JSON, and resolves when the stream ends, in whatever way. */
export async function readEvents<Event>(response: Response, listener: (event: Event) => void): Promise<void> {
  const parser = createParser({ onEvent: ({ data }) => listener(JSON.parse(data)) })
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  for (;;) {
    const chunk = await reader?.read().catch(() => undefined)
    if (!chunk || chunk.done) return
    parser.feed(chunk.value)
  }
}
