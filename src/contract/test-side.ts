import { join, posix } from "node:path"
import picomatch from "picomatch"
import { foldersOf, isDependency, linksAmong, namesIn, textOf } from "../git/files.ts"
import { visibleFiles } from "../git/repository.ts"
import { RUNS_CHECKS } from "./commands.ts"
import { type Import, importsIn } from "./imports.ts"
import { fieldsOf, RUNNER_KEYS, scriptsRun, wordsOf } from "./npm-scripts.ts"
import { type Programs, readPrograms } from "./programs.ts"

export const TEST_FOLDER =
  /(^|\/)(_*(tests?|e2e|mocks|fixtures|snapshots|goldens?|cypress)_*|(?<!(^|\/)(src|lib)\/.*)(specs?|testing|expected)|[^/]+[._-]tests?|test[_-]?(data|utils?|helpers?|support|lib|fixtures|files|cases))\//i
const TEST_NAME =
  /(^|\/)(test[_.-][^/]*|tests\.\w+|test(utils?|helpers?|lib|data|support)\.\w+|(fixtures?|expected|golden)([._-][^/]*)?)$|[._-](tests?|test-d|spec|fixtures?|mocks?|expected|golden)\.\w+$|[a-z](Tests?|Spec|TestUtils?|TestHelpers?)\.\w+$|^test[A-Z]|\/test[A-Z][^/]*$|(^|[/._-])cases\.(json|ya?ml|csv|txt)$|\.(snap|ambr|golden|feature|bats)$/
const isNamedAsTest = (path: string) => TEST_FOLDER.test(path) || TEST_NAME.test(path)
const SET_UP =
  /(^|\/)(conftest\.py|\.env\.test(ing|\.local)?|bunfig\.toml|\.?pytest\.(ini|toml)|noxfile\.py|(site|user)customize\.py|\.coveragerc|\.?(jest|vitest|playwright|cypress|ava|karma)[.-](config|conf|workspace|setup)[^/]*|setup-?[tT]ests?\.\w+|\.(mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|prettierrc|prettierignore|golangci|rubocop)(\.\w+)?|phpunit\.xml(\.dist)?|\.rspec|\.?(nextest|ruff|clippy)\.toml|[jt]sconfig[^/]*\.json|eslint\.config\.\w+|biome\.jsonc?|\.?mypy\.ini|pyrightconfig\.json|\.flake8|\.?pylintrc|tox\.ini|__mocks__\/.*)$|^(unit|py)test(\.py|\/__\w+__\.py)$/
const LINTER_SET_UP =
  /(^|\/)(\.pre-commit-config\.yaml|(prettier|stylelint)\.config\.\w+|\.?(rustfmt\.toml|phpstan\.neon(\.dist)?)|\.(\w+lint(rc|ignore)?(-cli2)?|shellcheckrc|isort|bandit|clang-(format|tidy))(\.\w+)?)$/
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

/** Programs use the names of tests too, as in `fixtures.py` and `django/test/`. Finds the first, with what comes before. */
const SHARED_NAME =
  /^(.*?\/)??(fixtures?|expected|goldens?|snapshots|specs?|testing|(?<=\/)test|test[_-][\w-]+|[\w-]+[_-](?:spec|test))(\/|\.\w+$)/
