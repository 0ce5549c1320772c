import { join, posix } from "node:path"
import { foldersOf, textOf } from "../git/files.ts"
import { append } from "../util/lists.ts"

/** A line of a script or a recipe that starts a test runner, a linter or a type checker. */
export const RUNS_CHECKS =
  /^(?!\s*#|.*\binstall\b).*(?<![\w.]|\w-)(pytest|unittest|tox|mypy|ruff|flake8|jest|vitest|mocha|eslint|ctest|rspec|phpunit|(go|cargo|npm|pnpm|yarn|bun|make|mvn|dotnet) test|node --test)(?![\w./-])/

const WRAPPER = /^[\s@(+-]*((\w+=\S*|npx|exec|time|env|timeout \S+|(uv|poetry|pipenv) run) +)*/
const INTERPRETER =
  /^((\S*\/)?((ba|z|da)?sh|python[\d.]*|node|tsx|bun|deno|ruby|perl|php)|go run|source|\.|\$[({]\w+[)}]) +((run|-(?!(m|n|c|-check)\b)\S+) +)*/
/** Something else judges what it prints. */
const IS_JUDGED = /\$\((?!\w+\))|`|\|(?! *(tee|tail)\b)|(?<!2)> *(?![ &]|\/dev\/null)/
const PRODUCT =
  /(^|\/)(src|lib|app|bin|cmd|examples?)\/|(^|[/_-])(_*main_*|app|index|cli|server?|manage|setup|build|compile|configure|install|deploy|migrate|gen(erate)?|start|demo|release|bundle)([_.-][^/]*)?$/i
const CHECK_NAME =
  /(^|[/_.-])(assert|validate|verify|check|gate|audit|compare|ensure|guard|accept|enforce|regress|smoke|lint)[^/]*$/i
const VERDICT = /\bassert|\b[eE]xit\b ?\(? ?[^0\s)]|SystemExit|exitCode|^\s*(! )?(diff|cmp|grep|test|\[\[?) /m
const TOLERANCES =
  /threshold|baseline|budget|limits|(allow|white|skip)[_-]?list|ignore|exceptions|known[_-]|waiver|answers?\b/i

/** What the checks' commands run of the project's own files. */
export interface Programs {
  /** All that are started. */
  started: Set<string>
  /** Those that give the verdict on other files, and the tolerances that they read. */
  checkers: Set<string>
}

/** The file, less its ending if it is a Python module, that each simple command starts to go by its exit code. */
export function programsIn(commands: string[]): string[] {
  return commands
    .flatMap((command) => command.replaceAll(/["']/g, "").split(/&&|\|\||[;\n]/))
    .filter((part) => !IS_JUDGED.test(part.slice(0, 500)))
    .map((part) => part.replace(WRAPPER, "").replace(INTERPRETER, ""))
    .map((part) => part.replace(/^-m +(\S+)/, (_, module: string) => `${module.replaceAll(".", "/")}.py`))
    .map((part) => posix.normalize(part.split(/\s/)[0] ?? ""))
}

/** A program that a check starts is the check, unless its place, its name or its text shows that it is the product. */
export function readPrograms(commands: string[], folder: string, files: string[]): Programs {
  const byName = new Map<string, string[]>()
  for (const path of files) append(byName, posix.basename(path), path)
  const find = (name: string) =>
    byName.get(posix.basename(name))?.filter((path) => `/${path}`.endsWith(`/${name}`)) ?? []
  const started = new Set(programsIn(commands).flatMap(find))
  const checkers = new Set<string>()
  let names: Set<string> | undefined
  for (const path of started) {
    const text = textOf(join(folder, path))
    const { name } = posix.parse(path)
    const hasOwnTest = [`test_${name}.py`, `${name}.test.js`, `${name}.test.ts`].some((test) => byName.has(test))
    const isNamedCheck = CHECK_NAME.test(path) && !/(^|\/)(src|lib|app)\//.test(path)
    if (hasOwnTest || (PRODUCT.test(path) && !isNamedCheck)) continue
    const isShell = /\.(ba)?sh$/.test(path) || /^#!.*sh\b/.test(text)
    const throws = /\b(raise|throw)\b/.test(text) && !/^(def|class|(export )?(async )?function) /m.test(text)
    const judges = VERDICT.test(text) || throws
    // A script with a verdict of its own starts the things that it judges. One with none starts other checks.
    for (const inner of isShell ? programsIn([text]).flatMap(find) : [])
      if (!judges || CHECK_NAME.test(inner)) started.add(inner)
    names ??= new Set(files.flatMap((file) => [...foldersOf(file), file]).map((file) => posix.parse(file).name))
    const words = text.replaceAll(/^\s*(#|\/\/).*/gm, "").match(/[\p{L}\p{N}_./*-]+/gu) ?? []
    const isOther = (part: string) => part !== name && (part === "*" || (part !== "" && names?.has(part)))
    if (!isNamedCheck && !(judges && words.some((word) => word.split(/[./]/).some(isOther)))) continue
    checkers.add(path)
    for (const word of words)
      if (TOLERANCES.test(word)) for (const file of find(posix.normalize(word))) checkers.add(file)
  }
  return { started, checkers }
}
