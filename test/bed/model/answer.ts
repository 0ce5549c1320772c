import { randomUUID } from "node:crypto"
import type { Version } from "../host/api.ts"
import { BYTES_PER_TOKEN } from "./billing/prompt.ts"
import type { Answer, Block, Usage } from "./protocols/protocol.ts"
import { inHostWords, type Response } from "./reply.ts"
import type { ModelRequest } from "./request.ts"

const PIECE_MS = 100

/** What a response streams. `paced` cuts long text into pieces, to be sent at a rate. */
export function answerOf(
  request: ModelRequest,
  response: Response,
  version: Version,
  paced: boolean,
  billed?: Omit<Usage, "output">,
): Answer {
  const { calls = [], typingMs } = response
  const id = () => randomUUID().slice(-12)
  const whole: Block[] = [
    ...(["reasoning", "commentary", "text"] as const).flatMap((kind) =>
      response[kind] ? { kind, id: id(), pieces: [response[kind]] } : [],
    ),
    ...calls.map((call) => {
      // The plugin must give the workflow agent its calls in the host's own words.
      const { tool, args } = request.role === "workflow" ? call : inHostWords(call, version)
      return { kind: "call" as const, id: id(), name: tool, pieces: [call.raw ?? JSON.stringify(args)] }
    }),
  ]
  const typed = whole.flatMap(({ pieces }) => pieces).join("")
  const size = typingMs ? Math.ceil((typed.length * PIECE_MS) / typingMs) || 1 : paced ? 200 : undefined
  const piece = new RegExp(`.{1,${size ?? ""}}`, "gsu")
  const ending = endingOf(response)
  const blocks = whole.map((block) => ({
    ...block,
    pieces: block.pieces.join("").match(piece) ?? [""],
    open: (ending === "cut" || ending === "overloaded") && block === whole.at(-1) && block.kind !== "call",
  }))
  const bytesOut = Buffer.byteLength(whole.map((block) => (block.kind === "call" ? block.name : "")).join("") + typed)
  const tokens = (bytes: number) => Math.ceil(bytes / BYTES_PER_TOKEN)
  const input = billed ?? { input: tokens(request.bytesIn), cacheRead: 0, cacheWrite: 0 }
  request.bytesOut = bytesOut
  request.usage = { ...input, output: tokens(bytesOut), ...response.usage }
  return { model: request.model, blocks, ending, usage: request.usage }
}

function endingOf({ silent, breaksOff, lastEvent, ends, finish, calls }: Response): Answer["ending"] {
  if (silent || breaksOff || lastEvent || ends === "early") return "cut"
  return ends ?? finish ?? (calls?.length ? "calls" : "stop")
}
