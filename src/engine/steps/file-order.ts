import { resolve } from "node:path"
import type { StepOptions } from "../host.ts"

/** Puts each step's files in one order, the most widely shared first, so that siblings' prompts begin alike. */
export class FileOrder {
  readonly #files = new Map<string, { steps: number; first: number }>()

  add({ files = [], cwd = "" }: StepOptions): void {
    for (const path of new Set(files.map((file) => resolve("/", cwd, file)))) {
      const known = this.#files.get(path) ?? { steps: 0, first: this.#files.size }
      this.#files.set(path, { ...known, steps: known.steps + 1 })
    }
  }

  of({ files = [], cwd = "" }: StepOptions): string[] {
    return files
      .map((file) => ({ file, steps: 0, first: 0, ...this.#files.get(resolve("/", cwd, file)) }))
      .sort((a, b) => b.steps - a.steps || a.first - b.first)
      .map(({ file }) => file)
  }
}
