import { UserError } from "../../util/errors.ts"

const quote = (word: string) => (/^[\w./@:+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)

/** Places where no quoting keeps a value from being read as code, and whose end only a full parser could find. */
const UNSAFE = /^(?:`|<<(?!<)|\$\(\(|\(\(|\$\[|\$'|\$\{(?!\w+\})|\[\[|case\s)/

/** Joins a tagged template so that each value stays literal text, inside the template's own quotes too. */
export function quoteCommand(pieces: string[], values: string[][]): string {
  /** The quotes and brackets that are open. */
  const open: string[] = []
  let command = ""
  for (const [index, piece] of pieces.entries()) {
    command += piece
    const words = values[index]
    if (!words) break
    const unsafe = scan(piece, open)
    if (unsafe) {
      throw new UserError(
        `sh\`…\` cannot safely quote a value after ${unsafe}. Assign it first, as in sh\`name=\${value}; … "$name"\`.`,
      )
    }
    const inside = open.at(-1)
    if (inside === '"' || inside === "'")
      command += inside + quote(words.join(" ")).replace(/^(?!')(.*)$/, "'$1'") + inside
    else if (/\$\w+$/.test(piece)) command += `''${words.map(quote).join(" ")}`
    else command += words.map(quote).join(" ")
  }
  return command
}

/** Follows a piece that a value comes after, and names the first thing in it that makes the value unsafe. */
function scan(piece: string, open: string[]): string | undefined {
  for (let at = 0; at < piece.length; at++) {
    const character = piece.charAt(at)
    const inside = open.at(-1)
    if (inside === "'") {
      if (character === "'") open.pop()
      continue
    }
    const ahead = piece.slice(at, at + 80)
    if (ahead === "\\" || ahead === "$") return `"${ahead}"`
    const unsafe = inside === '"' && !/^(`|\$[([{])/.test(ahead) ? undefined : UNSAFE.exec(ahead)?.[0]
    if (unsafe && !(unsafe.startsWith("case") && /\S/.test(piece.charAt(at - 1)))) return `"${unsafe.trim()}"`
    if (character === "\\") at++
    else if (ahead.startsWith("$(")) open.push(piece.charAt(++at))
    else if (inside === '"') character === '"' && open.pop()
    else if (ahead.startsWith("<<<")) at += 2
    else if ("\"'(".includes(character)) open.push(character)
    else if (character === ")") open.pop()
    else if (character === "#" && !/[^\s;&|()]/.test(piece.charAt(at - 1))) {
      at = piece.indexOf("\n", at)
      if (at < 0) return "a comment"
    }
  }
  return undefined
}
