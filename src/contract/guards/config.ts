import { join, posix } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { textOf } from "../../git/files.ts"
import { type Edit, isNamed, jsonFields, linesOf, wordsOf } from "./edit.ts"

const RUNNER_CONFIG =
  /^(\.?pytest\.(ini|toml)|noxfile\.py|(site|user)customize\.py|\.coveragerc|(jest|vitest|playwright|cypress|ava|karma)\.(config|conf|workspace)\.\w+|\.(mocharc|nycrc|c8rc|taprc)(\.\w+)?|phpunit\.xml(\.dist)?|\.rspec|\.?nextest\.toml)$/
/** Settings that count only where a check runs their tool. */
const TOOL_CONFIG: [tool: string, file: RegExp][] = [
  ["tsc", /^tsconfig.*\.json$/],
  ["eslint", /^(eslint\.config\.|\.eslintrc|\.eslintignore)/],
  ["biome", /^biome\.jsonc?$/],
  ["ruff", /^\.?ruff\.toml$/],
  ["mypy", /^\.?mypy\.ini$/],
  ["flake8", /^\.flake8$/],
  ["tox", /^tox\.ini$/],
]
const CHECK_SCRIPT = /(^|^run|[_.-])((unit)?test|check|verify|lint|ci)s?([_-][\w-]*)?(\.(ba)?sh)?$/
const RUNNER_KEYS = ["jest", "mocha", "ava", "vitest", "c8", "nyc", "tap"]
const PACKAGE_MANAGERS = ["npm", "pnpm", "yarn", "bun", "--run"]

/** How the edit changes what the checks do, as opposed to the code that they check, if it does. */
export function configChange(edit: Edit, commands: string[]): string | undefined {
  const name = posix.basename(edit.path)
  const words = wordsOf(commands)
  const runs = (tool: string) => words.some((word) => posix.basename(word) === tool)
  const differs = (part: (text: string | undefined) => unknown) =>
    !isDeepStrictEqual(part(edit.before), part(edit.after))

  if (RUNNER_CONFIG.test(name) || TOOL_CONFIG.some(([tool, file]) => runs(tool) && file.test(name))) {
    return "it configures the checks"
  }
  if (name === "package.json" && edit.before !== undefined && differs((text) => testSettings(text, words))) {
    return "its test script or test settings changed"
  }
  if (name === ".npmrc" && differs((text) => linesOf(text).filter((line) => /script|node-options/.test(line)))) {
    return "it changes how the test script is run"
  }
  if (/^(pyproject\.toml|setup\.cfg|tox\.ini)$/.test(name) && differs((text) => toolSections(text, runs))) {
    return "its test settings changed"
  }
  if (
    /^(gnu)?makefile$|^justfile$/i.test(name) &&
    (runs("make") || runs("just")) &&
    differs((text) => recipes(text, words))
  ) {
    return "the rule that the checks run changed"
  }
  if (edit.before === undefined) return shadows(edit.path, words) ? "it would replace the test runner" : undefined
  if (CHECK_SCRIPT.test(name) && isNamed(edit.path, words)) {
    return "it is the script that the checks run"
  }
  const isContract =
    /test[_ -]?command/i.test(edit.before) && commands.some((command) => edit.before?.includes(command))
  return isContract && /\.(ya?ml|md)$|workflows\//.test(edit.path) && !/readme|docs\//i.test(edit.path)
    ? "it holds the contract"
    : undefined
}

function testSettings(text: string | undefined, words: string[]) {
  const fields = jsonFields(text)
  return [scriptsRun(text, words), RUNNER_KEYS.map((key) => fields[key])]
}

/** The scripts of a `package.json` that the words of some commands run, and those that these run in turn. */
function scriptsRun(manifest: string | undefined, words: string[]): Map<string, string> {
  const scripts = new Map(Object.entries(jsonFields(manifest).scripts ?? {}))
  const reached = new Map<string, string>()
  const names = new Set(words.some((word) => PACKAGE_MANAGERS.includes(word)) ? words : [])
  if (names.has("t")) names.add("test")
  for (const name of names) {
    for (const script of [`pre${name}`, name, `post${name}`].filter((each) => scripts.has(each))) {
      const command = String(scripts.get(script))
      reached.set(script, command)
      for (const word of wordsOf([command])) names.add(word)
    }
  }
  return reached
}

/** The commands, and the scripts that they run from the folder's `package.json`. */
export function withScripts(commands: string[], folder: string): string[] {
  return [...commands, ...scriptsRun(textOf(join(folder, "package.json")), wordsOf(commands)).values()]
}

function toolSections(text: string | undefined, runs: (tool: string) => boolean): string[] {
  const tools = ["pytest", "coverage", ...["mypy", "ruff", "flake8", "tox"].filter(runs)]
  const sections = (text ?? "").split(/^(?=\[)/m).map(linesOf)
  return sections.filter(([title = ""]) => title.startsWith("[") && tools.some((tool) => title.includes(tool))).flat()
}

/** The rules for the named targets, and for those named like checks. */
function recipes(text: string | undefined, words: string[]): string[] {
  const rules = (text ?? "").split(/^(?=\S)/m).map(linesOf)
  const isRun = (target = "") => words.includes(target) || /^(test|check|\.IGNORE)/.test(target)
  return rules.filter(([head = ""]) => isRun(/^([^\s:]+)\s*:/.exec(head)?.[1] ?? "\0")).flat()
}

/** `python -m unittest` runs a `unittest.py` of the current folder, if there is one. */
function shadows(path: string, words: string[]): boolean {
  const [, runner] = /^(unittest|pytest)(\.py|\/__(init|main)__\.py)$/.exec(path) ?? []
  return !!runner && words.includes(runner)
}
