import { type ChildProcessByStdio, spawn } from "node:child_process"
import { once } from "node:events"
import type { Readable, Writable } from "node:stream"
import { text } from "node:stream/consumers"
import type { RunState } from "../engine/state.ts"
import { RUN_VARIABLE, SESSION_VARIABLE } from "../util/marks.ts"
import { oneLine } from "../util/text.ts"

/**
 * Reads `NAME=value` lines until stdin closes, because the run is over or because its process was killed.
 * Then prints the name of each process that has one of them in its environment, and ends it. A database gets 2 s to close.
 */
const REAPER = `trap '' TERM HUP INT PIPE
marks=$(cat)
owned() {
  if [ -e /proc/self/environ ]; then grep -lsaF -f <(echo "$marks") /proc/[0-9]*/environ | cut -d/ -f3
  else ps -AEww -o pid=,command= | grep -F -f <(echo "$marks") | awk '{ print $1 }'; fi
}
for try in {0..40}; do
  pids=$(owned)
  if [ -z "$pids" ]; then exit 0; fi
  # The first look also finds the commands that a stop is just ending.
  if ((try == 1)); then
    for pid in $pids; do cat /proc/$pid/comm || ps -o comm= -p $pid; done
    kill -TERM $pids
  fi
  if ((try > 20)); then kill -KILL $pids; fi
  sleep 0.1
done`

const MAX_NAMED = 5

/** What a run's workers and commands have started. None of it outlives the run. */
export class Processes {
  readonly #runId: string
  readonly #areWorkersMarked: boolean
  #reaper: ChildProcessByStdio<Writable, Readable, null> | undefined
  /** The names of the processes that were ended. Nothing if they could not be looked for. */
  #ended: Promise<string | undefined> | undefined

  constructor(runId: string, areWorkersMarked = true) {
    this.#runId = runId
    this.#areWorkersMarked = areWorkersMarked
  }

  /** Call it before each step starts anything. */
  own(sessionId: string | undefined): void {
    // Windows shows no process's environment.
    if (process.platform === "win32") return
    this.#reaper ??= this.#startReaper()
    if (sessionId) this.#reaper.stdin.write(`${SESSION_VARIABLE}=${sessionId}\n`)
  }

  /** Gives a note on what was ended, or on what may be left. */
  async end(state: Pick<RunState, "steps">): Promise<string | undefined> {
    this.#reaper?.stdin.end()
    const ended = await this.#ended
    const names = ended?.split("\n").filter(Boolean) ?? []
    const unseen = ended === undefined || !this.#areWorkersMarked ? commandsOfWorkers(state) : []
    const notes = [
      names.length > 0 && `The run's steps left these programs running, and they were ended: ${some(names)}.`,
      unseen.length > 0 &&
        `If one of these commands of its workers left a program running, that is still so: ${some(unseen)}.`,
    ]
    return notes.filter(Boolean).join(" ") || undefined
  }

  #startReaper() {
    const reaper = spawn("bash", ["--norc", "-c", REAPER], {
      cwd: "/",
      stdio: ["pipe", "pipe", "ignore"],
      detached: true,
    })
    reaper.stdin.on("error", () => {}).write(`${RUN_VARIABLE}=${this.#runId}\n`)
    this.#ended = Promise.all([text(reaper.stdout), once(reaper, "exit")]).then(
      ([names, [code]]) => (code === 0 ? names : undefined),
      () => undefined,
    )
    return reaper
  }
}

function commandsOfWorkers({ steps }: Pick<RunState, "steps">): string[] {
  const calls = [...steps.values()].flatMap((step) => step.calls)
  return calls.filter(({ tool }) => tool === "bash").map(({ input }) => input)
}

function some(all: string[]): string {
  const distinct = [...new Set(all)]
  const named = distinct.slice(0, MAX_NAMED).map((each) => `\`${oneLine(each, 80)}\``)
  return named.join(", ") + (distinct.length > MAX_NAMED ? `, and ${distinct.length - MAX_NAMED} more` : "")
}
