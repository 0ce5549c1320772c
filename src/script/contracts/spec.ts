import * as z from "zod/mini"
import { UserError } from "../../util/errors.ts"
import "../../options.ts"
import type { Contract } from "../../types.ts"
import { closest } from "../../util/text.ts"
import { Edit } from "../step-options.ts"

export const CHECK_SECONDS = 600

const text = z.string().check(z.trim(), z.minLength(1, "Expected some text"))
const count = z.int().check(z.positive())
const oneOrMore = z.pipe(
  z.transform((given) => (typeof given === "string" ? [given] : given)),
  z.array(text),
)
const list = z._default(oneOrMore, [])

/** The first is the cheap one, and the last the strong one. */
const models = z.pipe(
  z.transform((given) => {
    const names = typeof given === "string" ? [given] : given
    return Array.isArray(names) && names.length <= 2 ? { cheap: names[0], strong: names.at(-1) } : names
  }),
  z.strictObject(
    { cheap: z.optional(text), strong: z.optional(text) },
    "Expected a model, a list of two (cheap, strong), or the keys cheap and strong",
  ),
)

const Spec = z.object({
  mission: text,
  repo: z._default(text, "."),
  test_command: oneOrMore,
  test_paths: z.optional(oneOrMore),
  setup_command: z.optional(text),
  acceptance: list,
  constraints: list,
  read_first: list,
  context: z.optional(text),
  pictures: z.optional(oneOrMore),
  allowed_tools: z._default(oneOrMore, ["read", "edit", "grep", "run"]),
  allow_paths: z.optional(oneOrMore),
  block_paths: list,
  max_rounds: z._default(count, 8),
  token_budget: z._default(count, 500_000),
  timeout_seconds: z._default(count, CHECK_SECONDS),
  models: z._default(models, {}),
  branch: z.optional(z.union([text, z.boolean()], "Expected a branch name, or true")),
  edits: z.optional(z.array(Edit)),
  lessons: z._default(z.boolean(), false),
  commit: z._default(z.boolean(), false),
  subject: z.optional(text),
  only_if_failing: z._default(z.boolean(), false),
  edit_tests: z._default(z.boolean(), false),
  task_list: z._default(z.boolean(), true),
  review: z._default(z.enum(["run", "read"]), "run"),
  isolation: z.optional(z.enum(["worktree", "none"])),
  merge: z.optional(z.union([z.boolean(), z.literal("later")], 'Expected true, false or "later"')),
  attempts: z.optional(z.union([count, z.array(text)], "Expected a number, or a list of models")),
  among: z.optional(z.array(text)),
  take: z.optional(text),
  label: z.optional(text),
  phase: z.optional(text),
} satisfies Record<keyof Contract, unknown>)
export type ContractSpec = z.infer<typeof Spec>

const CONTRACT_KEYS = Object.keys(Spec.shape)

/** From the words of a contract to the tools of OpenCode. Whoever may search may also list files. */
const SEARCH = ["grep", "glob", "list"]
const TOOLS = new Map<string, string[]>([
  ...["read", "edit", "glob", "list", "bash", "lsp", "webfetch", "websearch"].map((name): [string, string[]] => [
    name,
    [name],
  ]),
  ...Object.entries({ grep: SEARCH, search: SEARCH, run: ["bash"], shell: ["bash"], write: ["edit"] }),
])

/** Other names, such as those of MCP tools, pass as they are. */
export function toolsOf(spec: ContractSpec): string[] {
  return [...new Set(spec.allowed_tools.flatMap((name) => TOOLS.get(name.toLowerCase()) ?? name))]
}

const NO_COMMAND =
  "It has no command to run, and only a command can pass a contract. Add test_command, such as " +
  '`test_command: "npm test"`; in Markdown it goes at the top, between two lines of "---". ' +
  "If no command can tell whether the task is done, write a test first."
const NO_MISSION = 'It has no mission. Say what is to be done in "mission", or in Markdown under a "Goal" heading.'

/** Names every fault at once. An empty value counts as left out. */
export function parseContract(given: unknown, title = "The contract"): ContractSpec {
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    throw new UserError(`${title} must be a set of keys, such as { mission: "...", test_command: "npm test" }.`)
  }
  const fields = Object.fromEntries(Object.entries(given).filter(([, value]) => (value ?? "") !== ""))
  const faults = Object.keys(given).flatMap(unknownKey)
  const parsed = Spec.safeParse(fields)
  for (const { path, message } of parsed.error?.issues ?? []) {
    const key = String(path[0])
    if (key in fields) faults.push(`${path.join(".")}: ${message}.`)
    else faults.push(key === "mission" ? NO_MISSION : NO_COMMAND)
  }
  if (parsed.data) faults.push(...faultsOf(parsed.data))
  if (parsed.data && faults.length === 0) return parsed.data
  throw new UserError(`${title} cannot be run.\n${faults.map((fault) => `- ${fault}`).join("\n")}`)
}

function unknownKey(key: string): string[] {
  if (CONTRACT_KEYS.includes(key)) return []
  const meant = closest(key, CONTRACT_KEYS) ?? (/command/i.test(key) ? "test_command" : undefined)
  return [`Unknown key "${key}". ${meant ? `Did you mean "${meant}"?` : `The keys are: ${CONTRACT_KEYS.join(", ")}.`}`]
}

function faultsOf(spec: ContractSpec): string[] {
  const faults = spec.test_command.length === 0 ? [NO_COMMAND] : []
  if (spec.allow_paths?.length === 0) faults.push("allow_paths is empty, so nothing could be changed. List some paths.")
  if (spec.isolation === "none" && spec.merge === false)
    faults.push("merge: false keeps the work in a copy, and isolation: none makes no copy. Leave one out.")
  if (spec.merge === "later" && (spec.isolation || spec.branch))
    faults.push('merge: "later" keeps the work in a copy until it is taken. Leave isolation and branch out.')
  if (spec.edits && (spec.isolation || spec.branch || spec.merge !== undefined || spec.only_if_failing))
    faults.push("edits are tried in a copy and then merged. Leave isolation, branch, merge and only_if_failing out.")
  if (spec.take && !spec.among) faults.push("take needs among, the ids of all the attempts.")
  for (const tool of spec.allowed_tools.filter((name) => !TOOLS.has(name.toLowerCase()))) {
    const meant = closest(tool, TOOLS.keys()) ?? [...TOOLS.keys()].find((name) => isShuffled(name, tool))
    if (meant) faults.push(`allowed_tools: unknown tool "${tool}". Did you mean "${meant}"?`)
  }
  const paths = [spec.allow_paths ?? [], spec.block_paths, spec.test_paths ?? []].flat()
  for (const path of paths.filter((each) => each.startsWith("!"))) {
    faults.push(`"${path}": a path cannot be negated. Use allow_paths with block_paths, which outranks it.`)
  }
  return faults
}

const isShuffled = (a: string, b: string) => [...a].sort().join() === [...b].sort().join()
