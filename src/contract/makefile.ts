import { RUNS_CHECKS } from "./programs.ts"

export const MAKEFILE = /^((gnu)?makefile|justfile|.*\.mk)$/i
export const RULE_START = /^(?=\S)/m
const CHECK_NAME = /test|check|lint|^(\.IGNORE|SHELL|MAKEFLAGS)$/i
/** Files, and the targets that make what is then checked. */
const BUILD_TARGET = /[./$%]|^(all|build|compile|install|deps|setup|venv|clean|dist|gen(erate)?|prepare)([_-]|$)/
const BUILDS = /\s-o\s|\$@|^\t@?(g?cc|g\+\+|clang|javac|\$\((CC|CXX)\)|\w+ (run )?build)\s/m

export const targetOf = (rule: string) => /^([^\s:=#]+)\s*[+?]?[:=]/.exec(rule)?.[1] ?? " "
const recipeOf = (rule: string) => rule.split("\n").filter((line) => line.startsWith("\t"))
const variablesIn = (lines: string[]) => lines.flatMap((line) => line.match(/(?<=\$[({])\w+/g) ?? [])

/** The rules that the words of some commands ask for, and those that these depend on or start, builds aside. */
function rulesReached(rules: string[], words: string[]): string[] {
  const byTarget = new Map(rules.map((rule) => [targetOf(rule), rule]))
  const isCheck = (name: string) => {
    const recipe = recipeOf(byTarget.get(name) ?? "").join("\n")
    return byTarget.has(name) && !BUILD_TARGET.test(name) && !BUILDS.test(recipe)
  }
  const names = new Set(words.filter((word) => byTarget.has(word) && !/^(all|build)$/.test(word)))
  for (const name of names) {
    const [head = "", ...recipe] = byTarget.get(name)?.split("\n") ?? []
    const naming = [head, ...recipe.filter((line) => /\$\(MAKE\)|\b(make|just) /.test(line))]
    for (const word of naming.join(" ").split(/[\s:]+/)) if (isCheck(word)) names.add(word)
  }
  return rules.filter((rule) => names.has(targetOf(rule)))
}

/** The commands that the words of other commands make a makefile run. */
export function recipesRun(makefile: string, words: string[]): string[] {
  if (!words.includes("make")) return []
  return rulesReached(makefile.split(RULE_START), words).flatMap(recipeOf)
}

/** The rules that the commands reach, are named as checks or start a runner, and the variables that only those use. */
export function checkNamesIn(makefile: string, words: string[]): string[] {
  const rules = makefile.split(RULE_START)
  const reached = new Set(rulesReached(rules, words))
  const startsRunner = (rule: string) => recipeOf(rule).some((line) => RUNS_CHECKS.test(line.slice(0, 500)))
  const checks = new Set(
    rules.filter((rule) => reached.has(rule) || CHECK_NAME.test(targetOf(rule)) || startsRunner(rule)),
  )
  const shared = new Set(variablesIn(rules.filter((rule) => !checks.has(rule))))
  const lines = [...checks].flatMap(recipeOf)
  return [
    ...[...checks].map(targetOf),
    ...lines.flatMap((line) => /(?<=^\t@?\$[({])\w+/.exec(line) ?? []),
    ...variablesIn([...checks]).filter((variable) => !shared.has(variable)),
  ]
}
