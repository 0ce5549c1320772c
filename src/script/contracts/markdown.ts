import { UserError } from "../../util/errors.ts"
import { splitFrontMatter } from "../../util/front-matter.ts"
import { type Item, labelOf, type PathKey, pathsIn, sortItems } from "./paths.ts"
import { readYaml } from "./yaml.ts"

type Section = "mission" | "acceptance" | "constraints" | PathKey

const HEADINGS: [Section, RegExp][] = [
  ["mission", /^(goals?|mission|objectives?|task|目[标標]|任[务務](目[标標])?)$/],
  ["acceptance", /^(acceptance( (criteria|conditions?|tests?))?|done when|[验驗]收([条條]件|[标標][准準])?)$/],
  ["constraints", /^(constraints?|restrictions?|rules|[约約]束([条條]件)?|限制(条件)?)$/],
]
const BULLET = /^(?:[-*+–—]\s+|[•·●○◦▪‣・－]\s*|-(?=[^\s-])|\d+[.)]\s+|\d+[、）．]\s*)(?:\[[ xX]\]\s*)?/

/** The keys of a Markdown contract: those of its front matter, and those of its sections. */
export function readMarkdown(text: string, path: string): Record<string, unknown> {
  const { matter, body } = splitFrontMatter(text)
  const fields = matter === undefined ? {} : readYaml(matter, path)
  const { sections, rest } = split(body)
  const add = (key: Section, values: string[]) => {
    if (values.length > 0) fields[key] = [fields[key] || [], values].flat()
  }
  const items = (key: Section) => itemsOf(sections.get(key) ?? [])

  const goal = [fields.mission, sections.get("mission")?.join("\n").trim()].filter(Boolean)
  const background = rest.join("\n").trim()
  if (goal.length > 0 || background) fields.mission = [...goal, background].filter(Boolean).join("\n\n")
  add(
    "acceptance",
    items("acceptance").map(({ text }) => text),
  )
  for (const key of ["allow_paths", "block_paths", "read_first"] as const) {
    const sorted = [...sortItems(items(key), key)]
    const [first] = items(key)
    if (first && key === "allow_paths" && !sorted.some(([each]) => each === key)) {
      throw new UserError(
        `${path}: the list of files that may change starts with "${first.text}", which is not a path. ` +
          "Put the paths right under the heading, one to a line.",
      )
    }
    for (const [each, values] of sorted) add(each, values)
  }
  const bare = items("constraints").map(({ text }) => pathsIn(text))
  const isAllowList = !fields.allow_paths && bare.every(({ isWhole }) => isWhole)
  if (isAllowList)
    add(
      "allow_paths",
      bare.flatMap(({ paths }) => paths),
    )
  else for (const [key, values] of sortItems(items("constraints"))) add(key, values)
  return fields
}

/** What is under no known heading is background, which joins the mission. A title is dropped. */
function split(text: string) {
  const sections = new Map<Section, string[]>()
  const rest: string[] = []
  let current = { lines: rest, level: 0 }
  let inCode = false
  for (const line of text.split("\n").map((each) => each.trimEnd())) {
    if (/^\s*(```|~~~)/.test(line)) inCode = !inCode
    const level = inCode ? 0 : (/^\s*([#＃]+)/.exec(line)?.[1]?.length ?? 0)
    const { section, after } = (!inCode && headingOf(line)) || {}
    if (section) {
      current = { lines: sections.get(section) ?? [], level: level || 6 }
      sections.set(section, current.lines)
      if (after) current.lines.push(after)
    } else if (level > 0 && level <= current.level) {
      current = { lines: rest, level: 0 }
      rest.push(line)
    } else if (inCode || !(level === 1 || /^\s*([-=*_])\1{2,}$/.test(line))) current.lines.push(line)
  }
  return { sections, rest }
}

/** `## Goal`, `**Goal**`, `## 1. 目标：` and `Goal: the text` all open a section. */
function headingOf(line: string) {
  const [, title = "", after] = /^\s*(?:[#＃]+\s*)?([^:：]{1,60})(?:[:：]\**\s*(.*))?$/.exec(line) ?? []
  if (/^[-*+•]\s/.test(title)) return undefined
  const [name = "", ...asides] = title
    .normalize("NFKC")
    .toLowerCase()
    .split(/[(/]/)
    .map((words) => words.replace(/^[^\p{L}]*([一二三四五六]、)?\s*|[^\p{L}]+$/gu, "").replace(/\s+/g, " "))
  const key = labelOf(name)
  // "Allowed files (only to read)" says something else. Without a "#", a label opens a list and not a section.
  const isPaths = key === "allow_paths" ? asides.every((aside) => labelOf(aside) === key) : !!key
  const opensSection = isPaths && (key === "read_first" || /^\s*[#＃]/.test(line))
  const section = opensSection ? key : HEADINGS.find(([, pattern]) => pattern.test(name))?.[0]
  return section && { section, after }
}

/** An indented line with no bullet goes on with the item above it, unless that item opens a list. */
function itemsOf(lines: string[]): Item[] {
  const items: Item[] = []
  for (const line of lines.filter((each) => each.trim() && !/^\s*(```|~~~)/.test(each))) {
    const indent = line.length - line.trimStart().length
    const text = line.trim().replace(BULLET, "")
    const last = items.at(-1)
    const goesOn = last && text === line.trim() && indent > last.indent && !/[:：]\**$/.test(last.text)
    if (goesOn) last.text += ` ${text}`
    else items.push({ indent, text, hasBullet: text !== line.trim() })
  }
  return items
}
