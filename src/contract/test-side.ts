import { join, posix } from "node:path"
import { namesIn, textOf } from "../git/files.ts"

export const TEST_FOLDER =
  /(^|\/)(_*(tests?|e2e|mocks|fixtures|snapshots|goldens?|cypress)_*|(?<!(^|\/)(src|lib)\/.*)(specs?|testing|expected)|[^/]+[._-]tests?|test[_-]?(data|utils?|helpers?|support|lib|fixtures|files|cases))\//i
const TEST_NAME =
  /(^|\/)(test[_.-][^/]*|tests\.\w+|test(utils?|helpers?|lib|data|support)\.\w+|(fixtures?|expected|golden)([._-][^/]*)?)$|[._-](tests?|test-d|spec|fixtures?|mocks?|expected|golden)\.\w+$|[a-z](Tests?|Spec|TestUtils?|TestHelpers?)\.\w+$|^test[A-Z]|\/test[A-Z][^/]*$|\.(snap|ambr|golden|feature|bats)$/
const SET_UP =
  /(^|\/)(conftest\.py|\.?pytest\.(ini|toml)|noxfile\.py|(contract|user)customize\.py|\.coveragerc|\.?(jest|vitest|playwright|cypress|ava|karma)[.-](config|conf|workspace|setup)[^/]*|setup-?[tT]ests?\.\w+|\.(mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|prettierrc|prettierignore|golangci|rubocop)(\.\w+)?|phpunit\.xml(\.dist)?|\.rspec|\.?(nextest|ruff|clippy)\.toml|[jt]sconfig[^/]*\.json|eslint\.config\.\w+|biome\.jsonc?|\.?mypy\.ini|pyrightconfig\.json|\.flake8|\.?pylintrc|tox\.ini|__mocks__\/.*)$|^(unit|py)test(\.py|\/__\w+__\.py)$/
