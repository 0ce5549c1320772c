import { z } from "zod"
import { anthropic } from "./anthropic.ts"
import { chat } from "./chat.ts"
import { gemini } from "./gemini.ts"
import type { Protocol } from "./protocol.ts"
import { responses } from "./responses.ts"

export const PROTOCOLS = ["chat", "anthropic", "responses", "gemini"] as const
export type ProtocolName = (typeof PROTOCOLS)[number]

export const PROTOCOL_BY_NAME: Record<ProtocolName, Protocol> = { chat, anthropic, responses, gemini }

/** `PROTOCOL` in the environment sets it. */
export const DEFAULT_PROTOCOL = z.enum(PROTOCOLS).parse(process.env.PROTOCOL || "chat")
