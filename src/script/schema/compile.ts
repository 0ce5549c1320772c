import { messageOf, UserError } from "../../util/errors.ts"
import { CATALOGUE } from "../diagnostics/catalogue.ts"
import { normalizeSchema } from "./dialect.ts"
import { createValidator } from "./validator.ts"

/** Gives what is wrong with a value: nothing if it is valid. */
export type Validate = (value: unknown) => string[]

const MAX_CACHED = 200
const cache = new Map<string, Validate>()

/** For `args`, validating also fills the schema's defaults in. Throws a `UserError` if the schema is not valid. */
export function compileSchema(schema: unknown, use: "answer" | "args" = "answer"): Validate {
  const key = `${use} ${JSON.stringify(schema)}`
  const cached = cache.get(key)
  if (cached) return cached
  try {
    const validate = createValidator(normalizeSchema(schema), use === "args" ? "args" : "the answer", use === "args")
    if (cache.size >= MAX_CACHED) cache.clear()
    cache.set(key, validate)
    return validate
  } catch (error) {
    throw new UserError(CATALOGUE["bad-schema"](messageOf(error)).join(" "))
  }
}
