import { basename, relative, resolve, sep } from "node:path"
import type { FileEdit } from "../events.ts"
import type { ToolCall } from "../host.ts"
import type { Files } from "../machine.ts"
import type { Recorder } from "../recorder.ts"

/** For each step. */
const MAX_READS = 200

/** Something that a step does, from its start until a look at the files has followed its end. */
interface Work {
  step: string
  /** The files that it edits. With none, it could change any. */
  files: string[]
  command: string
  hasEnded: boolean
}

/** Records which step changed and read which files, so that a resume can tell what still stands. */
export class Edits {
  readonly #files: Files
  readonly #record: Recorder
  readonly #works = new Map<string, Work>()
  /** The steps that have changed files, or have lost their edits, since they last finished. */
  readonly #changed = new Set<string>()
  readonly #reads = new Map<string, Map<string, string>>()
  /** Changes that were found while nothing ran, by their files. The call that made one may be heard of late. */
  readonly #unclaimed = new Map<string, FileEdit>()
  #latest: Promise<void> = Promise.resolve()
  #isQueued = false

  constructor(files: Files, record: Recorder) {
    this.#files = files
    this.#record = record
    for (const event of record.events) {
      if (event.type === "file.changed" || event.type === "file.edited")
        for (const step of event.steps) this.#changed.add(step)
      if (event.type === "step.undone") this.#changed.add(event.id)
      if (event.type === "step.finished") this.#changed.delete(event.id)
    }
  }

  /** Must have resolved before a step touches any file. */
  start(): Promise<void> {
    return this.#files.start()
  }

  see(step: string, directory: string, { id, writes, status, input, files, access = [] }: ToolCall): void {
    const read = status === "done" ? access.filter(({ how }) => how === "read") : []
    for (const { path } of read) this.sawRead(step, resolve(directory, path))
    if (writes === "no") return
    const command = typeof input.command === "string" ? input.command : ""
    const work = { step, files: files.map((file) => resolve(directory, file)), command, hasEnded: status !== "running" }
    // Some providers use a call's id again, which must not hide a call that has yet to be looked at.
    this.#works.set(JSON.stringify([step, id, work.files, command]), work)
    if (work.hasEnded) this.#look()
  }

  sawRead(step: string, file: string): void {
    const reads = this.#reads.get(step) ?? new Map<string, string>()
    const version = reads.size < MAX_READS && this.#files.read(file)
    if (version)
      this.#reads.set(step, reads.set(relative(this.#record.state.start.directory, file).replaceAll(sep, "/"), version))
  }

  /** Any change from now until `hasChanged` is asked may be the step's doing. */
  async suspect(step: string, command = ""): Promise<void> {
    await this.start()
    this.#works.set(step, { step, files: [], command, hasEnded: false })
  }

  /** For a step that has stopped working. Resolves once all that it did is recorded, and never rejects. */
  async hasChanged(step: string): Promise<boolean> {
    const works = [...this.#works.values()].filter((work) => work.step === step)
    for (const work of works) work.hasEnded = true
    if (works.length > 0) await this.#look()
    return this.#changed.has(step)
  }

  /** What the step has read: the version of each file, by its path from the run's folder. */
  takeReads(step: string): Record<string, string> | undefined {
    const reads = this.#reads.get(step)
    this.#reads.delete(step)
    return reads && Object.fromEntries(reads)
  }

  /** Callers share a look that has yet to start: one under way may have missed their change. */
  #look(): Promise<void> {
    if (this.#isQueued) return this.#latest
    this.#isQueued = true
    this.#latest = this.#latest.then(async () => {
      this.#isQueued = false
      const ended = [...this.#works].filter(([, work]) => work.hasEnded)
      await this.#assign(ended.map(([, work]) => work))
      for (const [key, work] of ended) if (this.#works.get(key) === work) this.#works.delete(key)
    })
    return this.#latest
  }

  /** A change goes to the calls that name its file, or else to every command that was running. */
  async #assign(ended: Work[]) {
    const isCommand = ({ files }: Work) => files.length === 0
    const named = [...new Set(ended.flatMap(({ files }) => files))]
    const { edits, hasOthers } = await this.#files.changes(named)
    const works = [...ended, ...this.#works.values()]
    const commands = works.filter(isCommand)
    const changers = new Set(hasOthers && ended.some(isCommand) ? commands : [])
    for (const edit of [...named.flatMap((file) => this.#unclaimed.get(file) ?? []), ...edits]) {
      const file = resolve(this.#record.state.start.directory, edit.path)
      const editors = works.filter(({ files }) => files.includes(file))
      const naming = [edit.path, basename(file)].map((name) => commands.filter(({ command }) => command.includes(name)))
      const blamed = [editors, ...naming].find((some) => some.length > 0) ?? commands
      for (const work of editors.length > 0 ? editors : commands) changers.add(work)
      const steps = [...new Set(blamed.map(({ step }) => step))]
      this.#unclaimed.delete(file)
      if (steps.length === 0) this.#unclaimed.set(file, edit)
      else this.#record.emit({ type: "file.changed", steps, ...edit })
    }
    for (const { step } of changers) this.#changed.add(step)
  }
}
