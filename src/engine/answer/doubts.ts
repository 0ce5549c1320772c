// Words cannot prove that a message is no answer. A match here is a reason to ask the worker again, and no more.

/** A longer message has done some work, whatever it opens or ends with. */
const MAX_QUESTION_CHARS = 600
const MAX_REFUSAL_CHARS = 1500
const OPENING_CHARS = 240

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"), "i")

/** "I cannot find a bug" is an answer, so only the verbs of taking a task on count. */
const REFUSAL = anyOf(
  /\bI(?: am|['’]m| was)? (?:can ?not|can['’]t|could ?not|couldn['’]t|won['’]t|will not|(?:unable|not able) to|wasn['’]t able to|did ?not|didn['’]t)(?: be able to)? (?:help(?! but)|assist|comply|fulfil|do (?:th|it)|provide|complete|perform|proceed|continue|access|open|read|review|check|answer|support|create|write|engage)/,
  /\bI (?:must|have to|need to)(?: respectfully)? (?:decline|refuse)|\bI (?:refuse|decline)\b/,
  /\bI (?:do not|don['’]t) have (?:access|permission|the ability|enough (?:information|context))/,
  /\b(?:I|have) (?:checked|reviewed|read) nothing|\bnothing was (?:checked|reviewed)/,
  /^\W*(?:sorry|unable to|cannot|can['’]t)\b.{0,20}\b(?:help|assist|comply|complete|proceed|access|do (?:th|it))/,
  /(?:我|抱歉|对不起).{0,12}(?:无法|不能|没法|不会)(?:为[你您])?(?:帮|协助|完成|提供|执行|访问|读取|回答|继续|处理|满足)/,
)
const ASKS_FOR_MORE = anyOf(
  /\b(?:could|can|would) you(?: please)? (?:clarify|specify|provide|share|tell me|confirm|paste|point me)/,
  /\bplease (?:clarify|specify|provide|share|tell me|paste)|\b(?:do|did) you mean\b/,
  /\bI(?: would|['’]d|['’]ll)? need (?:some |a bit )?more (?:information|details|context)/,
  /请(?:问|[你您]?(?:提供|告诉我|明确|说明|确认))|[你您](?:是)?指的?是/,
)
const TO_THE_USER = /\b(?:(?:should|shall|may|can) I|(?:do|would) you (?:want|like|prefer)|want me to)\b|要我|需要我/i
const ABOUT_QUESTIONS = /question|quiz|riddle|translat|问题|提问|翻译/i
const POINTS_BACK = anyOf(
  /\b(?:see|as|is|are|listed|shown|described|given|report|answer|summary|findings)\b.{0,20}\b(?:above|earlier|previous message)\b/,
  /(?:见|如|同)上|以上(?:是|就是|为)/,
)
const CLOSES = anyOf(
  /^\W*(?:(?:all|I['’]m|I am|the task is|task|review|analysis|report) )?(?:done|finished|completed?|that['’]s (?:all|it)|ok(?:ay)?)\W*$/,
  /^(?:任务)?已?(?:完成|好)[了的]?[。！.!]?$/,
)

/** It reads like a refusal, or like an admission that the work was not done. */
export function refuses(message: string): boolean {
  return message.length <= MAX_REFUSAL_CHARS && REFUSAL.test(message.slice(0, OPENING_CHARS))
}

/** It may be a refusal or a question back. `task`: the prompt, whose own question it may only be repeating. */
export function mayBeNoAnswer(message: string, task: string): boolean {
  if (refuses(message) || asksForMore(message)) return true
  return message.length <= MAX_QUESTION_CHARS && /[?？]\W{0,4}$/.test(message) && !task.includes(message.slice(-12))
}

/** It is hard to read as anything else. For a worker that was offered both ways out, and took neither. */
export function isNoAnswer(message: string, task: string): boolean {
  if (refuses(message) || asksForMore(message)) return true
  if (!mayBeNoAnswer(message, task)) return false
  const onlyAsks = !/[.!](?:\s|$)|[。！]/.test(message)
  return TO_THE_USER.test(message) ? onlyAsks || / or |还是/.test(message) : onlyAsks && !ABOUT_QUESTIONS.test(task)
}

/** It only signs off, or points to something that was said before. */
export function isClosingRemark(message: string): boolean {
  return message.length <= OPENING_CHARS && (CLOSES.test(message.trim()) || POINTS_BACK.test(message))
}

/** The answer may be in the earlier message rather than in the last. */
export function isDwarfedBy(last: string, earlier: string): boolean {
  if (isClosingRemark(last)) return earlier.length > Math.max(40, last.length)
  return last.length <= MAX_QUESTION_CHARS && earlier.length >= Math.max(200, 3 * last.length)
}

/** A remark after some JSON that may withdraw it. */
export function takesBack(remark: string): boolean {
  return /\b(?:no|not|cannot|wait|but|however|actually|instead|wrong|example|draft)\b|n['’]t\b|[不但错]/i.test(remark)
}

function asksForMore(message: string): boolean {
  return message.length <= MAX_REFUSAL_CHARS && ASKS_FOR_MORE.test(message.slice(0, OPENING_CHARS))
}
