import { fence } from "../../util/text.ts"
import type { EarlierWork } from "../host.ts"
import type { Schema } from "./json.ts"

const WAY_OUT = "If you cannot do the task, end with <cannot>the reason</cannot> and give no answer."
const NOTE = `Only your last message is passed on, so put the whole answer there. Nobody can answer questions. ${WAY_OUT}`
const WHOLE = "Only your last message is passed on, so it must hold your whole answer, from its beginning."
const CONFIRM =
  "If your last message was the very text that the task asks for, repeat it between <answer> and </answer>."

/** What a worker is told when its turn gave no answer. Each ends up in the same session, as a user's message. */
export const FOLLOW_UPS = {
  interrupted: `Your last response was interrupted, and nothing of it was passed on. Finish the task, without repeating what your tools have done. ${WHOLE}`,
  moved: `Go on with the task from where it stands, without repeating what your tools have done. ${WHOLE}`,
  empty: `Your last message held no answer. Finish the task, without repeating what your tools have done. ${WHOLE}`,
  remark: `Your earlier messages were not passed on. ${WHOLE} Write it out in full now. If your last message already was the whole answer, repeat it.`,
  unfinished:
    "Your message ended with no tool call, so nothing was run. If the task needs more work, do it now, with real tool calls. " +
    `${CONFIRM} ${WHOLE}`,
  question:
    "Nobody can answer questions. If a reasonable assumption lets you do the task, state it and do the task. " +
    `A refusal or a question to the user is no answer. ${CONFIRM}`,
  repeating: `You keep making the same tool call and getting the same result. Try another way, or finish. If you are waiting for something, wait for it inside one command. ${WHOLE}`,
}

export function mismatch(errors: string[]): string {
  return `Your answer was not taken:\n${errors.map((error) => `- ${error}`).join("\n")}
Finish any work that is left, then reply with the whole JSON and nothing else. Report only what you have really done.`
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
  return `${text}\n\n${fence("workflow-note", NOTE)}${answerFormat(schema)}`
}

/** The schema is sent each time, since a compaction may have taken the first prompt away. */
export function followUp(text: string, schema: Schema | undefined): string {
  return `${text}\n${WAY_OUT}${answerFormat(schema)}`
}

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
