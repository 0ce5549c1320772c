import { piecesOf } from "../billing/prompt.ts"
import { allInput, objectIn, type Protocol, type Said, textOf } from "./protocol.ts"
import { nodesOf, type Schema } from "./schema.ts"

interface Part {
  text?: string
  thought?: boolean
  thoughtSignature?: string
  functionCall?: { name: string; args?: Record<string, unknown> }
  functionResponse?: { name: string; response: { content?: unknown; output?: unknown } }
}

interface Content {
  role: "user" | "model"
  parts: Part[]
}

interface Body {
  generationConfig?: { maxOutputTokens?: number; thinkingConfig?: { thinkingLevel?: string } }
  systemInstruction?: { parts: Part[] }
  contents: Content[]
  /** `parameters` takes a part of OpenAPI's schemas. `parametersJsonSchema` takes any. */
  tools?: { functionDeclarations?: { name: string; parameters?: Schema }[] }[]
}

const KEYWORDS = `type format title description nullable enum default example anyOf oneOf allOf items minItems maxItems
  properties required minProperties maxProperties propertyOrdering minLength maxLength pattern minimum maximum`.split(
  /\s+/,
)
const FINISHES = { stop: "STOP", calls: "STOP", length: "MAX_TOKENS", content_filter: "SAFETY", unfinished: undefined }
const STATUSES: Record<number, string> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
}

/** Google's streamGenerateContent, as Gemini 3.6 and later have it. */
export const gemini: Protocol<Body> = {
  npm: "@ai-sdk/google",
  family: "gemini-",
  variant: (thinkingLevel) => ({ thinkingConfig: { thinkingLevel } }),

  read: (body, path) => ({
    model: /models\/(.*):/.exec(path)?.[1] ?? "",
    effort: body.generationConfig?.thinkingConfig?.thinkingLevel,
    maxOutput: body.generationConfig?.maxOutputTokens,
    system: textOf(body.systemInstruction?.parts),
    tools: functionsOf(body).map(({ name }) => name),
    messages: body.contents.flatMap(saidIn),
  }),

  prompt: (body) => ({
    pieces: [
      ...piecesOf("tools", functionsOf(body)),
      ...piecesOf("system", body.systemInstruction?.parts ?? []),
      ...body.contents.flatMap(({ role, parts }) => piecesOf(role, parts)),
    ],
  }),

  *faults(body) {
    for (const [index, { name, parameters }] of functionsOf(body).entries()) {
      const at = `tools[0].function_declarations[${index}]`
      if (!/^[a-zA-Z_][\w.:-]{0,63}$/.test(name)) yield `${at}.name: Invalid function name.`
      if (parameters) yield* schemaFaults(parameters, `${at}.parameters`)
    }
    yield* turnFaults(body.contents)
  },

  errorBody: ({ status, message, code }) => ({
    error: { code: status, message, status: code ?? STATUSES[status] ?? "INVALID_ARGUMENT" },
  }),

  *stream({ model, blocks, ending, usage }) {
    const chunk = (part: Part, finishReason?: string) => ({
      candidates: [{ content: { role: "model", parts: [part] }, finishReason, index: 0 }],
      modelVersion: model,
    })
    const calls = blocks.filter((block) => block.kind === "call")
    const malformed = calls.some(({ pieces }) => !objectIn(pieces.join("")))
    for (const block of blocks) {
      if (block.kind === "text") for (const typed of block.pieces) yield { data: chunk({ text: typed }), typed }
      if (block.kind === "reasoning")
        for (const typed of block.pieces) yield { data: chunk({ text: typed, thought: true }), typed }
      if (block.kind !== "call") continue
      // A call comes whole or not at all, after the silence in which it was written.
      for (const typed of block.pieces) yield { typed }
      if (malformed) continue
      const thoughtSignature = block === calls[0] ? "c2NyaXB0ZWQ=" : undefined
      yield {
        data: chunk({ functionCall: { name: block.name, args: objectIn(block.pieces.join("")) }, thoughtSignature }),
      }
    }
    if (ending === "overloaded") {
      yield { data: gemini.errorBody({ status: 503, message: "The model is overloaded. Please try again later." }) }
    }
    if (ending === "overloaded" || ending === "cut") return
    const usageMetadata = {
      promptTokenCount: allInput(usage),
      cachedContentTokenCount: usage.cacheRead,
      candidatesTokenCount: usage.output,
      totalTokenCount: allInput(usage) + usage.output,
    }
    yield { data: { ...chunk({ text: "" }, malformed ? "MALFORMED_FUNCTION_CALL" : FINISHES[ending]), usageMetadata } }
  },
}

