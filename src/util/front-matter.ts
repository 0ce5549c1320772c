/** A Markdown file, parted into the lines between its two `---` and the rest. */
export interface FrontMatter {
  /** Each line has the number that it has in the file. Nothing if there is no front matter. */
  matter: string | undefined
  body: string
}

/** `text` has LF line ends and no byte order mark. */
export function splitFrontMatter(text: string): FrontMatter {
  const [whole = "", blank = "", matter] = /(\s*)---+[^\S\n]*(\n[\s\S]*?)^---+[^\S\n]*$/my.exec(text) ?? []
  return { matter: matter && blank + matter, body: text.slice(whole.length) }
}

/**
 * What follows one key, with its further lines, for files whose front matter as a whole is often not valid YAML.
 * `key` is in camel case, and is found in any case, with or without `-` or `_` between its words.
 */
export function entryOf({ matter = "" }: FrontMatter, key: string): string | undefined {
  const spellings = key.replace(/(?=[A-Z])/g, "[-_ ]?")
  const indent = /^[^\S\n]*(?=[^\s#])/m.exec(matter)?.[0] ?? ""
  const furtherLines = `(?:\\n(?:${indent}[^\\S\\n].*|${indent}[^\\p{L}\\n"'].*|))*`
  return new RegExp(`^${indent}["']?${spellings}["']?[^\\S\\n]*[:：](.*${furtherLines})`, "imu").exec(matter)?.[1]
}
