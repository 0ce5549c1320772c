import * as z from "zod/mini"
import type { AgentOptions } from "../types.ts"
import { UserError } from "../util/errors.ts"

export const DEFAULT_MAX_TURNS = 200

/** What is only shown is never worth an exception. A phase may be given as one of `meta.phases`. */
const text = z.transform((value: unknown) => String(Object(value).title ?? value))
const milliseconds = z.number().check(z.positive(), z.maximum(2 ** 31 - 1))

const commitId = z.string().check(z.regex(/^[\da-f]{40}([\da-f]{24})?$/, "Expected a commit's full id"))

const AgentFields = z.partial(
  z.looseObject({
    label: text,
    phase: text,
    schema: z.union([z.record(z.string(), z.unknown()), z.boolean()]),
    agentType: z.string(),
    model: z.string(),
    effort: text,
    isolation: z.literal("worktree"),
    merge: z.boolean(),
    tools: z.union([
      z.array(z.string()),
      z.pipe(
        z.string(),
        z.transform((names) => names.split(",")),
      ),
    ]),
    timeoutMs: milliseconds,
    maxTurns: z.int().check(z.positive()),
    retries: z.int().check(z.minimum(0), z.maximum(10)),
    context: z.union([z.string(), z.array(z.unknown()), z.record(z.string(), z.unknown())]),
    files: z.array(z.string()),
    optionalFiles: z.array(z.string()),
    pictures: z.array(z.string()),
    from: z.string(),
    cache: z.boolean(),
    cwd: z.string(),
    commit: commitId,
    withCalls: z.array(z.string()),
  } satisfies Record<keyof AgentOptions, unknown>),
)
export const AGENT_OPTIONS = Object.keys(AgentFields.shape)
export const Edit = z.strictObject({
  file: z.string(),
  find: z.optional(z.string().check(z.minLength(1))),
  text: z.string(),
})
const ShellOptions = z.partial(
  z.object({
    label: text,
    cwd: z.string(),
    timeoutMs: milliseconds,
    isolation: z.literal("copy"),
    edits: z.array(Edit),
    commit: commitId,
    check: z.boolean(),
    ifAllowed: z.boolean(),
  }),
)
const FileInfoOptions = z.partial(z.object({ label: text, agentType: z.string() }))
const AskOptions = z.partial(z.object({ label: text, choices: z.array(text), default: z.unknown() }))

/** Scripts leave an option out by giving `null`, `""`, `false`, a time-out of 0 or an isolation of "none". */
function isSet([name, value]: [string, unknown]): boolean {
  if (name === "cache" && value === false) return true
  if (name === "default" || value === 0) return name !== "timeoutMs"
  return Boolean(value) && !(name === "isolation" && value === "none")
}

function parse<T>(schema: z.ZodMiniType<T>, name: string, given: unknown): T {
  const isObject = typeof given === "object" && given !== null && !Array.isArray(given)
  if (!isObject) throw new UserError(`The options of ${name}() must be an object, as in { label: 'name' }`)
  const parsed = schema.safeParse(Object.fromEntries(Object.entries(given).filter(isSet)))
  if (parsed.success) return parsed.data
  const issues = parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`)
  throw new UserError(`An option of ${name}() is wrong. ${issues.join("; ")}`)
}

export const parseAgentOptions = (given: unknown): AgentOptions => parse(AgentFields, "agent", given)
export const parseShellOptions = (given: unknown) => parse(ShellOptions, "sh", given)
export const parseFileInfoOptions = (given: unknown) => parse(FileInfoOptions, "fileInfo", given)
export const parseAskOptions = (given: unknown) => parse(AskOptions, "ask", given)
