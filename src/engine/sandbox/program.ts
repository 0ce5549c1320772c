import { getLineInfo } from "acorn"
import type { Position, Script, SourceFile } from "../../script/script.ts"
import { compile, type Edit } from "./compile.ts"
import type { Module } from "./protocol.ts"

interface Compiled {
  file: SourceFile
  code: string
  edits: Edit[]
}

/** The files of a run, as the sandbox knows them. They get short names, which are easy to find in a stack trace. */
export class Program {
  readonly #names = new Map<string, string>()
  readonly #compiled = new Map<string, Compiled>()
  readonly #positions = new Map<string, Position>()
  #unsent: [string, Module][] = []

  get sources(): SourceFile[] {
    return [...this.#compiled.values()].map(({ file }) => file)
  }

  /** Gives the name of the script's entry module. */
  add(script: Script): string {
    for (const file of [script.entry, ...script.modules]) {
      const isEntry = file === script.entry
      const name = this.#nameOf(file.path, isEntry)
      if (this.#compiled.has(name)) continue
      const { code, edits } = compile(file.text, file.ast, isEntry)
      const imports = Object.entries(file.imports).map(([specifier, path]) => [specifier, this.#nameOf(path, false)])
      this.#compiled.set(name, { file, code, edits })
      this.#unsent.push([name, { code, imports: Object.fromEntries(imports) }])
    }
    return this.#nameOf(script.entry.path, true)
  }

  /** The modules that were added since the last call. */
  takeUnsent(): [string, Module][] {
    return this.#unsent.splice(0)
  }

  /** The innermost place in a stack trace that is in the script's own files. */
  locate(stack: string): Position | undefined {
    const [frame, name = "", line, column] = /(module-\d+):(\d+):(\d+)/.exec(stack) ?? []
    const compiled = this.#compiled.get(name)
    if (!frame || !compiled) return undefined
    const position = this.#positions.get(frame) ?? sourcePosition(compiled, Number(line), Number(column))
    this.#positions.set(frame, position)
    return position
  }

  #nameOf(path: string, isEntry: boolean): string {
    const key = `${isEntry} ${path}`
    const name = this.#names.get(key) ?? `module-${this.#names.size}`
    this.#names.set(key, name)
    return name
  }
}

/** QuickJS counts columns in code points. */
function sourcePosition({ file, code, edits }: Compiled, line: number, column: number): Position {
  const lines = code.split("\n", line)
  const before = [...(lines.pop() ?? "")].slice(0, column - 1).join("")
  let offset = lines.reduce((sum, text) => sum + text.length + 1, before.length)
  for (const edit of edits) {
    if (edit.start > offset) break
    if (offset < edit.start + edit.text.length) {
      offset = edit.start
      break
    }
    offset += edit.end - edit.start - edit.text.length
  }
  const found = getLineInfo(file.text, Math.min(offset, file.text.length))
  return { file: file.path, line: found.line, column: found.column + 1 }
}
