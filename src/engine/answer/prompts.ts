import { fence } from "../../util/text.ts"
import type { EarlierWork } from "../host.ts"
import type { Schema } from "./json.ts"
import { DONE } from "./tags.ts"

const WAY_OUT = "If you cannot do the task, end with <cannot>the reason</cannot> and give no answer."
const NOTE = "Only your last message is passed on, so put the whole answer there. Nobody can answer questions."
const MARK_IT = `When the task is done, end that message with ${DONE}, even after an exact reply: it is taken off.`
const WHOLE = "Only your last message is passed on, so it must hold your whole answer, from its beginning."

/** What a worker is told when its turn gave no answer. Each ends up in the same session, as a user's message. */
export const FOLLOW_UPS = {
  interrupted: `Your last response was interrupted, and nothing of it was passed on. Finish the task, without repeating what your tools have done. ${WHOLE}`,
  moved: `Go on with the task from where it stands, without repeating what your tools have done. ${WHOLE}`,
  empty: `Your last message held no answer. Finish the task, without repeating what your tools have done. ${WHOLE}`,
  unmarked: `If the task is done and your last message alone holds the whole answer, reply with ${DONE} and nothing else. Otherwise go on, with real tool calls if work is left. Nobody can answer questions, so state what you assume. ${WHOLE}`,
  repeating: `You keep making the same tool call and getting the same result. Try another way, or finish. If you are waiting for something, wait for it inside one command. ${WHOLE}`,
}

export function mismatch(errors: string[]): string {
  return `Your answer was not taken:\n${errors.map((error) => `- ${error}`).join("\n")}
A tool call that is written as text is not run. Finish any work that is left, then reply with the whole JSON and nothing else. Report only what you have really done.`
}

/** For the session whose answer the user has commented on. */
export function revision(feedback: string[]): string {
  return `The user has feedback on your work.\n${fence("feedback", feedback.join("\n\n"))}
Act on it, without repeating work that still stands. Your earlier answer is dropped. ${WHOLE}`
}

/** The same for a new session, after its task. */
export function earlierFeedback({ feedback, answer }: EarlierWork): string[] {
  if (feedback.length === 0) return []
  const text = typeof answer === "string" ? answer : JSON.stringify(answer)
  return [
    "This task has been tried before. Do it as the user's feedback on that attempt asks, and give a whole new answer.",
    ...(answer === undefined ? [] : [fence("earlier-answer", text)]),
    fence("feedback", feedback.join("\n\n")),
  ]
}

export function firstPrompt(text: string, schema: Schema | undefined): string {
  return `${text}\n\n${fence("workflow-note", `${NOTE} ${ending(schema)}`)}${answerFormat(schema)}`
}

/** The schema is sent each time, since a compaction may have taken the first prompt away. */
export function followUp(text: string, schema: Schema | undefined): string {
  return `${text}\n${ending(schema)}${answerFormat(schema)}`
}

const ending = (schema: Schema | undefined) => (schema === undefined ? `${MARK_IT} ${WAY_OUT}` : WAY_OUT)

function answerFormat(schema: Schema | undefined): string {
  if (schema === undefined) return ""
  const instruction =
    "Your final message must be one JSON value that matches this JSON Schema. It replaces any StructuredOutput tool."
  return `\n\n${fence("answer-format", `${instruction}\n${JSON.stringify(schema)}`)}`
}

/** For an interrupted worker whose task has moved on. */
export function newTask(task: string): string {
  return `You were interrupted, and the files may have changed since. Go on from where they stand, without repeating what your tools have done. Your task now:\n\n${task}`
}
