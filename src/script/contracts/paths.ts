// The lists of paths in a Markdown contract. Only an exact label opens one: all else is prose, whatever paths it names.

export type PathKey = "allow_paths" | "block_paths" | "read_first"

/** A line of a section, less its bullet. */
export interface Item {
  indent: number
  text: string
  hasBullet: boolean
}

const VERB = "(modify|change|edit|touch)"
const THESE = "( (these|the following)( files| paths)?)?"
const NOT = "(do not|don't|never)"
const THESE_ZH = "((以下|下列|这些|這些)(文件|路径)|的?(文件|路径))?"
const LABELS: [PathKey, string[]][] = [
  [
    "allow_paths",
    [
      `((you may )?only ${VERB}|${VERB} only)${THESE}`,
      "only these files may change",
      `${NOT} ${VERB} anything (except|outside)`,
      "allow(ed)?[ _](files|paths)|allowed",
      `([只仅僅]?允[许許]|[只仅僅]能?)修改${THESE_ZH}|白名[单單]`,
    ],
  ],
  [
    "block_paths",
    [
      `${NOT} ${VERB}${THESE}`,
      "(block(ed)?|forbidden)[ _](files|paths)|not allowed",
      `(禁止|不允[许許]|不要|不能|不得)(修改|改动|[触觸]碰)${THESE_ZH}|黑名[单單]`,
    ],
  ],
  ["read_first", ["read[ _]first|先读|入口文件"]],
]
const PATTERNS = LABELS.map(([key, labels]) => [key, new RegExp(`^(?:${labels.join("|")})$`)] as const)

