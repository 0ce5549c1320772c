import type { Run } from "../engine/run.ts"
import { connect } from "../opencode/connect.ts"
import type { Setting } from "../runs/launch.ts"
import type { Script } from "../script/script.ts"
import { unlessAborted } from "../util/abort.ts"
import { UserError } from "../util/errors.ts"
import { limitsOf, type RunFlags } from "./flags.ts"
import { EXIT, printJson, say } from "./output.ts"
import { scriptLoader } from "./script-argument.ts"

interface Launch {
  directory: string
  /** Of the workflow, or the id of the run that is resumed. */
  name: string
  /** Throws for whatever is wrong that needs no host to tell. */
  prepare(): Promise<Script>
  start(script: Script, setting: Setting): Promise<Run>
}

const ECHO_MS = 500

// These load while the host starts.
const launching = () => import("../runs/launch.ts")
const hosting = () => import("./hosted.ts")

export async function run(name: string, flags: RunFlags): Promise<void> {
  const directory = process.cwd()
  const load = await scriptLoader(name, directory)
  const args = flags.args?.value
  await launch(flags, {
    directory,
    name,
    async prepare() {
      const [script, { prepareArgs }] = await Promise.all([load(), import("../script/args.ts")])
      await prepareArgs(script, args)
      return script
    },
    start: async (script, setting) => (await launching()).startRun(script, args, setting),
  })
}

export async function resume(runId: string | undefined, flags: RunFlags): Promise<void> {
  const { RunStore } = await import("../runs/store.ts")
  const store = new RunStore(process.cwd())
  const { findHeld } = await import("../runs/pause.ts")
  const onlyGoesOn = Object.keys(flags).every((name) => name === "json" || name === "format")
  const released = onlyGoesOn && (await import("../runs/starting.ts")).askStarting(store, "go", { name: runId })
  if (released) return flags.json ? printJson({ message: released }) : say(released)
  const held = onlyGoesOn && (await findHeld(store, runId))
  if (held) return (await import("./runs.ts")).goOnWith(held, flags)
  const { events, state } = store.read(runId)
  const directory = (await import("../runs/folders.ts")).relocated(state.start.directory, process.cwd())
  const request = { runId: state.start.runId, from: flags.from, hint: flags.hint, args: flags.args?.value }
  if (state.status === "running") {
    throw new UserError(
      `Run ${request.runId} is already running. Wait for it, stop it, or name another: \`opencode-workflow runs\` lists them.`,
    )
  }
  const onSameModel = { model: state.start.model, ...flags }
  await launch(onSameModel, {
    directory,
    name: request.runId,
    async prepare() {
      const [{ prepareResume }, { parseOptions }] = await Promise.all([
        import("../runs/prepare.ts"),
        import("../options.ts"),
      ])
      const place = { directory, options: parseOptions({}), limits: limitsOf(flags) }
      return (await prepareResume(events, request, place)).script
    },
    start: async (_script, setting) => (await launching()).resumeRun(request, setting),
  })
}

async function launch(flags: RunFlags, { directory, name, prepare, start }: Launch): Promise<void> {
  const stop = stopOnSignals()
  const { signal } = stop
  const connecting = connect({ directory, attach: flags.attach, signal })
  // A fault in the script is reported before one in the host.
  const connected = connecting.catch(() => undefined)
  const starting = new (await import("../runs/starting.ts")).Starting(directory, { name })
  try {
    const [script, { HostedRun }] = await Promise.all([prepare(), hosting()])
    const hosted = new HostedRun(directory, flags)
    const setting = await unlessAborted(hosted.settingFor(script, (await connecting).driver), signal)
    await hosted.watch(await start(script, { ...setting, starting }), signal)
  } catch (error) {
    if (!signal.aborted) throw error
    const message = "Stopped before the run began."
    say(message)
    if (flags.json) printJson({ error: message })
    process.exitCode = EXIT.stopped
  } finally {
    starting.end()
    stop.abort()
    await (await connected)?.close()
  }
}

/** The first signal stops the run in good order. A second Ctrl-C does not wait, and the host ends with this process. */
function stopOnSignals(): AbortController {
  const stop = new AbortController()
  let firstAt = 0
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      // npx and npm pass on the Ctrl-C that the terminal has already sent.
      if (name === "SIGINT" && firstAt && Date.now() - firstAt > ECHO_MS) process.exit(EXIT.stopped)
      firstAt ||= Date.now()
      stop.abort(name === "SIGINT" ? "Interrupted with Ctrl-C." : `Stopped by ${name}.`)
    })
  }
  return stop
}
