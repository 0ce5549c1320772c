import type { Chat } from "../../types.ts"
import type { MakeStep } from "./step.ts"

/** `chat()`. As a step it is in the journal, so a resume needs no chat. */
export const chatStep: MakeStep<"chat"> = ({ kind }, { setup: { host, machine, start }, record }) => ({
  kind,
  label: "read the chat",
  prompt: "",
  identity: [],
  async perform(id) {
    record.emit({ type: "step.started", id })
    const { messages = [], files = [], pasted = [], pictures = [], notes = [] } = (await host.chat?.()) ?? {}
    for (const note of notes) record.note(note)
    const findings = (await machine.lastFindings?.((file) => host.mayShow(file, start.directory))) ?? []
    const kept = pictures.flatMap((picture) => machine.pictures?.keep(picture) ?? [])
    const value: Chat = { messages, files, pasted, pictures: kept, findings }
    return { outcome: { status: "done", value } }
  },
})

/** `pastReview()`. */
export const pastReviewStep: MakeStep<"chat"> = ({ kind, review }, { setup: { host, machine, start }, record }) => ({
  kind,
  label: "read the review",
  prompt: "",
  identity: [review],
  async perform(id) {
    record.emit({ type: "step.started", id })
    const found = await machine.pastReview?.(review || undefined, (file) => host.mayShow(file, start.directory))
    return { outcome: { status: "done", value: found ?? null } }
  },
})
