import { once } from "node:events"
import { createRequire } from "node:module"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { Worker } from "node:worker_threads"
import { packageRoot } from "../../package-root.ts"
import { HARMLESS_FIELDS, HTML_METHODS } from "../../script/globals.ts"
import { conditionGlobals } from "../guest/conditions.ts"
import { createCore } from "../guest/core.ts"
import { createLineage } from "../guest/lineage.ts"
import { parallelGlobals } from "../guest/parallel.ts"
import { createRaces } from "../guest/races.ts"
import { sortGlobals } from "../guest/sort.ts"
import { stepGlobals } from "../guest/steps.ts"
import { createTexts } from "../guest/texts.ts"
import { timeGlobals } from "../guest/time.ts"
import { valueGlobals } from "../guest/values.ts"
import { webGlobals } from "../guest/web.ts"
import { createBorrowed } from "./borrowed.ts"
import { Command, type Fault, type Input, type ThreadReply, type ThreadRequest } from "./protocol.ts"
import { type ThreadData, thread } from "./thread.ts"
import { HOOKS } from "./wrappers.ts"

export const SANDBOX_LIMITS: ThreadData["limits"] = {
  cpuMs: 5000,
  memoryBytes: 160 * 2 ** 20,
  stackBytes: 768 * 2 ** 10,
  outputChars: 48_000_000,
}
/** QuickJS cannot be interrupted inside a built-in, so a thread that overstays is given up. */
const GRACE_MS = 1500
const SPARE_MS = 10_000

const GLOBALS = [valueGlobals, sortGlobals, timeGlobals, webGlobals, stepGlobals, parallelGlobals, conditionGlobals]
const GUEST = `(send, borrow) => {
  "use strict"
  const lineage = (${createLineage})()
  const races = (${createRaces})(lineage)
  const texts = (${createTexts})(...${JSON.stringify([HARMLESS_FIELDS, HTML_METHODS])})
  const core = (${createCore})({ send, borrow, load: (module) => import(module) }, lineage, races, texts)
  for (const globals of [${GLOBALS}]) Object.assign(globalThis, globals(core, lineage, races))
  for (const [part, name] of ${JSON.stringify(Object.entries(HOOKS))}) {
    Object.defineProperty(globalThis, name, { value: { lineage, races, texts }[part] })
  }
  return core.receive
}`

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
    const { resolve } = createRequire(join(packageRoot, "package.json"))
    const esModule = (name: string) => pathToFileURL(join(resolve(name), "../index.mjs")).href
    const workerData: ThreadData = {
      core: esModule("quickjs-emscripten-core"),
      variant: esModule("@jitl/quickjs-singlefile-mjs-release-sync"),
      guest: GUEST,
      limits: SANDBOX_LIMITS,
      stopped: this.#stopped,
    }
    const code = `(${thread})((url) => import(url), (${createBorrowed})())`
    this.#worker = new Worker(code, { eval: true, workerData, execArgv: [] })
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