const RUNS_TESTS = /^\s*(async )?def test|^assert\b|(?<![.\w])(test|it|describe)\(|["'](node:)?assert/m
const HELPER_MODULE = /(?:^|\/)(helpers?|support|assert(?:s|ions)?|matchers?)(?:\/|\.\w+$)/
const IMPORTED_WORDS = "fixture expected golden snapshots spec test helper support assert matcher".split(" ")
const MODULE = /\.(py|[cm]?[jt]sx?)$/
const COMPILED = /\.(go|rs|java|kt|swift|cs|c|cc|cpp|h)$/
const TEST_CLASS = /^class \w+\((\w+\.)*TestCase\)/m
const CONFIG = /(^|\/)(vite\.config\.\w+|package\.json|pyproject\.toml|setup\.cfg)$/
const MANIFEST = /^(package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml)$/

/** Reads what the project says about its tests, as it is now. */
export async function readTestSide(commands: string[], folder: string, prefix = ""): Promise<TestSide> {
  const [files, imports] = await Promise.all([visibleFiles(folder), importsIn(folder, IMPORTED_WORDS)])
  // A package such as `packages/test-utils` has code of its own, whatever it is called.
  const isProject = files.some((path) => MANIFEST.test(path)) && !/(^|\/)_*(tests?|e2e|specs?)_*\/$/i.test(prefix)
  return new TestSide(commands, folder, files, imports, isProject ? "" : prefix)
}

/** Tells the files that judge the code from the code. Paths start from the contract's folder. */
export class TestSide {
  /** The commands, and the scripts of `package.json` that they run. */
  readonly commands: string[]
  readonly words: string[]
  /** The words that may name a script of `package.json` or a rule of a makefile that the commands reach. */
  readonly tasks: string[]
  readonly #setUpFiles = new Set<string>()
  /** By pytest's `python_files`, and the programs that are a whole test script. */
  readonly #testPatterns: RegExp[] = []
  /** Each name that the code imports, after each folder that the importing file is in. */
  readonly #importedByCode = new Set<string>()
  /** Names that tests import, and no code does. */
  readonly #testOnlyNames = new Set<string>()
  readonly #links: [link: string, target: string][]
  readonly #programs: Programs
  readonly #prefix: string

  /** `prefix`: the folders above, whose names count too. */
  constructor(commands: string[], folder: string, files: string[] = [], imports: Import[] = [], prefix = "") {
    this.#links = linksAmong(folder, files)
    this.#prefix = prefix
    const scripts = scriptsRun(textOf(join(folder, "package.json")), wordsOf(commands))
    this.commands = [...commands, ...scripts.values()]
    this.#programs = readPrograms(commands, folder, files)
    this.words = wordsOf(this.commands)
    this.tasks = [...new Set([...this.words, ...this.#programs.tasks])]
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
    for (const [name, script] of isManifest ? scriptsRun(text, this.tasks) : []) {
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
    for (const path of files) {
      const [, first = "", second = ""] = /(?:^|\/)(?:test_(\w+)\.py|(\w+)[._](?:test|spec)\.\w+)$/.exec(path) ?? []
      // What has a test of its own is code, and a `test` folder with a test in it is not.
      this.#testOnlyNames.delete(first + second)
      if (first + second) this.#importedByCode.delete(/^.*\/test(?=\/)/.exec(path)?.[0] ?? "")
    }
  }

  /** The path, and those by which links lead to the same file. A link from the tests to the code makes no test of it. */
  namesOf(path: string, text = ""): string[] {
    const isCode =
      (MODULE.test(path) || COMPILED.test(path)) && !/assert|expect\(/.test(text) && !HELPER_NAME.test(path)
    const names = new Set([path])
    for (const [link, target] of [...this.#links, ...this.#links]) {
      for (const name of [...names]) {
        if (name === link) names.add(`${link}/`)
        if (name !== target && !name.startsWith(`${target}/`)) continue
        const other = link + name.slice(target.length)
        names.add(isCode ? other.slice(link.lastIndexOf("/") + 1) : other)
      }
    }
    return [...names]
  }

  /** `set-up` decides how tests run, so even a new file of that kind can turn them green. Nothing means code. */
  kindOf(path: string, before: string | undefined, after: string | undefined): "test" | "set-up" | undefined {
    const name = posix.basename(path)
    const isLoaded = this.#setUpFiles.has(path) || this.#setUpFiles.has(path.replace(/\.\w+$/, ""))
    if (SET_UP.test(path) || LINTER_SET_UP.test(path) || isLoaded) return "set-up"
    const [start = "", parent = "", shared = ""] = SHARED_NAME.exec(path) ?? []
    const isProgram = MODULE.test(path)
      ? this.#importedByCode.has(parent + shared) && !RUNS_TESTS.test(before ?? "")
      : COMPILED.test(path) && /^(snapshots|specs?)$/.test(shared)
    if (isNamedAsTest(posix.join(this.#prefix, isProgram ? parent + path.slice(start.length) : path))) {
      return (name === "__init__.py" && after?.trim()) || /^func TestMain\(/m.test(after ?? "") ? "set-up" : "test"
    }
    if (this.#testPatterns.some((pattern) => pattern.test(path)) || TEST_CLASS.test(before ?? "")) return "test"
    const { started, checkers, startsChecker } = this.#programs
    if (checkers.has(path)) return "test"
    const isScript = /\.(ba)?sh$/.test(name)
    const isNamed = this.words.some((word) => path === word || path.endsWith(`/${word}`))
    if (CHECK_SCRIPT.test(name) && (isScript || isNamed)) return "test"
    if (HELPER_NAME.test(path) && TEST_CODE.test(before ?? "")) return "test"
    if (this.#testOnlyNames.has(HELPER_MODULE.exec(path)?.[1] ?? "") && /\bassert\b/.test(before ?? "")) return "test"
    const lines = (text = "") => text.split("\n").map((line) => line.slice(0, 500))
    const changes = (matters: (line: string) => boolean) =>
      String(lines(before).filter(matters)) !== String(lines(after).filter(matters))
    const startsCheck = (line: string) => RUNS_CHECKS.test(line) || startsChecker(line)
    const startsChecks = (isNamed || started.has(path)) && isScript && lines(before).some(startsCheck)
    if (startsChecks && changes((line) => startsCheck(line) || /\b(exit|set [-+]|trap)/.test(line))) return "set-up"
    const kept = new Set(lines(after).map((line) => line.trim()))
    const isLostTest = (line: string) => /^\s*(console\.)?assert\b/.test(line) && !kept.has(line.trim())
    if (started.has(path) && lines(before).some(isLostTest)) return "test"
    return BUILD_FILE.test(path) && changes((line) => BUILD_SETTING.test(line)) ? "set-up" : undefined
  }
}
