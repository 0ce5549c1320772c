/** Each form finds an item's `name` and the `doc` that goes with it, or the place for one. */
const PYTHON = {
  item: /(?:^[ \t]*(?:async def|def|class) (?<name>\w+)[\s\S]{0,4000}?:[ \t]*(?:#.*)?\r?\n|(?<![\s\S])(?:#.*\r?\n)*)(?<doc>[ \t]*[ru]?(?<quotes>"""|''')[\s\S]*?\k<quotes>[ \t]*\r?\n|)/dgm,
  examples: /^[ \t]*>>> .*(?:\r?\n(?![ \t]*("""|'''|$)).*)*/gm,
}
const RUST = {
  item: /^(?<![ \t]*\/\/\/.*\r?\n)(?<doc>(?:[ \t]*\/\/\/.*\r?\n)*)(?:[ \t]*#\[.*\r?\n)*[ \t]*(?:[\w()]+ ){0,4}(?:fn|struct|enum|trait|macro_rules!) (?<name>\w+)/dgm,
  examples: /```[\s\S]*?```/g,
}

/** The source `code`, with the documentation of `tests` for each item whose examples it has changed or lost. */
export function mixDoctests(path: string, code: string, tests: string): string {
  const { item, examples } = path.endsWith(".py") ? PYTHON : RUST
  const essence = (text: string) => text.replace(/\s+/g, " ").trim()
  const examplesIn = (text: string) => (text.match(examples) ?? []).map(essence)
  const kept = new Set(examplesIn(code))
  const isLost = (text: string) => examplesIn(text).some((example) => !kept.has(example))
  if (!isLost(tests)) return code

  const wanted = docsIn(tests, item)
  return [...docsIn(code, item)].reduceRight((text, [key, { from, to }]) => {
    const doc = wanted.get(key)?.doc ?? ""
    return isLost(doc) ? text.slice(0, from) + doc + text.slice(to) : text
  }, code)
}

/** By the item's name, and its number among those of that name. */
function docsIn(text: string, item: RegExp) {
  const counts = new Map<string, number>()
  return new Map(
    [...text.matchAll(item)].map(({ groups: { name = "", doc = "" } = {}, indices }) => {
      const [from = 0, to = 0] = indices?.groups?.doc ?? []
      counts.set(name, (counts.get(name) ?? 0) + 1)
      return [`${name} ${counts.get(name)}`, { doc, from, to }]
    }),
  )
}
