import type { AgentStep, Host, Turn } from "../engine/host.ts"
import type { Machine } from "../engine/machine.ts"
import { NO_USAGE } from "../engine/usage.ts"
import { sampleFor } from "../script/schema/sample.ts"
import type { Call, FileInfo, SimulateOptions } from "../types.ts"
import { unlessAborted } from "../util/abort.ts"
import { messageOf } from "../util/errors.ts"

export type Answers = Pick<SimulateOptions, "agent" | "judge" | "sh" | "fileInfo" | "chat" | "ask" | "contract">

const CHARS_PER_TOKEN = 4
const SOME_TEXT = { canAttach: true, bytes: 4000, lines: 100, encoding: "utf-8" } as const

/** A host with no model. A step that `answers` leaves out is answered from its schema. */
export function simulatedHost(answers: Answers): Host {
  return {
    assign: ({ agentType = "general", model = "simulated" }) => ({ agent: agentType, model, notes: [] }),
    inputs: async (_options, directory) => ({ directory, attached: [], read: [], digest: "", notes: [] }),
    mayShow: () => true,
    fileInfo: (paths) => Promise.all(paths.map(async (path) => madeUp(path, await answers.fileInfo?.(path)))),
    chat: async () => answers.chat ?? {},
    permit: async () => {},
    ask: async ({ text, choices }, signal) => unlessAborted(Promise.resolve(answers.ask?.(text, choices)), signal),
    async createWorker(step, watch) {
      let first: string | undefined
      return {
        open: async () => undefined,
        close: async () => {},
        lastTurn: async () => ({ kind: "broken", message: "A simulated worker keeps no session." }),
        async send(text = "", signal) {
          first ??= text
          watch.state("occupied")
          const turn = await unlessAborted(answer(step, first, answers), signal)
          const tokens = (of: string) => Math.ceil(of.length / CHARS_PER_TOKEN)
          if (turn.kind === "answer") watch.used({ ...NO_USAGE, input: tokens(text), output: tokens(turn.text) }, false)
          return turn
        },
      }
    },
  }
}

function madeUp(path: string, given: Partial<FileInfo> = {}): FileInfo {
  const { type = "text" } = given
  return { path, type, canAttach: false, ...(type === "text" && SOME_TEXT), ...given }
}

async function answer(step: AgentStep, sent: string, answers: Answers): Promise<Turn> {
  try {
    const value = await (step.kind === "judge" ? verdict(step, sent, answers) : work(step, step.prompt, answers))
    if (value === null || value === undefined) return { kind: "failed", message: "The step was given no answer." }
    return { kind: "answer", text: typeof value === "string" ? value : JSON.stringify(value), isMeant: true }
  } catch (error) {
    return { kind: "failed", message: messageOf(error) }
  }
}

function work({ options, label, onCall }: AgentStep, prompt: string, { agent }: Answers): unknown {
  const called = ({ ok, ...call }: Call) =>
    onCall?.({ ...call, id: "", status: ok ? "done" : "failed", startedAt: 0, writes: "no", files: [] })
  if (agent) return agent(prompt, options, called)
  return options.schema === undefined ? `(the answer of "${label}")` : JSON.stringify(sampleFor(options.schema))
}

async function verdict(step: AgentStep, sent: string, answers: Answers): Promise<unknown> {
  const given = await (answers.judge ? answers.judge(step.prompt, sent) : work(step, sent, answers))
  const word = given === true ? "yes" : given === false ? "no" : given
  return word === "yes" || word === "no" || word === "unknown" ? { verdict: word, reason: "Simulated." } : given
}

/** A machine on which nothing is run and no file changes. */
export function simulatedMachine(answers: Answers, directory: string): Machine {
  return {
    lastFindings: async () => answers.chat?.findings ?? [],
    async shell(command, { inCopyWith }, signal) {
      const given = (await unlessAborted(Promise.resolve(answers.sh?.(command, inCopyWith)), signal)) ?? ""
      const { exitCode = 0, stdout = "", stderr = "" } = typeof given === "string" ? { stdout: given } : given
      return { exitCode, stdout, stderr, ok: exitCode === 0 }
    },
    files: { async start() {}, changes: async () => ({ edits: [], hasOthers: false }), read: () => undefined },
    isolate: async () => ({ directory, finish: async ({ merge }) => ({ merged: merge }) }),
    async contract(spec, { signal }) {
      const given = await unlessAborted(Promise.resolve(answers.contract?.(spec)), signal)
      return { value: given ?? { passed: true, status: "passed", evidence: "none" }, changedFiles: false }
    },
  }
}
