import { once } from "node:events"
import { Worker } from "node:worker_threads"
import { guest, thread } from "#sandbox-code"
import { Command, type Fault, type Input, type ThreadData, type ThreadReply, type ThreadRequest } from "./protocol.ts"

export const SANDBOX_LIMITS: ThreadData["limits"] = {
  cpuMs: 5000,
  memoryBytes: 160 * 2 ** 20,
  stackBytes: 768 * 2 ** 10,
  outputChars: 48_000_000,
}
/** QuickJS cannot be interrupted inside a built-in, so a thread that overstays is given up. */
const GRACE_MS = 1500
const SPARE_MS = 10_000

let spare: { sandbox: Sandbox; expiry: NodeJS.Timeout } | undefined

/** QuickJS on a thread of its own, so that nothing a script does can hold up the host. */
export class Sandbox {
  readonly #worker: Worker
  readonly #stopped = new Int32Array(new SharedArrayBuffer(4))
  #healthy = true

  /** Starting a thread costs far more than a short run, so the last one is kept for a moment. */
  static open(): Sandbox {
    const sandbox = spare?.sandbox ?? new Sandbox()
    clearTimeout(spare?.expiry)
    spare = undefined
    sandbox.#worker.ref()
    return sandbox
  }

  private constructor() {
    const workerData: ThreadData = { guest, limits: SANDBOX_LIMITS, stopped: this.#stopped }
    this.#worker = new Worker(thread, { eval: true, workerData, execArgv: [] })
    this.#worker.on("error", () => {
      this.#healthy = false
    })
  }

  /** Gives the script one input, and lets it run until it waits again. */
  async send(input: Input, request: Omit<ThreadRequest, "input">): Promise<{ commands: Command[]; fault?: Fault }> {
    const { commands, fault } = await this.#exchange({ ...request, input: JSON.stringify(input) })
    return { commands: commands.map((text) => Command.parse(JSON.parse(text))), fault }
  }

  /** Makes a `send` that is under way come back soon. */
  interrupt(): void {
    Atomics.store(this.#stopped, 0, 1)
  }

  async close(): Promise<void> {
    const reply = this.#healthy ? await this.#exchange({ modules: [], maxCalls: 0 }).catch(() => undefined) : undefined
    this.#worker.unref()
    if (!reply?.reusable || spare) return void this.#worker.terminate()
    Atomics.store(this.#stopped, 0, 0)
    const expiry = setTimeout(() => {
      spare = undefined
      void this.#worker.terminate()
    }, SPARE_MS)
    spare = { sandbox: this, expiry: expiry.unref() }
  }

  async #exchange(request: ThreadRequest): Promise<ThreadReply> {
    let timer: NodeJS.Timeout | undefined
    const overdue = new Promise<[ThreadReply]>((resolve) => {
      // In two steps: if it was this thread that was held up, the reply is waiting to be read.
      timer = setTimeout(() => {
        timer = setTimeout(resolve, GRACE_MS, [{ commands: [], fault: "time" }])
      }, SANDBOX_LIMITS.cpuMs)
    })
    try {
      this.#worker.postMessage(request)
      const [reply]: ThreadReply[] = await Promise.race([once(this.#worker, "message"), overdue])
      if (reply?.fault) this.#healthy = false
      return reply as ThreadReply
    } finally {
      clearTimeout(timer)
    }
  }
}
