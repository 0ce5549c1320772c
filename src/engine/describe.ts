import { resolve } from "node:path"
import { CATALOGUE } from "../script/catalogue.ts"
import { AGENT_OPTIONS } from "../script/globals.ts"
import { compileSchema } from "../script/schema.ts"
import { oneLine } from "../text.ts"
import { contractContext } from "./contract-context.ts"
import type { StepKind } from "./events.ts"
import { briefingText, judgePrompt, type ResultOf } from "./judge.ts"
import { performAsk, performJudge, performTask, runPermitted } from "./perform.ts"
import { quoteCommand } from "./quote.ts"
import type { Request } from "./sandbox/protocol.ts"
import type { Saved } from "./saved.ts"
import type { Sitting } from "./sitting.ts"
import { parseAgentOptions, parseAskOptions, parseShellOptions } from "./step-options.ts"
import type { Performed, Steps } from "./steps.ts"

export type StepRequest = Extract<Request, { kind: StepKind }>

/** A step that the script has asked for. */
export interface StepDescription {
  kind: StepKind
  label: string
  phase?: string
  prompt: string
  /** All that its result depends on. A saved result is reused while this is unchanged. */
  identity: unknown
  perform(id: string, signal: AbortSignal): Promise<Performed>
}

export interface Surroundings {
  sitting: Sitting
  steps: Steps
  saved: Saved
  resultOf: ResultOf
}

const labelFor = (given: string | undefined, text: string) => (given ? given.slice(0, 200) : oneLine(text, 60))

/** Throws a `UserError` for a call that the script got wrong. */
export function describeStep(request: StepRequest, around: Surroundings): StepDescription {
  switch (request.kind) {
    case "agent":
      return agentStep(request, around)
    case "judge":
      return judgeStep(request, around)
    case "sh":
      return shellStep(request, around)
    case "ask":
      return askStep(request, around)
    case "contract":
      return contractStep(request, around)
  }
}

type Describe<Kind> = (request: Extract<Request, { kind: Kind }>, around: Surroundings) => StepDescription

const agentStep: Describe<"agent"> = ({ kind, prompt, briefings, options: given }, { sitting, resultOf }) => {
  const options = parseAgentOptions(given)
  for (const name of Object.keys(options).filter((name) => !AGENT_OPTIONS.includes(name))) {
    sitting.note(CATALOGUE["unknown-option"](name, undefined, AGENT_OPTIONS)[0])
  }
  const { schema, agentType, model, effort, isolation, merge, tools } = options
  if (schema !== undefined) compileSchema(schema)
  const label = labelFor(options.label, prompt)
  const text = prompt + briefingText(briefings, prompt, resultOf)
  return {
    kind,
    label,
    phase: options.phase,
    prompt: text,
    identity: [text, options.label, schema, agentType, model, effort, isolation, merge, tools],
    perform: (id, signal) => performTask(sitting, { id, kind, label, prompt, text, options, fromScript: true }, signal),
  }
}

const judgeStep: Describe<"judge"> = (request, { sitting, resultOf }) => {
  const { kind, condition } = request
  const label = oneLine(request.label, 80)
  const text = judgePrompt(condition, request, resultOf)
  return {
    kind,
    label,
    prompt: text,
    identity: text,
    perform: (id, signal) =>
      performJudge(sitting, { id, kind, label, prompt: condition, text, fromScript: false }, signal),
  }
}

const shellStep: Describe<"sh"> = ({ kind, pieces, values, options }, { sitting }) => {
  const { label: given, cwd = ".", timeoutMs } = parseShellOptions(options)
  const command = quoteCommand(pieces, values)
  const label = labelFor(given, command)
  return {
    kind,
    label,
    prompt: command,
    identity: [command, cwd, timeoutMs],
    async perform(id, signal) {
      const haveFilesChanged = await sitting.setup.machine.watchFiles()
      const where = { cwd: resolve(sitting.state.start.directory, cwd), timeoutMs }
      const value = await runPermitted(sitting, { id, label }, command, where, signal)
      return { outcome: { status: "done", value }, changedFiles: await haveFilesChanged() }
    },
  }
}

const askStep: Describe<"ask"> = ({ kind, question: text, options }, { sitting }) => {
  const { label, ...settings } = parseAskOptions(options)
  return {
    kind,
    label: labelFor(label, text),
    prompt: text,
    identity: [text, settings.choices],
    perform: (id, signal) => performAsk(sitting, id, { text, ...settings }, signal),
  }
}

const contractStep: Describe<"contract"> = ({ kind, spec }, around) => {
  const { mission = "contract", repo, label: given, phase } = Object(spec)
  const label = labelFor(given && String(given), String(mission))
  return {
    kind,
    label,
    phase: phase && String(phase),
    prompt: String(mission),
    // Its other terms can be changed between sittings, and it carries on from the rounds that it has had.
    identity: [mission, repo],
    async perform(id, signal) {
      // Contracts that were made together have all been started by now, and can see one another.
      await null
      around.sitting.emit({ type: "step.started", id })
      const context = contractContext(around, { id, label, past: around.saved.contracts.get(id) ?? [] }, signal)
      const { value, changedFiles } = await around.sitting.setup.machine.contract(spec, context)
      return { outcome: { status: "done", value }, changedFiles }
    },
  }
}