/** The key that these words, and no others, stand for. Case, emphasis and the width of letters do not count. */
export function labelOf(words: string): PathKey | undefined {
  const name = words
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("’", "'")
    .replace(/^[\s#*_]+|[\s*_]+$/g, "")
    .replace(/\s+/g, " ")
  return PATTERNS.find(([, pattern]) => pattern.test(name))?.[0]
}

/** No label is longer. */
const MAX_LABEL_CHARS = 60

/** A label with its colon and what follows, or with nothing but paths after it, as in "Do not modify `db/`". */
function openingOf(text: string): { key: PathKey; inline: string; isSentence?: true } | undefined {
  const [, lead = "", inline = ""] = /^([^:：]*)(?:[:：](?:\*\*(?![/*])|__(?!\w))?(.*))?$/.exec(text) ?? []
  const key = labelOf(lead)
  if (key) return { key, inline }
  const opening = leadingLabel(text)
  const { paths, isWhole } = pathsIn(opening?.inline ?? "")
  return opening && isWhole && paths.some((path) => /[/*.]/.test(path)) ? { ...opening, isSentence: true } : undefined
}

function leadingLabel(text: string): { key: PathKey; inline: string } | undefined {
  for (let end = Math.min(text.length, MAX_LABEL_CHARS); end > 0; end--) {
    const isMidWord = /[a-z]{2}/i.test(text.slice(end - 1, end + 1))
    const key = !isMidWord && labelOf(text.slice(0, end).replace(/[*_]$/, "?"))
    if (key) return { key, inline: text.slice(end) }
  }
  return undefined
}

type Sorted = [PathKey | "constraints", string[]]

/** How a section's heading reads before an item of it that is prose. */
const AS_LABEL = { allow_paths: "Only modify:", block_paths: "Do not modify:", read_first: "Read first:" }

/** Sorts the items of a section into lists of paths, and prose. `under` is the label that heads the section. */
export function* sortItems(items: Item[], under?: PathKey): Generator<Sorted> {
  let at = under ? yield* listBelow({ indent: -1, text: AS_LABEL[under] }, under, items, 0) : 0
  while (at < items.length) {
    const item = items[at++] as Item
    const opening = openingOf(item.text)
    const inline = pathsIn(opening?.inline ?? "", true)
    if (opening && inline.paths.length > 0) yield [opening.key, inline.paths]
    const start = at
    const goesOn = opening && (!opening.inline.trim() || (inline.isWhole && (items[at]?.indent ?? 0) > item.indent))
    if (goesOn) at = yield* listBelow(item, opening.key, items, at)
    // What looks like a path in a sentence may be a name in the code, so the sentence is kept too.
    if (opening?.isSentence || (!inline.isWhole && at === start)) yield ["constraints", [item.text]]
  }
}

/** Reads the list that starts at `start`, and gives where it ends. One that is not indented ends with its paths. */
function* listBelow(
  label: Omit<Item, "hasBullet">,
  key: PathKey,
  items: Item[],
  start: number,
): Generator<Sorted, number> {
  const indent = items[start]?.indent ?? 0
  const isIndented = indent > label.indent
  let at = start
  for (let item = items[at]; item && item.indent >= label.indent + Number(isIndented); item = items[++at]) {
    if (openingOf(item.text)) break
    const isNested = item.indent > indent && key === "allow_paths"
    const { paths, isWhole } = pathsIn(isNested ? "" : item.text, isIndented)
    // Prose that introduces something, as "Except:" does, must not let the paths after it change.
    const introduces = key === "allow_paths" && !isNested && (!item.hasBullet || /[:：][*_]*$/.test(item.text))
    if (paths.length === 0 && (introduces || !isIndented)) break
    if (paths.length > 0) yield [key, paths]
    if (!isWhole) yield ["constraints", [isNested ? item.text : `${label.text} ${item.text}`]]
  }
  return at
}

/** The constraints with a path that no rule names, at their end or after a label. Their writer may believe that code enforces them. */
export function unenforced(spec: { constraints: string[]; allow_paths?: string[]; block_paths: string[] }): string[] {
  const ruled = [...(spec.allow_paths ?? []), ...spec.block_paths]
  return spec.constraints.filter((line) => {
    const words = leadingLabel(line)?.inline.split(/[\s:：（]/) ?? line.split(/[\s:：]/).slice(-1)
    return words.some((word) => pathsIn(word).paths.some((path) => !ruled.includes(path)))
  })
}

const REMARK = /\s+[(—–-]\s?[^`]*$|\s+#.*$|\s*（[^`]*$|(?<!^[a-z])[:：](?![\\/]).*$/i
/** A comma inside braces belongs to a pattern, as in `*.{js,ts}`. */
const SEPARATOR = /\s*([,，、;；](?![^{]*\})(?:\s*(?:and|or)\s)?|\s(?:and|or|和|或)\s)\s*/

/**
 * The paths that a text starts with, and whether it holds nothing else.
 * `isListed`: the text is under a label, so a single word is a path too.
 */
export function pathsIn(text: string, isListed = false): { paths: string[]; isWhole: boolean } {
  const whole = text.trim().replace(/[.。;；,，]$/, "")
  const bare = whole.replace(REMARK, "")
  const parts = bare.split(SEPARATOR)
  const paths: string[] = []
  for (let at = 0; at < parts.length; at += 2) {
    const piece = parts[at] as string
    const quoted = /^[`"“']([^`"”']+)[`"”']$/.exec(piece)?.[1]
    const name = quoted ?? piece
    // Spaces and Chinese are in file names, but after a comma they may start a clause: "src/, never db/, lib/".
    const mayBeProse =
      !quoted &&
      (/\s/.test(name) ? parts.length > 1 || !isListed : /[^\x20-\x7e]/.test(name) && at > 0 && parts[at - 1] !== "、")
    const isPath = /[/\\*]|\.\w+$/.test(name) && !/^#|`|^\*\*[^/*]+\*\*$/.test(name)
    const isName = (quoted || (isListed && !/^[:：]/.test(whole.slice(bare.length)))) && /^[\w-]+$/.test(name)
    if (!mayBeProse && (isPath || isName)) paths.push(name)
    else return { paths, isWhole: false }
  }
  return { paths, isWhole: bare === whole }
}
