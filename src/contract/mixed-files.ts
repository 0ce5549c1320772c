import { posix } from "node:path"
import { RUNS_CHECKS } from "./commands.ts"
import { mixDoctests } from "./doctests.ts"
import { checkNamesIn, MAKEFILE, RULE_START, targetOf } from "./makefile.ts"
import { fieldsOf, RUNNER_KEYS, scriptsRun } from "./npm-scripts.ts"

/**
 * For a file that holds code beside tests or their settings: the text `code`, with those of the text `tests`.
 * `words` are those of the checks' commands.
 */
export function mixParts(path: string, code: string, tests: string, words: string[]): string {
  if (posix.basename(path) === "package.json") return mixManifests(code, tests, words)
  const source = /\.(py|rs)$/.test(path) ? mixDoctests(path, code, tests) : code
  const names = MAKEFILE.test(posix.basename(path)) ? [code, tests].flatMap((text) => checkNamesIn(text, words)) : []
  const [own, other] = [partsOf(path, source, names), partsOf(path, tests, names)]
  const testsIn = (parts: string[]) => parts.filter((_, at) => at % 2 === 1)
  const essence = (parts: string[]) => testsIn(parts).join(" ").replace(/\s+/g, " ").trim()
  if (essence(own) === essence(other)) return source
  const wanted = testsIn(other)
  return [own.map((part, at) => (at % 2 === 1 ? (wanted.shift() ?? "") : part)).join(""), ...wanted].join("\n")
}

/** Code and tests by turns, starting with code. `checkNames`: those of a makefile. */
function partsOf(path: string, text: string, checkNames: string[]): string[] {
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
  if (MAKEFILE.test(name)) return pick(RULE_START, (part) => checkNames.includes(targetOf(part)))
  if (name.endsWith(".rs")) return splitBlocks(text, /^[ \t]*#\[(cfg\((all\()?test\b|(\w+::)?test\b)/m)
  return /\.[cm]?[jt]sx?$/.test(name) ? splitBlocks(text, /^if \(import\.meta\.vitest\)/m) : [text]
}

/** A build script is code, unless it checks something too, does nothing or hides a failure. */
function onlyBuilds(name: string, script = ""): boolean {
  const isMore = /tsc\b|lint|check|test|\|\||;|^\s*((true|exit|echo|:)[^&]*)?$/.test(script) || RUNS_CHECKS.test(script)
  return /^(build|compile|bundle|generate)\b/.test(name) && !isMore
}

function mixManifests(code: string, tests: string, words: string[]): string {
  const [own, other] = [fieldsOf(code), fieldsOf(tests)]
  const reached = [scriptsRun(code, words), scriptsRun(tests, words)]
  const names = reached
    .flatMap((scripts) => [...scripts.keys()])
    .filter((name) => !reached.every((scripts) => onlyBuilds(name, scripts.get(name))))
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
