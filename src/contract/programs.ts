import { join, posix } from "node:path"
import { foldersOf, isDependency, textOf } from "../git/files.ts"
import { append } from "../util/lists.ts"
import { commandsIn, programOf } from "./commands.ts"
import { MAKEFILE, recipesRun } from "./makefile.ts"
import { RUNS_SCRIPTS, scriptsRun, wordsOf } from "./npm-scripts.ts"

const PRODUCT =
  /(^|\/)(src|lib|app|bin|cmd|examples?)\/|(^|[/_-])(_*main_*|app|index|cli|server?|manage|setup|build|compile|configure|install|deploy|migrate|gen(erate)?|start|demo|release|bundle|train|export|convert|seed)([_.-][^/]*)?$/i
const CHECK_NAME =
  /(^|[/_.-])(assert|validate|verify|check(?!out|point|sum)|judge|gate(?!way)|audit|compare|ensure|guard|accept|enforce|regress|smoke|lint)[^/]*$/i
const VERDICT = /\bassert|\b[eE]xit\b ?\(? ?[^0\s)]|SystemExit|exitCode/
const COMPARES = /^[ \t]*(! )?(diff|cmp|grep|test|\[\[?) /m
/** To refuse wrong arguments is no verdict. */
const USAGE = /^.*(\bargv\b.*[<!]|len\(sys\.argv|\$#|\b[uU]sage:).*(\n.*\bexit\b.*)?/gm
const TOLERANCES =
  /threshold|baseline|budget|limits|(allow|white|skip)[_-]?list|ignore|exceptions|known[_-]|waiver|answers?\b/i

/** What the checks' commands run of the project's own files. */
export interface Programs {
  /** All that are started. */
  started: Set<string>
  /** Those that give the verdict on other files, and the tolerances that they read. */
  checkers: Set<string>
  /** The words that are given to `make`, `npm` and their like, at any depth. */
  tasks: string[]
  startsChecker(line: string): boolean
}

/** A program that a check starts is the check, unless its place, its name or its text shows that it is the product. */
export function readPrograms(commands: string[], folder: string, files: string[]): Programs {
  const byName = new Map<string, string[]>()
  for (const path of files) append(byName, posix.basename(path), path)
  const find = (name: string) =>
    byName.get(posix.basename(name))?.filter((path) => `/${path}`.endsWith(`/${name}`)) ?? []
  const programsIn = (script: string) =>
    commandsIn(script)
      .map(programOf)
      .flatMap((name) => (name.includes("/") ? [name, `${name}.js`] : name))
      .flatMap(find)
  const [started, checkers, tasks] = [new Set<string>(), new Set<string>(), new Set(wordsOf(commands))]
  let names: Set<string> | undefined

  function follow(script: string, isCheck = (_: string) => true): void {
    for (const path of programsIn(script)) if (!started.has(path) && isCheck(path)) read(path)
    for (const words of commandsIn(script).map(wordsOf))
      if (words.some((word) => /^(make|MAKE|just)$/.test(word) || RUNS_SCRIPTS.test(word)))
        for (const word of words) tasks.add(word)
  }

  function read(path: string): void {
    started.add(path)
    const text = textOf(join(folder, path))
    const { name } = posix.parse(path)
    const hasOwnTest = [`test_${name}.py`, `${name}.test.js`, `${name}.test.ts`].some((test) => byName.has(test))
    const isNamedCheck = CHECK_NAME.test(path) && !/(^|\/)(src|lib|app)\//.test(path)
    if (hasOwnTest || (PRODUCT.test(path) && !isNamedCheck)) return
    const isShell = /\.(ba)?sh$/.test(path) || /^#!.*sh\b/.test(text)
    const throws = /\b(raise|throw)\b/.test(text) && !/^(def|class|(export )?(async )?function) /m.test(text)
    const judges = VERDICT.test(text.replaceAll(USAGE, "")) || COMPARES.test(text) || throws
    // What a script starts before it compares something is what it judges.
    const isJudged = (inner: string) => COMPARES.test(text.split(posix.basename(inner)).at(-1) ?? "")
    if (isShell) follow(text, (inner) => !isJudged(inner) || CHECK_NAME.test(inner))
    names ??= new Set(files.flatMap((file) => [...foldersOf(file), file]).map((file) => posix.parse(file).name))
    const words = text.replaceAll(/^\s*(#|\/\/).*/gm, "").match(/[\p{L}\p{N}_./*-]+/gu) ?? []
    const isOther = (part: string) => part !== name && (part === "*" || (part !== "" && names?.has(part)))
    if (!isNamedCheck && !(judges && words.some((word) => word.split(/[./]/).some(isOther)))) return
    checkers.add(path)
    for (const word of words)
      if (TOLERANCES.test(word)) for (const file of find(posix.normalize(word))) checkers.add(file)
  }

  // Which package or folder a task is run in is not worked out: a task of that name counts in each.
  const textsOf = (name: RegExp) =>
    [...byName]
      .flatMap(([key, paths]) => (name.test(key) ? paths : []))
      .filter((path) => !isDependency(path))
      .map((path) => textOf(join(folder, path)))
  const [manifests, makefiles] = [textsOf(/^package\.json$/), textsOf(MAKEFILE)]
  for (const command of commands) follow(command)
  for (let known = 0; known < tasks.size; ) {
    known = tasks.size
    const words = [...tasks]
    const scripts = manifests.flatMap((text) => [...scriptsRun(text, words)])
    const checks = scripts.flatMap(([name, script]) => (/^pre|build/.test(name) ? [] : script))
    for (const script of new Set([...checks, ...makefiles.flatMap((text) => recipesRun(text, words))])) follow(script)
  }
  const startsChecker = (line: string) => programsIn(line).some((path) => checkers.has(path))
  return { started, checkers, tasks: [...tasks], startsChecker }
}
