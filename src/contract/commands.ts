import { posix } from "node:path"
import { forEachChild, type Pipeline, parse, type SyntaxNode } from "unbash"

/** A line of a script or a recipe that starts a test runner, a linter or a type checker. */
export const RUNS_CHECKS =
  /^(?!\s*#|.*\binstall\b).*(?<![\w.]|\w-)(pytest|unittest|tox|mypy|ruff|flake8|jest|vitest|mocha|eslint|ctest|rspec|phpunit|(go|cargo|mvn|dotnet) test|(npm|pnpm|yarn|bun|make|just)( run)? (test|lint|(type)?check|verify|qa)|node --test)(?![\w./-])/

/** What may come before a program's name: settings, options, wrappers and interpreters. */
const LAUNCHER =
  /^(\w+=.*|\d+[sm]?|-(?!(m|n|c|-check)$).*|\$(\w+|[({].*[)}])|npx|pnpm|yarn|exec|time(out)?|(cross-)?env|uv|poetry|pipenv|pdm|bundle|coverage|go|run|source|\.|(.*\/)?((ba|z|da)?sh|python[\d.]*|(ts-)?node|tsx|bun|deno|ruby|perl|php))$/
const TAKES_VALUE = /^(-([WXr]|[a-z]*o)|--(import|require|loader|with|extra|group|project|filter))$/
const SHELL_CODE = /(^|[ /])(ba|z|da)?sh( \S+)* -[a-z]*c$/
const ONLY_SHOWS = /^(tee|tail|cat)(\s|$)|^head(\s[^>]*)?$/
/** Something else judges what it prints. */
const IS_SAVED = /^[1&]?>>? *(?![ >&]|\/dev\/null|\S*\blog$)/

/** The words of each simple command in a script that counts by its exit code, and not by what it prints. */
export function commandsIn(script: string): string[][] {
  const source = script.replaceAll("\r\n", "\n")
  const textOf = ({ pos, end }: SyntaxNode) => source.slice(pos, end)
  const found: string[][] = []
  function visit(node: SyntaxNode | undefined): void {
    if (node?.type === "Pipeline") visit(node.commands.findLast((part) => !ONLY_SHOWS.test(textOf(part))))
    else if (node?.type !== "Command") node && forEachChild(node, visit)
    else if (node.name && !node.redirects.some((redirect) => IS_SAVED.test(textOf(redirect)))) {
      const words = [node.name, ...node.args].map((word) => (word.type === "Word" ? word.value : word.text))
      const code = words.slice(0, 12).find((_, at) => SHELL_CODE.test(words.slice(0, at).join(" ")))
      found.push(...(code ? commandsIn(code) : [words]))
    }
  }
  visit(parse(source))
  return found
}

/** The end of the path of the file that a command starts: what follows any variable or `..`. */
export function programOf(words: string[]): string {
  if (words.includes("--help") || words.includes("--version")) return ""
  const at = words.findIndex((word, index) => !LAUNCHER.test(word) && !TAKES_VALUE.test(words[index - 1] ?? ""))
  if (words[at] === "-m") return `${words[at + 1]?.replaceAll(".", "/")}.py`
  return posix.normalize((words[at] ?? "").replace(/^.*(\$\w+|[)}`]|\.\.)\//, ""))
}

/** The script that runs a check. Of several lines, the first that fails ends it, as in CI. */
export const scriptOf = (check: string) => `${/\n\s*\S/.test(check.trim()) ? "set -e; " : ""}${withOwnExitCode(check)}`

/** Whether a check says itself what a failure is to mean, with `!` or `||`. */
export const handlesFailure = (check: string) => /(^|[\s(])! |\|\|/.test(check)

/**
 * `pytest | tail` exits as `tail` does, so it could never fail. This gives such a pipeline the exit code of the command
 * whose output is only shortened or copied. What `head` leaves is read too, so that the command is not cut off.
 */
function withOwnExitCode(script: string): string {
  const inserts: [at: number, text: string][] = []
  function visit(node: SyntaxNode): void {
    if (node.type === "Pipeline") mend(node)
    else if (node.type !== "Command") forEachChild(node, visit)
  }
  function mend(node: Pipeline): void {
    const parts = node.commands.map(({ pos, end }) => script.slice(pos, end))
    // After any other program, `grep -v` may be looking for what is not allowed.
    const dropsNoise = (part: string) => /^grep -\w*v/.test(part) && RUNS_CHECKS.test(parts[0] ?? "")
    const at = parts.findLastIndex((part) => !ONLY_SHOWS.test(part) && !dropsNoise(part))
    const [first, decider, shower] = [node.commands[0], node.commands[at], node.commands[at + 1]]
    if (decider) visit(decider)
    if (!first || !decider || !shower) return
    inserts.push([first.pos, "{ "], [shower.pos, "{ "])
    inserts.push([node.end, `; cat >/dev/null; }; (exit "\${PIPESTATUS[${at}]}"); }`])
  }
  visit(parse(script))
  return inserts
    .sort(([a], [b]) => b - a)
    .reduce((text, [at, insert]) => text.slice(0, at) + insert + text.slice(at), script)
}
