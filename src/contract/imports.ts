import { gitBytes } from "../git/git.ts"

/** A line of the file `path` imports something by these names: each part of a module's path is one. */
export interface Import {
  path: string
  names: string[]
}

const SOURCES = ["py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"].map((type) => `*.${type}`)

/** The imports of a project's own Python and JavaScript modules that have one of the words in them. */
export async function importsIn(folder: string, words: string[]): Promise<Import[]> {
  const pattern = `(import|from|require).*(${words.join("|")})`
  const options = ["--untracked", "--no-recurse-submodules", "--no-color", "--no-full-name", "--no-line-number"]
  const args = ["grep", ...options, "--no-column", "-IzE", pattern, "--", ...SOURCES]
  const found = (await gitBytes(args, { cwd: folder, accept: [1] })).toString()
  return found.split("\n").flatMap((line) => {
    const [path = "", text = ""] = line.split("\0")
    const form = path.endsWith(".py")
      ? /^\s*((?:from [\w.]+ )?import [^#]*)/
      : /\b(?:from|import|require) ?\(?["']((?:\.|[@~#]\/)[^"']*)/
    const names = form.exec(text.slice(0, 500))?.[1]?.match(/[\w-]+/g)
    return names ? { path, names } : []
  })
}
