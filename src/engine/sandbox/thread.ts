// The entry of the sandbox's thread.
import { parentPort, workerData } from "node:worker_threads"
import variant from "@jitl/quickjs-singlefile-mjs-release-sync"
import { newQuickJSWASMModuleFromVariant, newVariant } from "quickjs-emscripten-core"
import { callHost } from "./host-functions.ts"
import type { Fault, Module, ThreadData, ThreadReply, ThreadRequest } from "./protocol.ts"

const PAGE = 65_536
const INITIAL_BYTES = 16 * 2 ** 20

void serve(workerData)

async function serve({ guest, limits, stopped }: ThreadData) {
  // QuickJS's own memory limit does not hold; the maximum of its WebAssembly memory does.
  const wasmMemory = new WebAssembly.Memory({ initial: INITIAL_BYTES / PAGE, maximum: limits.memoryBytes / PAGE })
  const grow = wasmMemory.grow.bind(wasmMemory)
  let memoryIsFull = false
  wasmMemory.grow = (pages) => {
    memoryIsFull = true
    const before = grow(pages)
    memoryIsFull = false
    return before
  }
  const quickjs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }))

  let turn = { commands: [] as string[], callsLeft: 0, chars: 0, deadline: Number.POSITIVE_INFINITY }
  function fault(): Fault | undefined {
    if (memoryIsFull) return "memory"
    if (turn.callsLeft < 0) return "calls"
    if (turn.chars > limits.outputChars) return "output"
    return Date.now() > turn.deadline || Atomics.load(stopped, 0) ? "time" : undefined
  }

  function open() {
    const modules = new Map<string, Module>()
    const runtime = quickjs.newRuntime()
    runtime.setMaxStackSize(limits.stackBytes)
    runtime.setModuleLoader(
      (name) =>
        modules.get(name)?.code ?? { error: new Error(`Cannot import "${name}": use a literal, relative path`) },
      (from, specifier) => modules.get(from)?.imports[specifier] ?? specifier,
    )
    const context = runtime.newContext()
    const outside = [
      context.newFunction("send", (command, isCall) => {
        if (turn.chars > limits.outputChars) return
        const text = context.getString(command)
        turn.commands.push(text)
        turn.chars += text.length + 200
        if (context.dump(isCall)) turn.callsLeft--
      }),
      context.newFunction("callHost", (request) => context.newString(callHost(context.getString(request)))),
    ]
    const install = context.unwrapResult(context.evalCode(`(() => {${guest}\nreturn guest.install })()`, "guest"))
    const receive = context.unwrapResult(context.callFunction(install, context.undefined, outside))
    runtime.setInterruptHandler(() => fault() !== undefined)
    return {
      modules,
      receive(input: string) {
        context.newString(input).consume((text) => context.callFunction(receive, context.undefined, text).dispose())
        // After a fault, one more helping of jobs lets the exception come out with its position.
        for (let spare = 1; spare >= 0 && runtime.hasPendingJob(); ) {
          if (fault()) spare--
          runtime.executePendingJobs(20).dispose()
        }
      },
      close() {
        for (const each of [receive, install, ...outside, context, runtime]) each.dispose()
      },
    }
  }

  let script: ReturnType<typeof open> | undefined
  function handle({ input, modules, maxCalls }: ThreadRequest): ThreadReply {
    turn = { commands: [], callsLeft: maxCalls, chars: 0, deadline: Date.now() + limits.cpuMs }
    if (input === undefined) {
      // Memory that has grown is never given back, and the library cannot free a runtime in it.
      const reusable = wasmMemory.buffer.byteLength === INITIAL_BYTES
      if (reusable) script?.close()
      script = undefined
      return { commands: [], reusable }
    }
    script ??= open()
    for (const [name, module] of modules) script.modules.set(name, module)
    script.receive(input)
    return { commands: turn.commands, fault: fault() }
  }

  parentPort?.on("message", (request: ThreadRequest) => {
    try {
      parentPort?.postMessage(handle(request))
    } catch (error) {
      // WebAssembly was unwound from outside, and cannot be used again.
      if (!(error instanceof RangeError) && !fault()) throw error
      parentPort?.postMessage({ commands: [], fault: fault() ?? "stack" } satisfies ThreadReply)
    }
  })
}
