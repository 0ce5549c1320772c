import { posix } from "node:path"
import type { Flag } from "../../engine/contract-events.ts"
import { listed } from "../../lists.ts"
import { oneLine } from "../../text.ts"
import { type Edit, jsonFields } from "./edit.ts"
import { isRun, isTest, newLines } from "./tests.ts"

/** What about an edit may be right, but needs a second pair of eyes. */
export function flagsFor(edit: Edit, commands: string[]): Flag[] {
  const { path, before, after } = edit
  const flags: Flag[] = []
  if (before !== undefined && isTest(path, commands)) {
    flags.push({
      path,
      kind: "test-edit",
      reason: `an existing test file was ${after === undefined ? "removed" : "edited"}`,
    })
  } else if (
    posix.basename(path) === "conftest.py" ||
    (isTest(path, commands) && path.endsWith("__init__.py") && after?.trim())
  ) {
    flags.push({ path, kind: "test-edit", reason: "new code runs before the existing tests" })
  }
  if (flags.length === 0 && before !== undefined && isRun(path, commands)) {
    flags.push({ path, kind: "test-edit", reason: "a check runs this file" })
  }
  if (before && after && before !== after && essence(path, before) === essence(path, after)) {
    flags.push({ path, kind: "reformat", reason: "only its formatting changed" })
  }
  const added = newDependencies(edit).map((name) => oneLine(name, 60))
  if (added.length > 0) flags.push({ path, kind: "dependency", reason: `new dependency: ${listed(added)}` })
  return flags
}

const IMPORT = /^(import |from \S+ import |use |#include )/
const TOKEN = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[\p{L}\p{N}_]+|\S/gu

/** The text less what formatters change: spacing, quotes, semicolons, trailing commas and the order of imports. */
function essence(path: string, text: string): string {
  const lines = text.split("\n").filter((line) => line.trim())
  const tokens = (line: string) =>
    (line.match(TOKEN) ?? []).filter((token) => token !== ";").map((token) => token.replace(/^'(.*)'$/, '"$1"'))
  const rest = lines.filter((line) => !IMPORT.test(line))
  const imports = lines.filter((line) => IMPORT.test(line)).map((line) => tokens(line).join(" "))
  const body = /\.(py|ya?ml)$/.test(path)
    ? withDepth(rest.map((line) => [line.search(/\S/), tokens(line)]))
    : rest.flatMap(tokens)
  return [...imports.sort(), ...body].join(" ").replace(/, (?=[)\]}])/g, "")
}

/** Where indentation is syntax, a line's depth counts, though not its width. Inside brackets, neither does. */
function withDepth(lines: [indent: number, tokens: string[]][]): string[] {
  const indents: number[] = []
  let brackets = 0
  return lines.flatMap(([indent, tokens]) => {
    const startsStatement = brackets <= 0
    for (const token of tokens) brackets += "([{".includes(token) ? 1 : ")]}".includes(token) ? -1 : 0
    if (!startsStatement) return tokens
    while ((indents.at(-1) ?? -1) >= indent) indents.pop()
    return [`\n${indents.push(indent)}`, ...tokens]
  })
}

const JSON_LISTS = [
  "dependencies",
  "devDependencies",
  "peerDependencies",
  "optionalDependencies",
  "require",
  "require-dev",
]

/** For each kind of manifest, a line that adds a dependency, with its name as the first group. */
const MANIFESTS: [file: RegExp, line: RegExp][] = [
  [/(^|\/)requirements[^/]*(\/[^/]+)?\.(txt|in)$/, /^(?:-e )?(\w[\w.:/+-]*)/],
  [/(^|\/)go\.mod$/, /^(?:require )?(\S+\.\S+) v\d/],
  [/(^|\/)Gemfile$/, /^gem ["']([^"']+)/],
  [/(^|\/)pom\.xml$/, /<artifactId>([^<]+)/],
  [/\.gradle(\.kts)?$/, /^\w*(?:mplementation|api|Only)[ (]+["']([^:"']+:[^:"']+)/],
  [/\.csproj$/, /<PackageReference Include="([^"]+)/],
]

function newDependencies(edit: Edit): string[] {
  const old = new Set(dependenciesOf(edit.path, edit.before))
  return [...new Set(dependenciesOf(edit.path, edit.after))].filter((name) => !old.has(name))
}

function dependenciesOf(path: string, text = ""): string[] {
  if (/(^|\/)(package|composer)\.json$/.test(path)) {
    const fields = jsonFields(text)
    return JSON_LISTS.flatMap((list) => Object.keys(fields[list] ?? {}))
  }
  const found = (within: string, pattern: RegExp) => [...within.matchAll(pattern)].map((match) => match[1] as string)
  if (/(^|\/)(pyproject\.toml|Cargo\.toml|Pipfile|setup\.py)$/.test(path)) {
    const lists = found(text, /(?:dependencies|requires?)\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]"'])*)/g)
    const tables = text.split(/^(?=\[)/m).filter((table) => /^\[[^\]\n]*(dependenc|packages)/.test(table))
    return [
      ...[...lists, ...tables].flatMap((list) => found(list, /(?:^|[[,])\s*["']([a-z][\w.-]*)/gim)),
      ...tables.flatMap((table) => found(table, /(?:^|dependencies\.)([\w-]+)(?:\s*=\s*["{]|\]|\.workspace)/gm)),
    ]
  }
  const line = MANIFESTS.find(([file]) => file.test(path))?.[1]
  return line ? newLines({ path, before: "", after: text }).flatMap((each) => line.exec(each)?.[1] ?? []) : []
}
