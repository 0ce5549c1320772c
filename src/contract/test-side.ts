import { join, posix } from "node:path"
import picomatch from "picomatch"
import { foldersOf, isDependency, namesIn, textOf } from "../git/files.ts"
import { visibleFiles } from "../git/repository.ts"
import { type Import, importsIn } from "./imports.ts"
import { fieldsOf, RUNNER_KEYS, scriptsRun, wordsOf } from "./npm-scripts.ts"

export const TEST_FOLDER =
  /(^|\/)(_*(tests?|e2e|mocks|fixtures|snapshots|goldens?|cypress)_*|(?<!(^|\/)(src|lib)\/.*)(specs?|testing|expected)|[^/]+[._-]tests?|test[_-]?(data|utils?|helpers?|support|lib|fixtures|files|cases))\//i
const TEST_NAME =
  /(^|\/)(test[_.-][^/]*|tests\.\w+|test(utils?|helpers?|lib|data|support)\.\w+|(fixtures?|expected|golden)([._-][^/]*)?)$|[._-](tests?|test-d|spec|fixtures?|mocks?|expected|golden)\.\w+$|[a-z](Tests?|Spec|TestUtils?|TestHelpers?)\.\w+$|^test[A-Z]|\/test[A-Z][^/]*$|(^|[/._-])cases\.(json|ya?ml|csv|txt)$|\.(snap|ambr|golden|feature|bats)$/
