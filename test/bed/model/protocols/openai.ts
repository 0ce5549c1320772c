import type { HttpError } from "../reply.ts"
import { nodesOf, type Schema } from "./schema.ts"

export interface FunctionTool {
  name: string
  parameters?: Schema
  strict?: boolean
}

/** What both of OpenAI's APIs refuse in a tool. */
export function* toolFaults({ name, parameters, strict }: FunctionTool): Generator<string> {
  if (!/^[\w-]{1,64}$/.test(name)) yield `Invalid tool name '${name}': it must match the pattern '^[a-zA-Z0-9_-]+$'.`
  if (!parameters) return
  const invalid = `Invalid schema for function '${name}':`
  if (parameters.type !== "object" || ["oneOf", "anyOf", "allOf", "enum", "not"].some((key) => key in parameters)) {
    yield `${invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`
  }
  if (!parameters.properties) yield `${invalid} object schema missing properties.`
  for (const [node, path] of nodesOf(parameters, "parameters")) {
    if (node.type === "array" && !node.items) yield `${invalid} In ${path}, array schema missing items.`
    if (!strict || node.type !== "object") continue
    if (node.additionalProperties !== false) yield `${invalid} In ${path}, 'additionalProperties' must be false.`
    const optional = Object.keys(node.properties ?? {}).find((key) => !node.required?.includes(key))
    if (optional) yield `${invalid} In ${path}, 'required' must include every key in properties. Missing '${optional}'.`
  }
}

export function errorBody({ status, message, code }: HttpError): object {
  const type = status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error"
  return { error: { message, type, param: null, code: code ?? null } }
}
