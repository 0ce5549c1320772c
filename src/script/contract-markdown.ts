import { readYaml } from "./contract-yaml.ts"

type Section = "mission" | "acceptance" | "constraints" | "allow_paths" | "block_paths" | "read_first"

const HEADINGS: [Section, RegExp][] = [
  ["mission", /^(goals?|mission|objectives?|task|目[标標]|任[务務](目[标標])?)$/],
  ["acceptance", /^(acceptance( (criteria|conditions?|tests?))?|done when|[验驗]收([条條]件|[标標][准準])?)$/],
  ["constraints", /^(constraints?|restrictions?|rules|[约約]束([条條]件)?|限制(条件)?)$/],
  ["allow_paths", /^(allow(ed)?[ _](files|paths)|只?允[许許]修改的?(文件|路径)?|白名单)$/],
  ["block_paths", /^((block(ed)?|forbidden)[ _](files|paths)|禁止(修改|触碰)的?(文件|路径)?|黑名单)$/],
  ["read_first", /^(read[ _]first|先读|入口文件)$/],
]
const FORBIDS =
  /\b(not|never|don['’]t)\b.*\b(touch|modif|chang|edit)|\b(blocked|forbidden|off.limits|not allowed)\b|(不允[许許]|不要|不能|不得|不可|禁止).*(改|[触觸]|碰|动)|黑名单/i
const ALLOWS =
  /\bonly\b.*\b(touch|modif|chang|edit|files|paths)|\b(touch|modify|change|edit)\b.*\b(only|nothing but)\b|\b(may|can|allowed to) (be )?(touch|modif|chang|edit)|\b(allow(ed|.?list)|white.?list|editable)\b|\ballow_paths|(只|仅|僅|允[许許]).*改|白名单/i
/** In a sentence that forbids, these make the list the exception: "do not touch anything but". */
const EXCEPTS =
  /\b(except|outside|others?|else|(anything|nothing|files?) but|(?<!read.)only)\b|以外|之外|(?<![删刪移清])除|只(?![读讀])|[仅僅]|其[他它余]/i
/** Sentences that name paths with no colon before them. The paths are the first group. */
const SENTENCES: [Section, RegExp][] = [
  [
    "allow_paths",
    /(?:\bonly (?:modify|change|edit|touch) |\b(?:modify|change|edit|touch) only |[只仅僅](?:允[许許]|能|可以?)?修改)(.+)/i,
  ],
  ["allow_paths", /^only (.+?) (?:may|can) (?:be )?(?:modif|chang|edit|touch)\w*\.?$/i],
  [
    "allow_paths",
    /^(?:do not|don['’]t|never) (?:modify|change|edit|touch) .*?\b(?:except|outside(?: of)?|other than|but) (.+)/i,
  ],
  ["allow_paths", /^allowed (?:files|paths) (?:are )?(.+)/i],
  [
    "block_paths",
    /(?:(?:\bnot|\bdon['’]t|\bnever) (?:modify|change|edit|touch) |(?:不允[许許]|不要|不能|不得|禁止)(?:修改|改动|触碰))(.+)/i,
  ],
]
const BULLET = /^(?:[-*+–—]\s+|[•·●○◦▪‣・－]\s*|-(?=[^\s-])|\d+[.)]\s+|\d+[、）．]\s*)(?:\[[ xX]\]\s*)?/

interface Item {
  indent: number
  text: string
}

/** The keys of a Markdown contract: those of its front matter, and those of its sections. */
export function readMarkdown(text: string, path: string): Record<string, unknown> {
  const [whole = "", blank = "", matter] = /^(\s*)---+[^\S\n]*(\n[\s\S]*?)^---+[^\S\n]*$/m.exec(text) ?? []
  const hasMatter = matter !== undefined && text.startsWith(whole)
  const fields = hasMatter ? readYaml(blank + matter, path) : {}
  const { sections, rest } = split(hasMatter ? text.slice(whole.length) : text)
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
    add(
      key,
      items(key).flatMap(({ text }) => pathsIn(text) ?? text),
    )
  }
  for (const [key, values] of constraintsOf(items("constraints"))) add(key, values)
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
  const words = title.normalize("NFKC").toLowerCase().split(/[(/]/)[0] ?? ""
  const name = words.replace(/^[^\p{L}]*([一二三四五六]、)?\s*|[^\p{L}]+$/gu, "").replace(/\s+/g, " ")
  const section = HEADINGS.find(([, pattern]) => pattern.test(name))?.[0]
  const isList = section?.endsWith("_paths") && !/^\s*[#＃]/.test(line)
  return section && !isList ? { section, after } : undefined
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
    else items.push({ indent, text })
  }
  return items
}

/** A constraint that lists paths becomes a guard, and so do paths with no words around them. The others stay prose. */
function* constraintsOf(items: Item[]): Generator<[Section, string[]]> {
  const bare = items.map(({ text }) => pathsIn(text))
  if (bare.every((paths) => paths !== undefined)) return yield ["allow_paths", bare.flat()]
  for (let at = 0; at < items.length; at++) {
    const { text, indent } = items[at] as Item
    const [, lead = text, inline = ""] = /^([^:：`]*)[:：]\**(.*)$/.exec(text) ?? []
    const sentence = lead === text && sentenceOf(text)
    if (sentence) {
      // What looks like a path in a sentence may be a name in the code, so the sentence is kept too.
      yield* [sentence, ["constraints", [text]]]
      continue
    }
    const forbids = FORBIDS.test(lead)
    const key = forbids && !EXCEPTS.test(lead) ? "block_paths" : (forbids || ALLOWS.test(lead)) && "allow_paths"
    const paths = (key && pathsIn(inline, !inline.includes("`"))) || []
    const prose: string[] = []
    for (let next = items[at + 1]; key && next && next.indent >= indent; next = items[++at + 1]) {
      const isBelow = next.indent > indent
      const named =
        isBelow || !inline.trim() ? pathsIn(next.text.replace(/[:：](\s.*|[^\\/]*)$/, ""), isBelow) : undefined
      if (!named && !isBelow) break
      if (named) paths.push(...named)
      else prose.push(`${text} ${next.text}`)
    }
    if (key && paths.length > 0) yield [key, paths]
    yield ["constraints", paths.length > 0 || prose.length > 0 ? prose : [text]]
  }
}

function sentenceOf(text: string): [Section, string[]] | undefined {
  for (const [key, pattern] of SENTENCES) {
    const paths = pathsIn(pattern.exec(text)?.[1] ?? "")
    if (paths?.some((path) => /[/*.]/.test(path))) return [key, paths]
  }
  return undefined
}

/** The paths that a piece of text consists of, less remarks. `alone`: it is an item of a list of paths. */
function pathsIn(text: string, alone = false): string[] | undefined {
  const bare = text.replace(/\s+[(#—–-]\s?[^`]*$|\s*（[^`]*$/, "").replace(/[.。;；,，]$/, "")
  const paths = bare
    .split(/\s*(?:[,，、;；](?![^{]*\})(?:\s*and\b)?|\s(?:and|or|和|或)\s)\s*/)
    .map((piece) => piece.trim())
    .map((piece) => {
      const quoted = /^[`"“']([^`"”']+)[`"”']$/.exec(piece)?.[1]
      const name = quoted ?? piece
      const isPath = /[/\\*]|\.\w+$/.test(name) && (alone || quoted || !/\s/.test(name))
      return isPath || ((alone || quoted) && /^[\w-]+$/.test(name)) ? name : undefined
    })
  return paths.every((path) => path !== undefined) ? paths : undefined
}
