import type { SyntaxNode, Word } from "unbash"

export interface RedirectedFile {
  file: Word
  how: "read" | "replace" | "change"
}

/** The file that a redirect names, and what becomes of it. A device, another stream or a here-document is none. */
export function redirectedFile(node: SyntaxNode): RedirectedFile | undefined {
  if (node.type !== "Redirect" || !node.target) return undefined
  const { operator, target: file } = node
  if (file.value.startsWith("/dev/") || (operator.endsWith("&") && /^[\d-]+$/.test(file.value))) return undefined
  return { file, how: /<>|>>/.test(operator) ? "change" : operator.includes(">") ? "replace" : "read" }
}

export const writesFile = (redirect: SyntaxNode) => (redirectedFile(redirect)?.how ?? "read") !== "read"