const CHECK_SCRIPT = /(^|^run|[_.-])((unit)?test|check|verify|smoke|lint|grade|ci)s?([_-][\w-]*)?(\.\w+)?$/
const HELPER_NAME = /helper|util|support|assert|matcher|setup|common|factor/i
const TEST_CODE =
  /^(import|from) (pytest|unittest)\b|^def assert_|["'](vitest|@jest\/globals|chai|node:test|testing)["']/m
/** Their lines about tests cannot be taken out alone, so a change to one of those lines counts for the whole file. */
const BUILD_FILE =
  /(^|\/)(Cargo\.toml|\.cargo\/config(\.toml)?|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt|meson\.build|Rakefile|(composer|deno)\.jsonc?|vite\.config\.\w+|\.npmrc)$/
const BUILD_SETTING = /test|harness|runner|surefire|\b(ex|in)clude|setupFiles|script-shell|-scripts|node-options/i
const RUNNER_KEYS = ["jest", "mocha", "ava", "vitest", "c8", "nyc", "tap", "eslintConfig", "eslintIgnore"]
const NAMES_SET_UP =
  /\b(?:setupFiles\w*|globalSetup|extends|require|from|pytest_plugins)["']?\s*[:=(]?\s*(\[[^\]]*\]|"[^"]*"|'[^']*')/g

/** Tells the files that judge the code from the code. Paths start from the contract's folder. */
export class TestSide {
  /** The commands, and the scripts of `package.json` that they run. */
  readonly commands: string[]
  readonly words: string[]
  readonly #setUpFiles = new Set<string>()

  constructor(commands: string[], folder: string) {
    const scripts = scriptsRun(textOf(join(folder, "package.json")), wordsOf(commands))
    this.commands = [...commands, ...scripts.values()]
    this.words = wordsOf(this.commands)
    for (const [at, word] of this.words.entries()) {
      const isOption = /^(--(config|project|require|import)|-[cp])$/.test(this.words[at - 1] ?? "")
      if (isOption && /\.(json|toml|ini|cfg|ya?ml|[cm]?[jt]s)$/.test(word)) this.#setUpFiles.add(word)
    }
    const roots = namesIn(folder).filter((name) => SET_UP.test(name) || /^vite\.config|^package\.json$/.test(name))
    const configs = new Set([...roots, ...this.#setUpFiles])
    for (const config of configs) {
      const text = textOf(join(folder, config))
      const settings = config === "package.json" ? JSON.stringify(RUNNER_KEYS.map((key) => fieldsOf(text)[key])) : text
      for (const [, value = ""] of settings.matchAll(NAMES_SET_UP)) {
        for (const [, name = ""] of value.matchAll(/["']([^"',]+)["']/g)) {
          const written = config.endsWith(".py") ? name.replaceAll(".", "/") : name.replace("<rootDir>", ".")
          const path = posix.join(posix.dirname(config), written)
          this.#setUpFiles.add(path)
          if (path.endsWith(".json")) configs.add(path)
        }
      }
    }
  }

  /** `set-up` decides how tests run, so even a new file of that kind can turn them green. Nothing means code. */
  kindOf(path: string, before: string | undefined, after: string | undefined): "test" | "set-up" | undefined {
    const name = posix.basename(path)
    const isLoaded = this.#setUpFiles.has(path) || this.#setUpFiles.has(path.replace(/\.\w+$/, ""))
    if (SET_UP.test(path) || isLoaded) return "set-up"
    if (TEST_FOLDER.test(path) || TEST_NAME.test(path)) {
      return (name === "__init__.py" && after?.trim()) || /^func TestMain\(/m.test(after ?? "") ? "set-up" : "test"
    }
    const isRun = /\.(ba)?sh$/.test(name) || this.words.some((word) => path === word || path.endsWith(`/${word}`))
    if (CHECK_SCRIPT.test(name) && isRun) return "test"
    if (HELPER_NAME.test(path) && TEST_CODE.test(before ?? "")) return "test"
    const settings = (text = "") => text.split("\n").filter((line) => BUILD_SETTING.test(line))
    return BUILD_FILE.test(path) && settings(before).join() !== settings(after).join() ? "set-up" : undefined
  }

  /** For a file that holds code beside tests or their settings: the text `code`, with those of the text `tests`. */
  mix(path: string, code: string, tests: string): string {
    if (posix.basename(path) === "package.json") return this.#mixManifests(code, tests)
    const [own, other] = [this.#parts(path, code), this.#parts(path, tests)]
    const testsIn = (parts: string[]) => parts.filter((_, at) => at % 2 === 1)
    const essence = (parts: string[]) => testsIn(parts).join(" ").replace(/\s+/g, " ").trim()
    if (essence(own) === essence(other)) return code
    const wanted = testsIn(other)
    return [own.map((part, at) => (at % 2 === 1 ? (wanted.shift() ?? "") : part)).join(""), ...wanted].join("\n")
  }

  /** Code and tests by turns, starting with code. */
  #parts(path: string, text: string): string[] {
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
      return pick(/^(?=\[)/m, (part) => /^\[.*(pytest|coverage|mypy|pyright|ruff|flake8|pylint|tox)/.test(part))
    }
    if (/^((gnu)?makefile|justfile)$/i.test(name)) {
      return pick(/^(?=\S)/m, (part) => {
        const target = /^([^\s:=#]+)\s*[+?]?[:=]/.exec(part)?.[1] ?? " "
        const isAsked = this.words.includes(target) && !/^(all|build)$/.test(target)
        return isAsked || /test|check|lint|^(\.IGNORE|SHELL|MAKEFLAGS)$/i.test(target)
      })
    }
    if (name.endsWith(".rs")) return splitBlocks(text, /^[ \t]*#\[(cfg\((all\()?test\b|(\w+::)?test\b)/m)
    return /\.[cm]?[jt]sx?$/.test(name) ? splitBlocks(text, /^if \(import\.meta\.vitest\)/m) : [text]
  }

  #mixManifests(code: string, tests: string): string {
    const [own, other] = [fieldsOf(code), fieldsOf(tests)]
    const names = [...scriptsRun(code, this.words).keys(), ...scriptsRun(tests, this.words).keys()]
    const from = (source: unknown, keys: string[]) => Object.fromEntries(keys.map((key) => [key, Object(source)[key]]))
    const scripts = names.length > 0 ? { ...Object(own.scripts), ...from(other.scripts, names) } : own.scripts
    const mixed = { ...own, ...from(other, RUNNER_KEYS), scripts }
    if (JSON.stringify(mixed) === JSON.stringify(own)) return code
    return `${JSON.stringify(mixed, null, /^[ \t]+/m.exec(code)?.[0])}\n`
  }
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

/** The scripts of a `package.json` that the words of some commands run, and those that these run in turn. */
function scriptsRun(manifest: string, words: string[]): Map<string, string> {
  const scripts = new Map(Object.entries(fieldsOf(manifest).scripts ?? {}))
  const reached = new Map<string, string>()
  const names = new Set(words.some((word) => /^(npm|pnpm|yarn|bun|--run)$/.test(word)) ? words : [])
  if (names.has("t")) names.add("test")
  for (const name of names) {
    for (const script of [`pre${name}`, name, `post${name}`].filter((each) => scripts.has(each))) {
      reached.set(script, String(scripts.get(script)))
      for (const word of wordsOf([String(scripts.get(script))])) names.add(word)
    }
  }
  return reached
}

/** The keys of a JSON object; none if the text is anything else. */
function fieldsOf(text: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(text.replace(/^\uFEFF/, "")) }
  } catch {
    return {}
  }
}

/** The words of shell commands, without quotes or a leading `./`. */
function wordsOf(commands: string[]): string[] {
  return commands.flatMap((command) => command.split(/[\s;&|()<>"'=]+/)).map((word) => word.replace(/^\.\//, ""))
}
