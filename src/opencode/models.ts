import { UserError } from "../errors.ts"
import { closest } from "../text.ts"
import type { ModelInfo, ModelRef } from "./driver.ts"

const FAMILY = /^(?:claude-[\d.-]*)?(haiku|sonnet|opus)\b/i
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]

export const modelName = ({ providerID, modelID }: ModelRef) => `${providerID}/${modelID}`

export interface ModelChoices {
  models: ModelInfo[]
  /** The plugin's `models` option. */
  aliases: Record<string, string>
  /** The model of the session that started the run. */
  session: ModelRef
}

/** The model that a script means by a name. */
export function findModel(
  name: string,
  { models, aliases, session }: ModelChoices,
): { model: ModelRef; note?: string } {
  const lower = name.toLowerCase()
  if (lower === "inherit" || lower === "default") return { model: session }
  const family = FAMILY.exec(lower)?.[1]
  const mapped = (alias: string | undefined) =>
    Object.entries(aliases).find(([key]) => key.toLowerCase() === alias)?.[1]
  const siblings = models.filter((model) => model.providerID === session.providerID)
  const exact = (wanted: string) =>
    models.find((model) => modelName(model).toLowerCase() === wanted.toLowerCase()) ??
    siblings.find((model) => model.modelID.toLowerCase() === wanted.toLowerCase())
  const wanted = mapped(lower) ?? (exact(name) ? undefined : mapped(family)) ?? name
  const found = exact(wanted)
  if (found) return { model: { providerID: found.providerID, modelID: found.modelID } }
  if (!family || wanted !== name) throw unknownModel(wanted, models)
  const [newest] = siblings
    .filter((model) => model.modelID.toLowerCase().includes(family))
    .sort((a, b) => b.released.localeCompare(a.released) || b.modelID.localeCompare(a.modelID, "en", { numeric: true }))
  const model = newest ? { providerID: newest.providerID, modelID: newest.modelID } : session
  return {
    model,
    note: `Steps that ask for "${name}" ran on ${modelName(model)}. The plugin option models can map it.`,
  }
}

function unknownModel(name: string, models: ModelInfo[]): UserError {
  const names = models.map(modelName)
  const meant = closest(name, names)
  const advice = meant ? `Did you mean "${meant}"?` : `Use provider/model, such as ${names.slice(0, 3).join(", ")}.`
  return new UserError(`OpenCode has no model "${name}".\n${advice} \`opencode models\` lists them.`)
}

/** The model in its variant that is nearest to the effort, if it has any. */
export function withEffort(model: ModelRef, effort: string | undefined, models: ModelInfo[]): ModelRef {
  if (!effort) return model
  const variants = models.find((each) => modelName(each) === modelName(model))?.variants ?? []
  if (variants.includes(effort)) return { ...model, variant: effort }
  const level = EFFORTS.indexOf(effort.toLowerCase())
  const distance = (variant: string) => Math.abs(EFFORTS.indexOf(variant) - level)
  const [variant] = variants
    .filter((each) => level >= 0 && EFFORTS.includes(each))
    .sort((a, b) => distance(a) - distance(b))
  return variant ? { ...model, variant } : model
}
