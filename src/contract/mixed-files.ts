import { posix } from "node:path"
import { mixDoctests } from "./doctests.ts"
import { fieldsOf, RUNNER_KEYS, scriptsRun } from "./npm-scripts.ts"

/** A line of a script or a recipe that starts a test runner, a linter or a type checker. */
export const RUNS_CHECKS =
  /^(?!\s*#|.*\binstall\b).*(?<![\w.]|\w-)(pytest|unittest|tox|mypy|ruff|flake8|jest|vitest|mocha|eslint|ctest|rspec|phpunit|(go|cargo|npm|pnpm|yarn|bun|make|mvn|dotnet) test|node --test)(?![\w./-])/

const MAKEFILE = /^((gnu)?makefile|justfile|.*\.mk)$/i
const RULE_START = /^(?=\S)/m
const targetOf = (rule: string) => /^([^\s:=#]+)\s*[+?]?[:=]/.exec(rule)?.[1] ?? " "

/**
 * For a file that holds code beside tests or their settings: the text `code`, with those of the text `tests`.
 * `words` are those of the checks' commands.
 */
export function mixParts(path: string, code: string, tests: string, words: string[]): string {
  if (posix.basename(path) === "package.json") return mixManifests(code, tests, words)
  const source = /\.(py|rs)$/.test(path) ? mixDoctests(path, code, tests) : code
  const names = MAKEFILE.test(posix.basename(path)) ? [...words, ...runnersIn(code), ...runnersIn(tests)] : words
  const [own, other] = [partsOf(path, source, names), partsOf(path, tests, names)]
  const testsIn = (parts: string[]) => parts.filter((_, at) => at % 2 === 1)
  const essence = (parts: string[]) => testsIn(parts).join(" ").replace(/\s+/g, " ").trim()
  if (essence(own) === essence(other)) return source
  const wanted = testsIn(other)
  return [own.map((part, at) => (at % 2 === 1 ? (wanted.shift() ?? "") : part)).join(""), ...wanted].join("\n")
}

/** Code and tests by turns, starting with code. */
function partsOf(path: string, text: string, words: string[]): string[] {
  const name = posix.basename(path)
  const pick = (start: RegExp, isTest: (part: string) => boolean) =>
    text.split(start).reduce(
      (parts, part) => {
        if (isTest(part)) parts.push(part, "")
        else parts[parts.length - 1] += part
        return parts
      },
      [""],
    )
  if (/^(pyproject\.toml|setup\.cfg)$/.test(name)) {
    return pick(/^(?=\[)/m, (part) =>
      /^\[.*(pytest|coverage|mypy|pyright|ruff|flake8|pylint|tox|black|isort|bandit)/.test(part),
    )
  }
  if (MAKEFILE.test(name)) {
    return pick(RULE_START, (part) => {
      const target = targetOf(part)
      const isAsked = words.includes(target) && !/^(all|build)$/.test(target)
      return isAsked || /test|check|lint|^(\.IGNORE|SHELL|MAKEFLAGS)$/i.test(target)
    })
  }
  if (name.endsWith(".rs")) return splitBlocks(text, /^[ \t]*#\[(cfg\((all\()?test\b|(\w+::)?test\b)/m)
  return /\.[cm]?[jt]sx?$/.test(name) ? splitBlocks(text, /^if \(import\.meta\.vitest\)/m) : [text]
}

/** The rules of a makefile that start a runner, and the variables that name one or hold only its options. */
function runnersIn(makefile: string): string[] {
  const runsChecks = (line: string) => line.startsWith("\t") && RUNS_CHECKS.test(line.slice(0, 500))
  const variablesIn = (lines: string[]) => lines.flatMap((line) => line.match(/(?<=\$[({])\w+/g) ?? [])
  const lines = makefile.split("\n")
  const shared = new Set(variablesIn(lines.filter((line) => !runsChecks(line))))
  const recipes = makefile.match(/^\S*(test|check|lint)\S*:.*(\r?\n\t.*)+/gim)?.join("\n") ?? ""
  return [
    ...makefile.split(RULE_START).flatMap((rule) => (rule.split("\n").some(runsChecks) ? targetOf(rule) : [])),
    ...(recipes.match(/(?<=^\t@?\$[({])\w+/gm) ?? []),
    ...variablesIn(lines.filter(runsChecks)).filter((variable) => !shared.has(variable)),
  ]
}

function mixManifests(code: string, tests: string, words: string[]): string {
  const [own, other] = [fieldsOf(code), fieldsOf(tests)]
  const names = [...scriptsRun(code, words).keys(), ...scriptsRun(tests, words).keys()]
  const from = (source: unknown, keys: string[]) => Object.fromEntries(keys.map((key) => [key, Object(source)[key]]))
  const scripts = names.length > 0 ? { ...Object(own.scripts), ...from(other.scripts, names) } : own.scripts
  const mixed = { ...own, ...from(other, RUNNER_KEYS), scripts }
  if (JSON.stringify(mixed) === JSON.stringify(own)) return code
  return `${JSON.stringify(mixed, null, /^[ \t]+/m.exec(code)?.[0])}\n`
}

/** Cuts out each item that begins at `start`, up to its closing brace, or its semicolon if it has no body. */
function splitBlocks(text: string, start: RegExp): string[] {
  const parts: string[] = []
  let rest = text
  for (let from = rest.search(start); from >= 0; from = rest.search(start)) {
    let [depth, end] = [0, rest.length]
    const tokens = rest.slice(from).matchAll(/r(#+)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'|\/\/.*|[{};]/g)
    for (const { 0: token, index } of tokens) {
      depth += Number(token === "{") - Number(token === "}")
      if (depth > 0 || (token !== "}" && token !== ";")) continue
      end = from + index + 1
      break
    }
    parts.push(rest.slice(0, from), rest.slice(from, end))
    rest = rest.slice(end)
  }
  return [...parts, rest]
}
