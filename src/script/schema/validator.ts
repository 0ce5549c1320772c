// Ajv is slow to load, so nothing that `check` needs may import this.
import { Ajv2020, type ErrorObject } from "ajv/dist/2020.js"
import { type Schema, toRegExp } from "./dialect.ts"

const MAX_ERRORS = 20

const regExp = Object.assign((pattern: string) => toRegExp(pattern) ?? new RegExp(pattern), { code: "toRegExp" })

/** `subject` is what the errors call the whole value. With `fillDefaults`, validating changes the value. */
export function createValidator(schema: Schema, subject: string, fillDefaults: boolean): (value: unknown) => string[] {
  const validate = new Ajv2020({
    allErrors: true,
    strict: false,
    logger: false,
    meta: false,
    validateSchema: false,
    validateFormats: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    useDefaults: fillDefaults,
    code: { regExp, optimize: false },
  }).compile(schema)
  return (value) => {
    if (validate(value)) return []
    const errors = [...new Set(validate.errors?.map((error) => explain(error, subject)))]
    const more = errors.length - MAX_ERRORS
    return more > 0 ? [...errors.slice(0, MAX_ERRORS), `and ${more} more`] : errors
  }
}

function explain({ instancePath, message, params }: ErrorObject, subject: string): string {
  const detail = params.allowedValues ?? params.allowedValue ?? params.additionalProperty ?? params.unevaluatedProperty
  const place =
    instancePath && subject === "args" ? subject + instancePath.replaceAll("/", ".") : instancePath || subject
  return `${place} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`
}
