import { digest } from "../../engine/replay/saved.ts"
import type { CacheRules } from "../../engine/sharing/layout.ts"
import type { Options } from "../../options.ts"
import { modelName } from "../agents/models.ts"
import type { Role } from "../agents/roles.ts"
import type { Catalog, Driver, ModelInfo } from "../driver.ts"
import { matches } from "../permissions/rules.ts"
import type { RoleShape } from "./shape.ts"

export interface SharingSetup {
  driver: Pick<Driver, "version">
  catalog: Pick<Catalog, "agents" | "models" | "shapesRequests">
  options: Pick<Options, "sharing">
}

const CHARS_A_TOKEN = 4
/** Some newer models take half as much, which is too little to wait for. */
const USUAL_MIN_TOKENS = 1024
/** The shortest beginning that a model's cache takes, by its provider's docs. The first match holds. */
const MIN_TOKENS: [name: RegExp, tokens: number][] = [
  [/gemini-2|opus-4[.-]7|4[.-]7-opus|mythos-preview|haiku-3|claude-3([.-]5)?-haiku/, 2048],
  [/gemini|opus-4[.-][56]|4[.-][56]-opus|haiku-4[.-]5|4[.-]5-haiku/, 4096],
]
/** Version 2's fixed part is longer than this, even without the host's own tools. */
const LEAN_TOKENS = 2048
/** Version 1 gives each session its own cache key with these packages. */
const KEYED_PACKAGES = /^(@ai-sdk\/(openai|azure|xai|mistral|deepinfra|cerebras)|venice-ai-sdk-provider)$/
const TOOLS = "bash edit read glob grep webfetch websearch skill task todowrite question".split(" ")
/** With what the system prompt says of it. */
const CHARS_A_TOOL = 2000

/** How the provider of a role's model caches its requests. Nothing if the steps can do nothing about it. */
export function cacheRulesOf({ driver, catalog, options }: SharingSetup, role: Role): CacheRules | undefined {
  if (options.sharing === "off") return undefined
  const model = modelOf(catalog, role)
  // A plan's cache goes by the host's session. Only version 2 gives siblings the same one, their parent's.
  if (isOnPlan(model) && driver.version === 1) return undefined
  const name = nameOf(model)
  const stores = storesOf(name, model?.npm)
  const isKnown = stores !== "prefix" || /gpt-|gemini/.test(name) || model?.hasCacheDiscount
  const usable = TOOLS.length - lackedBy(catalog, role).length
  const rules: CacheRules = {
    group: groupOf(role),
    stores,
    fixedSize: isKnown ? (usable + 1) * CHARS_A_TOOL + (role.system?.length ?? 0) : 0,
    minSize: minTokensOf(name) * CHARS_A_TOKEN,
    // Version 1 marks its last two messages, and takes no mark from a plugin.
    marks: driver.version === 1 ? 1 : 2,
    needsKey: driver.version === 1 && KEYED_PACKAGES.test(model?.npm ?? ""),
    spills: stores === "prefix" && name.includes("gpt-"),
  }
  if (options.sharing === "hold") return { ...rules, stores: "prefix", marks: 0, needsKey: false }
  // A warm-up is a subagent too, and nobody is to be asked about that.
  const mayWarm = !role.askToStart && !isOnPlan(model)
  if (catalog.shapesRequests && (stores !== "whole" || mayWarm)) return rules
  if (stores === "whole" || rules.needsKey) return undefined
  return stores === "marks" ? { ...rules, marks: 0 } : rules
}

/** What the plugin's hooks need to know of a role. Nothing if they are to leave its requests alone. */
export function shapeFor({ catalog, options }: SharingSetup, role: Role, basePrompt?: string): RoleShape | undefined {
  if (options.sharing !== "full" || !catalog.shapesRequests) return undefined
  const model = modelOf(catalog, role)
  const name = nameOf(model)
  const hasOwnPrompt = catalog.agents.find((agent) => agent.name === role.agent)?.hasPrompt
  return {
    model: modelName(role.model),
    isMarked: storesOf(name, model?.npm) === "marks",
    ttl: model?.cacheTtl,
    lacks: hasOwnPrompt ? [] : lackedBy(catalog, role),
    // A plan's provider may know its own client by that prompt.
    basePrompt: hasOwnPrompt || isOnPlan(model) ? undefined : basePrompt,
    // Without them, the fixed part would be too short for these models' caches, and cost more.
    keepsOwnTools: minTokensOf(name) > LEAN_TOKENS,
    isOnPlan: isOnPlan(model),
  }
}

/** A ChatGPT plan, which takes no limit on a warm-up's output, or a free model of OpenCode Zen. Neither bills by the token. */
function isOnPlan(model: ModelInfo | undefined): boolean {
  if (model?.providerID === "openai") return model.isSignedIn ?? false
  return model?.providerID === "opencode" && (model.isUnpriced ?? false)
}

/** The same for roles whose requests are the same up to the prompt. */
export const groupOf = ({ agent, model, rules, system }: Role) => digest([agent, model, rules, system])

const modelOf = ({ models }: SharingSetup["catalog"], role: Role) =>
  models.find((model) => modelName(model) === modelName(role.model))

const nameOf = (model: ModelInfo | undefined) => `${model?.apiId} ${model?.modelID}`.toLowerCase()

export const minTokensOf = (name: string) => MIN_TOKENS.find(([names]) => names.test(name))?.[1] ?? USUAL_MIN_TOKENS

/** Only models that take two user messages in a row may be other than `prefix`, which leaves a prompt in one piece. */
function storesOf(name: string, npm = ""): CacheRules["stores"] {
  if (/claude|anthropic/.test(`${name} ${npm}`)) return "marks"
  const [, major = 0, minor = 0] = /gpt-(\d)(?!\d)(?:\.(\d+))?/.exec(name)?.map((part) => Number(part ?? 0)) ?? []
  if (major > 5 || (major === 5 && minor >= 6)) return "whole"
  return name.includes("deepseek") && !/reasoner|r1|distill/.test(name) ? "whole" : "prefix"
}

/** As the host decides what to offer: a tool is gone if the last rule for it denies everything. */
function lackedBy({ agents }: SharingSetup["catalog"], role: Role): string[] {
  const rules = [...(agents.find(({ name }) => name === role.agent)?.rules ?? []), ...role.rules]
  return TOOLS.filter((tool) => {
    const last = rules.findLast(({ permission }) => matches(tool, permission))
    return last?.pattern === "*" && last.action === "deny"
  })
}
