import type { Layout } from "../../engine/sharing/layout.ts"

/** A step's first message has its shape in its metadata, which reaches the hooks from any process, and no model. */
export const SHAPE = "workflowShape"

/** What the plugin's hooks need to know of a step's role. */
export interface RoleShape {
  /** The layout is for this model alone: one that takes over may refuse two user messages in a row. */
  model: string
  /** Its provider stores a beginning only at a mark. */
  isMarked: boolean
  /** The lifetime that the user has set for the host's own marks. */
  ttl?: string
  /** The tools that OpenCode's base prompt is not to speak of. */
  lacks: string[]
  /** Takes the place of that prompt. */
  basePrompt?: string
  /** Version 2's tools for its own sessions and worktrees stay on offer. */
  keepsOwnTools: boolean
  /** Its provider goes by the host's session, so the cache key stays the host's too. */
  isOnPlan?: boolean
}

/** What they do to the requests of its session. */
export interface Shape extends RoleShape, Layout {
  /** The first characters of the prompt, before which another plugin may have put text. */
  opening: string
}

export function shapeOf(prompt: string, role: RoleShape, layout: Layout): Shape {
  return { ...role, ...layout, opening: prompt.slice(0, 64) }
}

export const metadataOf = (shape: Shape | undefined) => shape && { [SHAPE]: JSON.stringify(shape) }

export function shapeIn(metadata: Record<string, unknown> | undefined): Shape | undefined {
  const text = metadata?.[SHAPE]
  return typeof text === "string" ? JSON.parse(text) : undefined
}

/** The least that OpenAI allows. */
export const WARMING_TOKENS = 16
export const NOT_FOR_WARMING = "This session only fills the prompt cache."