const isNamedAsTest = (path: string) => TEST_FOLDER.test(path) || TEST_NAME.test(path)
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
const NAMES_SET_UP =
  /\b(?:setupFiles\w*|globalSetup|extends|require|from|pytest_plugins)["']?\s*[:=(]?\s*(\[[^\]]*\]|"[^"]*"|'[^']*')/g

/** Programs use these names too, as pytest does `fixtures.py`. Finds the first in a path, with what comes before. */
const SHARED_NAME = /^(.*?\/)??(fixtures?|expected|goldens?|snapshots|specs?|testing|\w+_spec)(\/|\.\w+$)/
const HELPER_MODULE = /(?:^|\/)(helpers?|support|assert(?:s|ions)?|matchers?)(?:\/|\.\w+$)/
const IMPORTED_WORDS = "fixture expected golden snapshots spec testing helper support assert matcher".split(" ")
const MODULE = /\.(py|[cm]?[jt]sx?)$/
const COMPILED = /\.(go|rs|java|kt|swift|cs|c|cc|cpp|h)$/
const TEST_CLASS = /^class \w+\((\w+\.)*TestCase\)/m
const CONFIG = /(^|\/)(vite\.config\.\w+|package\.json|pyproject\.toml|setup\.cfg)$/

/** Reads what the project says about its tests, as it is now. */
export async function readTestSide(commands: string[], folder: string): Promise<TestSide> {
  const files = await visibleFiles(folder)
  const isUnclear = files.some((path) => MODULE.test(path) && (SHARED_NAME.test(path) || HELPER_MODULE.test(path)))
  return new TestSide(commands, folder, files, isUnclear ? await importsIn(folder, IMPORTED_WORDS) : [])
}

/** Tells the files that judge the code from the code. Paths start from the contract's folder. */
export class TestSide {
  /** The commands, and the scripts of `package.json` that they run. */
  readonly commands: string[]
  readonly words: string[]
  readonly #setUpFiles = new Set<string>()
  /** By pytest's `python_files`, and the programs that are a whole test script. */
  readonly #testPatterns: RegExp[] = []
  /** Each name that the code imports, after each folder that the importing file is in. */
  readonly #importedByCode = new Set<string>()
  /** Names that tests import, and no code does. */
  readonly #testOnlyNames = new Set<string>()

  constructor(commands: string[], folder: string, files: string[] = [], imports: Import[] = []) {
    const scripts = scriptsRun(textOf(join(folder, "package.json")), wordsOf(commands))
    this.commands = [...commands, ...scripts.values()]
    this.words = wordsOf(this.commands)
    for (const [at, word] of this.words.entries()) {
      const isOption = /^(--(config|project|require|import)|-[cp])$/.test(this.words[at - 1] ?? "")
      if (isOption && /\.(json|toml|ini|cfg|ya?ml|[cm]?[jt]s)$/.test(word)) this.#setUpFiles.add(word)
    }
    const found = [...namesIn(folder), ...files.filter((path) => !isDependency(path) && !isNamedAsTest(path))]
    const configs = new Set([...found.filter((path) => SET_UP.test(path) || CONFIG.test(path)), ...this.#setUpFiles])
    for (const config of configs) {
      for (const path of this.#readConfig(config, textOf(join(folder, config)))) {
        this.#setUpFiles.add(path)
        if (path.endsWith(".json")) configs.add(path)
      }
    }
    this.#readImports(files, imports)
  }

  /** Notes the tests that a file of settings names, and gives the files that it loads. */
  #readConfig(config: string, text: string): string[] {
    const beside = (name: string) => posix.join(posix.dirname(config), name)
    if (/\.(ini|toml|cfg)$/.test(config)) {
      const globs = /^python_files *=(.*)/m.exec(text)?.[1]?.match(/[^\s"',[\]]+\.py/g) ?? []
      // `*.py` makes pytest look everywhere, which does not make everything a test.
      for (const glob of globs)
        if (!/(^|\/)\*\.py$/.test(glob)) this.#testPatterns.push(picomatch.makeRe(beside(`**/${glob}`)))
      for (const [, name = ""] of text.matchAll(/["'\s]-p["',\s]+([\w.]+)/g))
        this.#setUpFiles.add(beside(name.replaceAll(".", "/")))
    }
    const isManifest = posix.basename(config) === "package.json"
    for (const [name, script] of isManifest ? scriptsRun(text, this.words) : []) {
      const program = /^(?:node|tsx|bun|python3?)(?: --?[\w=-]+)* ([\w./-]+\.\w+)$/.exec(script)?.[1]
      if (program && name.startsWith("test")) this.#testPatterns.push(picomatch.makeRe(beside(program)))
    }
    if (/(pyproject\.toml|setup\.cfg)$/.test(config)) return []
    const fields = isManifest ? fieldsOf(text) : undefined
    const settings = fields ? JSON.stringify(RUNNER_KEYS.map((key) => fields[key])) : text
    return [...settings.matchAll(NAMES_SET_UP)].flatMap(([whole, value = ""]) =>
      [...value.matchAll(/["']([^"',]+)["']/g)]
        .map(([, name = ""]) => (config.endsWith(".py") ? name.replaceAll(".", "/") : name.replace("<rootDir>", ".")))
        // A set-up file imports the code under test, and a plugin's own config imports the plugin.
        .filter((name) => !(/^(from|require\()/.test(whole) && /(^|\/)(src|lib|app)(\/|$)/.test(beside(name))))
        .map(beside),
    )
  }

  #readImports(files: string[], imports: Import[]): void {
    const isForTests = (path: string) => isNamedAsTest(path) || SET_UP.test(path) || /stories|bench/.test(path)
    const byCode = imports.filter(({ path }) => !isForTests(path))
    for (const { path, names } of imports) if (isForTests(path)) for (const name of names) this.#testOnlyNames.add(name)
    for (const { path, names } of byCode) {
      const folders = path.includes("/") ? foldersOf(path).map((folder) => `${folder}/`) : [""]
      for (const name of names) {
        this.#testOnlyNames.delete(name)
        for (const folder of folders) this.#importedByCode.add(folder + name)
      }
    }
    // What has a test of its own is code.
    for (const path of files)
      this.#testOnlyNames.delete(
        /(?:^|\/)(?:test_(\w+)\.py|(\w+)[._](?:test|spec)\.\w+)$/.exec(path)?.slice(1).join("") ?? "",
      )
  }

  /** `set-up` decides how tests run, so even a new file of that kind can turn them green. Nothing means code. */
  kindOf(path: string, before: string | undefined, after: string | undefined): "test" | "set-up" | undefined {
    const name = posix.basename(path)
    const isLoaded = this.#setUpFiles.has(path) || this.#setUpFiles.has(path.replace(/\.\w+$/, ""))
    if (SET_UP.test(path) || isLoaded) return "set-up"
    const [start = "", parent = "", shared = ""] = SHARED_NAME.exec(path) ?? []
    const isProgram = MODULE.test(path)
      ? this.#importedByCode.has(parent + shared)
      : COMPILED.test(path) && /^(snapshots|specs?)$/.test(shared)
    if (isNamedAsTest(isProgram ? parent + path.slice(start.length) : path)) {
      return (name === "__init__.py" && after?.trim()) || /^func TestMain\(/m.test(after ?? "") ? "set-up" : "test"
    }
    if (this.#testPatterns.some((pattern) => pattern.test(path)) || TEST_CLASS.test(before ?? "")) return "test"
    const isRun = /\.(ba)?sh$/.test(name) || this.words.some((word) => path === word || path.endsWith(`/${word}`))
    if (CHECK_SCRIPT.test(name) && isRun) return "test"
    if (HELPER_NAME.test(path) && TEST_CODE.test(before ?? "")) return "test"
    if (this.#testOnlyNames.has(HELPER_MODULE.exec(path)?.[1] ?? "") && /\bassert\b/.test(before ?? "")) return "test"
    const settings = (text = "") => text.split("\n").filter((line) => BUILD_SETTING.test(line))
    return BUILD_FILE.test(path) && settings(before).join() !== settings(after).join() ? "set-up" : undefined
  }
}