const functionsOf = ({ tools = [] }: Body) => tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations)
const callsIn = (content?: Content) => content?.parts.flatMap(({ functionCall }) => functionCall ?? []) ?? []
const resultsIn = (content?: Content) => content?.parts.flatMap(({ functionResponse }) => functionResponse ?? []) ?? []

/** Calls need no ids here: the replies follow in the same order. */
function saidIn(content: Content, turn: number): Said[] {
  const texts = content.parts.filter(({ text, thought }) => text && !thought)
  if (content.role === "model") {
    const calls = callsIn(content).map(({ name, args = {} }, index) => ({ id: `${turn}.${index}`, name, args }))
    return [{ role: "assistant", text: textOf(texts), calls }]
  }
  const results = resultsIn(content).map(({ response }, index): Said => {
    const output = response.content ?? response.output ?? response
    const text = typeof output === "string" ? output : JSON.stringify(output)
    return { role: "tool", text, answers: `${turn - 1}.${index}` }
  })
  return texts.length > 0 ? [...results, { role: "user", text: textOf(texts) }] : results
}

function* schemaFaults(parameters: Schema, root: string): Generator<string> {
  for (const [node, at] of nodesOf(parameters, root)) {
    const unknown = Object.keys(node).find((keyword) => !KEYWORDS.includes(keyword))
    if (unknown) yield `Invalid JSON payload received. Unknown name "${unknown}" at '${at}': Cannot find field.`
    if (Array.isArray(node.type))
      yield `Unknown name "type" at '${at}': Proto field is not repeating, cannot start list.`
    const type = node.type?.toString().toLowerCase()
    if (!(type ?? node.anyOf ?? node.oneOf ?? node.allOf)) {
      yield `${at}.type: must be specified when not using one_of, any_of or all_of fields`
    }
    if (type === "array" && !node.items) yield `${at}.items: missing field.`
    if (type !== "object" && node.properties) yield `${at}.properties: only allowed for OBJECT type`
    if (type !== "string" && node.enum) yield `${at}.enum: only allowed for STRING type`
    if (node.required?.some((name) => !node.properties?.[name])) yield `${at}.required: property is not defined`
  }
}

function* turnFaults(contents: Content[]): Generator<string> {
  if (contents.at(-1)?.role !== "user") yield "Requests ending with a model turn are not supported."
  const asked = contents.findLastIndex((content) => content.role === "user" && resultsIn(content).length === 0)
  for (const [turn, content] of contents.entries()) {
    const before = contents[turn - 1]
    if (content.parts.length === 0) yield `contents[${turn}].parts: contents.parts must not be empty.`
    if (content.role === "user" && content.parts.some(({ text }) => text === "")) {
      yield "Unable to submit request because it must have a text parameter."
    }
    if (callsIn(content).length > 0 && before?.role !== "user") {
      yield "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
    }
    if (resultsIn(content).length > 0 && callsIn(before).length === 0) {
      yield "Please ensure that function response turn comes immediately after a function call turn."
    }
    if (resultsIn(content).length !== callsIn(before).length) {
      yield "Please ensure that the number of function response parts is equal to the number of function call parts."
    }
    const first = content.parts.find(({ functionCall }) => functionCall)
    if (turn > asked && first && !first.thoughtSignature) {
      yield "Function call is missing a thought_signature in functionCall parts."
    }
  }
}
