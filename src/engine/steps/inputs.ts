import { resolve } from "node:path"
import type { Execution } from "../execution.ts"
import type { AgentStep, StepOptions } from "../host.ts"

/** A step's `cwd` and `files`. They are looked at only when it starts, and their text is not kept. */
export class StepInputs {
  readonly #id: string
  readonly #execution: Execution
  readonly #options: StepOptions
  readonly #onAttach: AgentStep["onAttach"]

  constructor(execution: Execution, { id, options, onAttach }: AgentStep) {
    this.#id = id
    this.#onAttach = onAttach
    this.#execution = execution
    this.#options = options
    execution.fileOrder.add(options)
  }

  /** `folder` is the run's, or the step's worktree. */
  async directory(folder: string): Promise<string> {
    if (!this.#options.cwd) return folder
    return (await this.#execution.setup.host.inputs({ ...this.#options, files: [], optionalFiles: [] }, folder))
      .directory
  }

  /** One for each block that `files` will give, and the same for the same file in any step. */
  names(): string[] {
    const { cwd = "" } = this.#options
    return [...new Set(this.#execution.fileOrder.of(this.#options).map((file) => resolve("/", cwd, file)))]
  }

  /** The blocks that go before the prompt. */
  async files(folder: string): Promise<string[]> {
    const { setup, record, fileOrder, edits } = this.#execution
    const files = fileOrder.of(this.#options)
    if (files.length === 0 && !this.#options.optionalFiles?.length) return []
    const { attached, read, digest, notes } = await setup.host.inputs({ ...this.#options, files }, folder)
    for (const note of notes) record.note(note)
    this.#onAttach?.(digest)
    for (const file of read) edits.sawRead(this.#id, file)
    return attached
  }
}
