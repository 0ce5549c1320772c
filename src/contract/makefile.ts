import { RUNS_CHECKS } from "./commands.ts"

export const MAKEFILE = /^((gnu)?makefile|justfile|.*\.mk)$/i
/** Comments and conditions among a recipe's lines do not end it. */
export const RULE_START = /^(?=\S)(?!(?:(?:#|ifn?(?:eq|def)\b|else\b|endif\b).*\r?\n)+\t|(?<=\t.*\r?\n)endif)/m
const CHECK_NAME = /test|check|lint|^(\.IGNORE|SHELL|MAKEFLAGS)$/i
/** Files, and the targets that make what is then checked. */
const BUILD_TARGET = /[./$%]|^(all|build|compile|install|deps|setup|venv|clean|dist|gen(erate)?|prepare)([_-]|$)/
const BUILDS = /\s-o\s|\$@|^\t@?(g?cc|g\+\+|clang|javac|\$\((CC|CXX)\)|\w+ (run )?build)\s/m

export const targetOf = (rule: string) => /^(?:export |@)?([^\s:=#?+]+)[\w \t*+-]*\??[:=]/.exec(rule)?.[1] ?? " "
const recipeOf = (rule: string) => rule.split("\n").filter((line) => /^\s+\S/.test(line))
const variablesIn = (lines: string[]) => lines.flatMap((line) => line.match(/(?<=\$[({])\w+/g) ?? [])

/** The rules that the words of some commands ask for, and those that these depend on or start, builds aside. */
function rulesReached(rules: string[], words: string[]): string[] {
  const byTarget = new Map(rules.map((rule) => [targetOf(rule), rule]))
  const isCheck = (name: string) => {
    const recipe = recipeOf(byTarget.get(name) ?? "").join("\n")
    return byTarget.has(name) && !BUILD_TARGET.test(name) && !BUILDS.test(recipe)
  }
  const isAskedCheck = (name: string) => {
    const rule = byTarget.get(name) ?? ""
    // It may build something first and then run it, or only list other rules, as `all: app test` does.
    const last = recipeOf(rule).join("\n").split(/\n|&&/).at(-1)
    return CHECK_NAME.test(last ? name : rule) || !(BUILD_TARGET.test(name) || BUILDS.test(last ?? ""))
  }
  const asked = words.filter((word) => byTarget.has(word))
  const first = rules.find((rule) => /^\w[^=\n]*:(?!=)/.test(rule)) ?? ""
  if (asked.length === 0 && words.includes("make") && CHECK_NAME.test(first)) asked.push(targetOf(first))
  const names = new Set(asked.filter(isAskedCheck))
  for (const name of names) {
    const [head = "", ...recipe] = byTarget.get(name)?.split("\n") ?? []
    const naming = [head, ...recipe.filter((line) => /\$\(MAKE\)|\b(make|just) /.test(line))]
    for (const word of naming.join(" ").split(/[\s:]+/)) if (isCheck(word)) names.add(word)
  }
  return rules.filter((rule) => names.has(targetOf(rule)))
}

/** The commands that the words of other commands make a makefile run. */
export function recipesRun(makefile: string, words: string[]): string[] {
  if (!words.includes("make") && !words.includes("just")) return []
  const rules = makefile.split(RULE_START)
  const values = new Map(rules.map((rule) => [targetOf(rule), /^[^:=\n]*:?=[ \t]*(.*)/.exec(rule)?.[1]]))
  const expand = (line: string) => line.replaceAll(/\$[({](\w+)[)}]/g, (whole, name) => values.get(name) ?? whole)
  return rulesReached(rules, words).map((rule) =>
    expand(recipeOf(rule).join("\n")).replaceAll(/(?<!\\\r?\n)^[ \t]*[@+-]*/gm, ""),
  )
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
