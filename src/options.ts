import { en } from "zod/locales"
import * as z from "zod/mini"
import { UserError } from "./util/errors.ts"

z.config(en())

const count = z.int().check(z.positive())
const modelName = z.string().check(z.regex(/^[^/]+\/./, "Expected provider/model"))
const amount = z.number().check(z.positive())

/** What one execution of a run may spend. A resume starts from nothing spent. */
export const Limits = z.partial(
  z.strictObject({
    /** Workers, judges and `sh()` commands. */
    steps: count,
    /** Input and output together, cache reads left out. */
    tokens: count,
    /** The script's `budget`. */
    outputTokens: count,
    /** In US dollars, as OpenCode prices the model. */
    cost: amount,
    minutes: amount,
  }),
)
export type Limits = z.infer<typeof Limits>

const Options = z.strictObject({
  dispatch: z._default(z.enum(["auto", "task", "direct"]), "auto"),
  concurrency: z._default(count, 16),
  /** From a name that scripts use, such as `haiku`, to `provider/model`. */
  models: z._default(z.record(z.string(), modelName), {}),
  /** What steps go on with when their model is unavailable, in order. */
  fallback: z._default(z.array(modelName), []),
  /** How long a run may wait for a model to come back. The default depends on whether anyone can see the wait. */
  waitMinutes: z.optional(z.number().check(z.nonnegative())),
  /** A run whose spending and forecast pass either is held, and the user is asked. */
  askAbove: z.prefault(z.strictObject({ cost: z._default(amount, 10), tokens: z._default(count, 10_000_000) }), {}),
  /** Whether the goal workflow takes the place of OpenCode 2's own `/goal`. */
  goalCommand: z._default(z.boolean(), true),
  limits: z._default(Limits, {}),
  /** How long a model may send nothing before its worker is interrupted and continued. */
  silenceMs: z._default(count, 300_000),
  /** How steps share the provider's prompt cache. With `hold` or `off`, the plugin leaves their requests as they are. */
  sharing: z._default(z.enum(["full", "hold", "off"]), "full"),
})
export type Options = z.infer<typeof Options>

export function parseOptions(given: unknown, source = "opencode.json"): Options {
  const parsed = Options.safeParse(given ?? {})
  if (parsed.success) return parsed.data
  throw new UserError(
    `The options of opencode-workflow-plugin in ${source} are not valid.\n${z.prettifyError(parsed.error)}\n` +
      `The options are: ${Object.keys(Options.shape).join(", ")}.`,
  )
}
