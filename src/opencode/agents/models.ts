import { UserError } from "../../util/errors.ts"
import { closest } from "../../util/text.ts"
import type { ModelInfo, ModelRef } from "../driver.ts"

const FAMILY = /^(?:claude-[\d.-]*)?(haiku|sonnet|opus|fable)\b/i
/** Bedrock puts the region first, as in `eu.anthropic.claude-…`, and Requesty last, as in `claude-…@eu`. */
const REGION = /^([a-z-]+)\.[a-z\d]+\.[a-z]|@(?!default$)([a-z][a-z\d-]*)$/
/** Dearer modes of a model, and other makers' models that were trained on it. */
const NOT_THE_MODEL = /fast|think|distill|qwen|gemma/
/** What may follow the family in the name of a plain model: a version, a date and a revision or region. */
const PLAIN_ENDING = /^(?:[\d.:-]|-v\d)*(?:@[\w-]+)?$/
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
  const newest = bestOfFamily(family, lower, siblings, session)
  const model = newest ? { providerID: newest.providerID, modelID: newest.modelID } : session
  return {
    model,
    note: `Steps that ask for "${name}" ran on ${modelName(model)}. To choose another, set the plugin's models option.`,
  }
}

/** The model that a user names for a run. Unlike a script's, it is never swapped for the session's, which may cost more. */
export function chooseModel(name: string, choices: ModelChoices): ModelRef {
  const { model, note } = findModel(name, choices)
  const family = FAMILY.exec(name)?.[1]?.toLowerCase() ?? ""
  if (note && !model.modelID.toLowerCase().includes(family)) throw unknownModel(name, choices.models)
  return model
}

/** The models of the `fallback` option, by name. Throws a `UserError` for one that the host does not have. */
export function fallbackModels(names: string[], models: ModelInfo[]): Map<string, ModelRef> {
  const found = names.map((name) => {
    const model = models.find((each) => modelName(each).toLowerCase() === name.toLowerCase())
    if (!model) throw new UserError(`The plugin's fallback option is not valid. ${unknownModel(name, models).message}`)
    return [modelName(model), { providerID: model.providerID, modelID: model.modelID }] as const
  })
  return new Map(found)
}

/** The newest plain model of the family, or the version that was `asked` for. Never one in another region than the session's. */
function bestOfFamily(family: string, asked: string, siblings: ModelInfo[], session: ModelRef): ModelInfo | undefined {
  const own = session.modelID.toLowerCase()
  const candidates = siblings.flatMap((model) => {
    const id = model.modelID.toLowerCase()
    if (!id.includes(family) || NOT_THE_MODEL.test(id) || regionOf(id) !== regionOf(own)) return []
    const preferences = [
      PLAIN_ENDING.test(id.slice(id.indexOf(family) + family.length)),
      versionOf(asked) !== "" && versionOf(id) === versionOf(asked),
      sellerOf(id) === sellerOf(own),
      sellerOf(id) === "anthropic/",
    ]
    return { model, rank: preferences.map(Number).join(""), version: versionOf(id) }
  })
  candidates.sort(
    (a, b) =>
      b.rank.localeCompare(a.rank) ||
      b.model.released.localeCompare(a.model.released) ||
      b.version.localeCompare(a.version, "en", { numeric: true }) ||
      a.model.modelID.length - b.model.modelID.length,
  )
  return candidates[0]?.model
}

const regionOf = (id: string) => REGION.exec(id)?.slice(1).join("")
/** A gateway's names start with whoever serves the model. */
const sellerOf = (id: string) => id.slice(0, id.lastIndexOf("/") + 1)
const versionOf = (id: string) => /(?<!\d)\d\d?(?:[.-]\d\d?)?(?![\dm])/.exec(id)?.[0].replace("-", ".") ?? ""

function unknownModel(name: string, models: ModelInfo[]): UserError {
  const names = models.map(modelName)
  const meant = closest(name, names)
  const advice = meant ? `Did you mean "${meant}"?` : `Use provider/model, such as ${names.slice(0, 3).join(", ")}.`
  return new UserError(`OpenCode has no model "${name}".\n${advice} \`opencode models\` lists them.`)
}

/** The model in its highest variant that is not above the effort, or in none: not even the one that the session chose. */
export function withEffort(model: ModelRef, effort: string | undefined, models: ModelInfo[]): ModelRef {
  if (!effort) return model
  const variants = models.find((each) => modelName(each) === modelName(model))?.variants ?? []
  if (variants.includes(effort)) return { ...model, variant: effort }
  const level = EFFORTS.indexOf(effort.toLowerCase())
  if (level < 0) return model
  // OpenCode 2 gives a model whose thinking is only on or off the variants `none` and `thinking`.
  const ladder = EFFORTS.slice(0, level + 1).flatMap((each) => (each === "high" ? ["thinking", each] : each))
  return { ...model, variant: ladder.findLast((each) => variants.includes(each)) }
}
