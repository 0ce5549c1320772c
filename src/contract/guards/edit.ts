import { type Change, isSaved, type Store } from "../../git/store.ts"

/** A change as text. A side is `undefined` where there is no file. */
export interface Edit {
  path: string
  before: string | undefined
  after: string | undefined
}

export async function readEdits(store: Store, changes: Change[]): Promise<Edit[]> {
  const saved = changes.filter(isSaved)
  const contents = await store.getAll(saved.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()))
  const text = (id = "") => {
    const content = contents.get(id)
    return content?.toString(content.includes(0) ? "hex" : "utf8", 0, 2 ** 24).replace(/^\uFEFF/, "")
  }
  return saved.map(({ path, before, after }) => ({ path, before: text(before?.id), after: text(after?.id) }))
}

/** The keys of a JSON object; none if the text is anything else. */
export function jsonFields(text: string | undefined): Record<string, unknown> {
  try {
    return { ...JSON.parse(text ?? "") }
  } catch {
    return {}
  }
}

/** Trimmed, and without the empty ones. */
export function linesOf(text: string | undefined): string[] {
  return (text ?? "")
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean)
}

/** The words of shell commands, without quotes or a leading `./`. */
export function wordsOf(commands: string[]): string[] {
  return commands.flatMap((command) => command.split(/[\s;&|()<>"'=]+/)).map((word) => word.replace(/^\.\//, ""))
}

/** Whether a command names the file, from its own folder or from one that it changes to. */
export function isNamed(path: string, words: string[]): boolean {
  return words.some((word) => path === word || path.endsWith(`/${word}`))
}
