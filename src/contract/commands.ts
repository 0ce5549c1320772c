import { posix } from "node:path"
import { parse } from "unbash"
import { nodesIn } from "../util/shell.ts"

/** The file that follows one of these is run by it. */
const INTERPRETERS = "sh bash zsh python python3 pytest node tsx bun ruby perl php".split(" ")

/** The script that runs a check. Any command of it that fails ends it, as in CI. */
export const scriptOf = (check: string) => `set -eo pipefail; exec 2>&1; ${check}`

/** The words of each simple command in a script. */
function commandsIn(script: string): string[][] {
  return nodesIn(script).flatMap((node) =>
    node.type === "Command" && node.name
      ? [[node.name, ...node.args].map((word) => (word.type === "Word" ? word.value : word.text))]
      : [],
  )
}

export const wordsIn = (check: string) => commandsIn(check).flat()

/** What may follow `::` names a test in the file. */
const asPath = (word: string) => posix.normalize(word.split("::")[0] ?? "").replace(/\/$/, "")

/** A bare word, such as the second of `npm test`, is no path. */
const isPath = (word: string) => !word.startsWith("-") && (word.includes("/") || posix.extname(word) !== "")

export const pathsIn = (check: string) => wordsIn(check).filter(isPath).map(asPath)

/** The files that a check runs, as `./ci.sh` and `python probe.py` do. One that it only reads may be the code to mend. */
export function filesRunBy(check: string): string[] {
  return commandsIn(check).flatMap((all) => {
    // What follows `-c` or `-e` is code, and the rest is that code's input.
    const code = all.findIndex((word) => word === "-c" || word === "-e")
    const words = (code < 0 ? all : all.slice(0, code)).filter((word) => !word.startsWith("-"))
    const isRun = (word: string, at: number) =>
      at === 0 ? word.includes("/") : INTERPRETERS.includes(posix.basename(words[at - 1] ?? ""))
    return words.filter((word, at) => isRun(word, at) && isPath(word)).map(asPath)
  })
}

export const syntaxErrorIn = (check: string): string | undefined => parse(check).errors?.[0]?.message
