import { en } from "zod/locales"
import * as z from "zod/mini"
import { UserError } from "./util/errors.ts"

z.config(en())

const count = z.int().check(z.positive())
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
  models: z._default(z.record(z.string(), z.string().check(z.regex(/^[^/]+\/./, "Expected provider/model"))), {}),
  limits: z._default(Limits, {}),
  /** How long a model may send nothing before its worker is interrupted and continued. */
  silenceMs: z._default(count, 300_000),
})
export type Options = z.infer<typeof Options>

export function parseOptions(given: unknown): Options {
  const parsed = Options.safeParse(given ?? {})
  if (parsed.success) return parsed.data
  throw new UserError(
    `The options of opencode-workflow-plugin in opencode.json are not valid.\n${z.prettifyError(parsed.error)}\n` +
      `The options are: ${Object.keys(Options.shape).join(", ")}.`,
  )
}
