import { findNodeAfter, findNodeAround } from "acorn-walk"
import { Reader } from "../../script/parse/reader.ts"
import { positionAt } from "../../script/parse/source.ts"
import type { Position, Script, SourceFile } from "../../script/script.ts"
import { compile, type Edit } from "./compile.ts"
import type { Module } from "./protocol.ts"
import { Wrappers } from "./wrappers.ts"

interface Compiled {
  file: SourceFile
  code: string
  edits: Edit[]
}

interface Place {
  file: SourceFile
  offset: number
}

/** The files of a run, as the sandbox knows them. They get short names, which are easy to find in a stack trace. */
export class Program {
  readonly #names = new Map<string, string>()
  readonly #compiled = new Map<string, Compiled>()
  readonly #places = new Map<string, Place>()
  #unsent: [string, Module][] = []

  get sources(): SourceFile[] {
    return [...this.#compiled.values()].map(({ file }) => file)
  }

  /** Gives the name of the script's entry module. */
  add(script: Script): string {
    const files = [script.entry, ...script.modules]
    let wrappers: Wrappers | undefined
    for (const file of files) {
      const isEntry = file === script.entry
      const name = this.#nameOf(file.path, isEntry)
      if (this.#compiled.has(name)) continue
      wrappers ??= new Wrappers(new Reader(files))
      const { code, edits } = compile(file.text, file.ast, isEntry, wrappers)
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
    const place = this.#place(stack)
    return place && positionAt(place.file, place.offset)
  }

  /** The loop that was interrupted. QuickJS knows only where it last made a call, which is in the loop or before it. */
  locateLoop(stack: string): Position | undefined {
    const place = this.#place(stack)
    if (!place) return undefined
    const { file, offset } = place
    const isLoop = (type: string) => /^(While|DoWhile|For|ForOf)Statement$/.test(type)
    const loop = findNodeAround(file.ast, offset, isLoop) ?? findNodeAfter(file.ast, offset, isLoop)
    return positionAt(file, loop?.node.start ?? offset)
  }

  #place(stack: string): Place | undefined {
    const [frame, name = "", line, column] = /(module-\d+):(\d+):(\d+)/.exec(stack) ?? []
    const compiled = this.#compiled.get(name)
    if (!frame || !compiled) return undefined
    const place = this.#places.get(frame) ?? sourcePlace(compiled, Number(line), Number(column))
    this.#places.set(frame, place)
    return place
  }

  #nameOf(path: string, isEntry: boolean): string {
    const key = `${isEntry} ${path}`
    const name = this.#names.get(key) ?? `module-${this.#names.size}`
    this.#names.set(key, name)
    return name
  }
}

/** QuickJS counts columns in code points. */
function sourcePlace({ file, code, edits }: Compiled, line: number, column: number): Place {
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
  return { file, offset: Math.min(offset, file.text.length) }
}
