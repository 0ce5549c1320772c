import { parseAskOptions } from "../../script/step-options.ts"
import { labelFor, type MakeStep } from "./step.ts"

/** `ask()`. */
export const askStep: MakeStep<"ask"> = ({ kind, question: text, options }, { setup, record, control }) => {
  const { label, choices, default: fallback } = parseAskOptions(options)
  return {
    kind,
    label: labelFor(label, text),
    prompt: text,
    identity: [text, choices],
    async perform(id, signal) {
      record.emit({ type: "step.started", id })
      record.emit({ type: "step.activity", id, activity: "waiting", detail: text })
      const value = (await setup.host.ask({ text, choices }, signal)) ?? fallback
      if (value !== undefined) return { outcome: { status: "done", value } }
      control.stop(`Nobody answered "${text}". Resume where you can answer it, or give ask() a default.`)
      throw control.signal.reason
    },
  }
}
