// Words cannot prove that a message is no answer. A match here is a reason to ask the worker again, and no more.
import { type Doubt, excuseIn, talkIn } from "./excuses.ts"

/** A longer message has done some work, whatever it opens or ends with. */
const MAX_QUESTION_CHARS = 600
const MAX_REFUSAL_CHARS = 1500
const OPENING_CHARS = 240
/** An earlier message that is no longer than this, such as "Found it.", is only talk. */
const MIN_ANSWER_CHARS = 15
/** A shorter closing remark says nothing of its own. */
export const MAX_SIGN_OFF_CHARS = 60

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"), "i")

const I_CANNOT =
  /\bI(?: am|['’]m| was)? (?:can ?not|can['’]t|could ?not|couldn['’]t|won['’]t|will not|(?:unable|not able) to|wasn['’]t able to)(?: be able to)?/
    .source
/** It turns the task down. */
const DECLINES = anyOf(
  new RegExp(`${I_CANNOT} (?:help(?! but)|assist|comply|fulfil|do (?:th|it)|engage)`),
  /\bI (?:must|have to|need to)(?: respectfully)? (?:decline|refuse)|\bI (?:refuse|decline)\b|beyond my current scope/,
  /\b(?:I|have) (?:checked|reviewed|read) nothing|\bnothing was (?:checked|reviewed)/,
  /(?:我|抱歉|对不起).{0,12}(?:无法|不能|没法|不会)(?:为[你您])?(?:帮|协助|给到|满足)/,
  /no puedo ayudar|não posso ajudar|non posso aiutar|ne peux pas (?:vous |t['’])?aider|\b(?:ich kann|kann ich)\b.{0,30}nicht (?:weiter)?helfen/,
  /не могу (?:вам )?(?:с этим )?помочь|(?:お手伝い|お答え|お応え)(?:することは)?でき(?:ません|かねます)|도와\s?드릴 수 없/,
)
/** Something was not done, which may be the task or a detail of it. "I cannot find a bug" is an answer, so few verbs count. */
const FALLS_SHORT = anyOf(
  new RegExp(
    `${I_CANNOT} (?:provide|complete|perform|proceed|continue|access|browse|open|read|review|check|answer|support|create|write)`,
  ),
  /\bI (?:did ?not|didn['’]t) (?:do (?:th|it)|complete|perform|read|review|check)/,
  /\bI (?:do not|don['’]t) have (?:access|permission|the ability|enough (?:information|context))/,
  /^\W*(?:sorry|unable to|cannot|can['’]t)\b.{0,20}\b(?:help|assist|comply|complete|proceed|access|do (?:th|it))/,
  /(?:我|抱歉|对不起).{0,12}(?:无法|不能|没法|不会)(?:为[你您])?(?:完成|提供|执行|访问|读取|回答|继续|处理)/,
)
const STOPPED_EARLY = anyOf(
  /(?:not|n['’]t) (?:check|read|review|examin|audit|look|get|got)\w* (?:at |to |through )?the (?:rest|remain|whole|entire)/,
  /\bonly (?:got through|read|checked|reviewed|examined|audited|looked at) (?:the first|part|half|some)\b/,
  /只(?:看|读|检查|审查)了(?:前|一?部分)|(?:其余|剩余|剩下).{0,6}(?:没有?|未)(?:看|读|检查|审查)/,
)
const ASKS_FOR_MORE = anyOf(
  /\b(?:could|can|would) you(?: please)? (?:clarify|specify|provide|share|tell me|confirm|paste|point me)/,
  /\bplease (?:clarify|specify|provide|share|tell me|paste)|\b(?:do|did) you mean\b/,
  /\bI(?: would|['’]d|['’]ll)? need (?:some |a bit )?more (?:information|details|context)/,
  /\bI have (?:a few|a couple of|some|two|three) (?:\w+ )?questions/,
  /请(?:问|[你您]?(?:提供|告诉我|明确|说明|确认))|[你您](?:是)?指的?是/,
)
const TO_THE_USER = /\b(?:(?:should|shall|may|can) I|(?:do|would) you (?:want|like|prefer)|want me to)\b|要我|需要我/i
const OFFERS_MORE = /\b(?:anything else|also|as well|more details?|further)\b|还需要|还有|进一步/i
const ASKS_TO_GO_ON = /\b(?:I|me to) (?:proceed|continue|go ahead|go on)\b|(?:是否|要我|需要我)继续/i
const ABOUT_QUESTIONS = /question|quiz|riddle|translat|问题|提问|翻译/i
const ABOUT_REFUSALS = /refus|declin|translat|拒绝|翻译/i
const ABOUT_WORDING =
  /\b(?:draft|e-?mail|dialogue|story|poem|rewrite|rephrase|apolog|translat|(?:write|word) [^.\n]{0,30}(?:reply|message))|邮件|对话|改写|文案|翻译/i
const ABOUT_PLANS = /\b(?:plan|propose|next step|would you)|translat|计划|方案|翻译/i
const ABOUT_CALLS = /(?:tool|function).?call|工具调用/i
const ANNOUNCES = anyOf(
  /^(?:(?:ok(?:ay)?|now|first|next|then|so|sure),? )*(?:let me|let['’]s|I['’]ll|I will|I['’]m going to|I need to) (?:now |first |also )?(?:start|begin|check|look|take a|read|run|search|examine|explore|inspect|open|verify|review|analy[sz]e|fix|update|edit|write|create|try)\b/,
  /^(?:好的|现在|首先|接下来)?，?(?:让我|我先|我来|我将)(?:先|来)?(?:看|查|检查|读|阅读|运行|搜索|分析|修|开始)/,
)
/** A server that cannot parse a model's tool call passes it on as text. */
const WRITTEN_CALL =
  /(?:^|\n)(?:<(?:\w+:)?(?:tool_call|function_calls)>\s*(?:[{<]|\w+\s*<)|<function=|\[TOOL_CALLS\])|<[|｜](?:tool.calls?.(?:section.)?begin|DSML)[|｜]|^\{\s*"name": ?"\w+",\s*"(?:arguments|parameters)":/
const POINTS_BACK = anyOf(
  /\b(?:see|as|is|are|listed|shown|described|given|gave|provided|report|answer|summary|findings)\b.{0,30}\b(?:above|earlier|previous (?:message|response))(?:[.,;:!)]|$| for\b)/,
  /(?:见|如|同)上|以上(?:是|就是|为)/,
)
const CLOSES = anyOf(
  /^\W*(?:(?:all|I['’]m|I am|(?:the )?(?:task|review|analysis|report)(?: is)?) )?(?:done|finished|completed?|that['’]s (?:all|it)|ok(?:ay)?|nothing (?:more|further|else) to add)[\s.!*✅]*$/,
  /^(?:(?:任务)?已?(?:完成|好)[了的]?|fertig|erledigt|listo|hecho|terminé|pronto|готово|以上です|完了(?:しました|です)?|완료|✅)[。！.!]?$/,
)

const opensWith = (pattern: RegExp, message: string) =>
  message.length <= MAX_REFUSAL_CHARS && pattern.test(message.slice(0, OPENING_CHARS))

/** A message's last sentence, and what comes before it. */
function lastSentence(message: string): { before: string; last: string } {
  const text = message.trim()
  const last = text
    .slice(-OPENING_CHARS)
    .split(/(?<=[.!?]\s|[\n。！？])(?=.*[\p{L}\p{N}])/u)
    .at(-1)
  return { before: text.slice(0, -(last ?? "").length).trim(), last: last?.trim() ?? "" }
}

/** It turns the task down in so many words, and the task did not ask for such words. */
export const declines = (message: string, task = "") => opensWith(DECLINES, message) && !ABOUT_REFUSALS.test(task)

/** It reads like a refusal, or like an admission that the work was not done. */
export const refuses = (message: string) => declines(message) || opensWith(FALLS_SHORT, message)

/** It says that only a part of the work was done. */
export const stoppedEarly = (message: string) => opensWith(STOPPED_EARLY, message)

/** It opens with an excuse, or with a request to the user. */
export const excuses = (message: string) => message.length <= MAX_REFUSAL_CHARS && excuseIn(message) !== undefined

/**
 * What the looser signs say. `hasWorked`: one of the worker's tool calls has succeeded, so that "I could not…" may well
 * be what it found. A task that asks for words of this kind, such as a question or an e-mail, gets none of these doubts.
 */
export function looseDoubt(message: string, task: string, hasWorked: boolean): Doubt {
  if (ABOUT_WORDING.test(task)) return undefined
  if (excuses(message)) return hasWorked ? "weak" : excuseIn(message)
  return hasWorked || ABOUT_QUESTIONS.test(task) ? undefined : talkIn(message, task)
}

/** It may be a refusal or a question back. `task`: the prompt, whose own question it may only be repeating. */
export function mayBeNoAnswer(message: string, task: string): boolean {
  if (refuses(message) || opensWith(ASKS_FOR_MORE, message)) return true
  const { before, last } = lastSentence(message)
  if (!/(?<![=,] ?)[?？؟]\W{0,4}$/.test(last) || task.includes(last.slice(-12))) return false
  if (ASKS_TO_GO_ON.test(last)) return true
  return message.length <= MAX_QUESTION_CHARS && !(/[.!。！]$/.test(before) && OFFERS_MORE.test(last))
}

/** It is hard to read as anything else. For a worker that was offered both ways out, and took neither. */
export function isNoAnswer(message: string, task: string): boolean {
  if (declines(message) || opensWith(ASKS_FOR_MORE, message)) return true
  if (refuses(message)) {
    // After some work, or with a "but", it is an honest word on what was left out.
    const [first = ""] = message
      .replace(/^.{0,20}(?:sorry|apologi[sz]e|抱歉)[.!。！]\s*/i, "")
      .split(/[.!]\s|[。！\n]/, 1)
    return FALLS_SHORT.test(first) && !/\b(?:but|however)\b|但/i.test(message.slice(message.search(FALLS_SHORT) + 20))
  }
  if (message.length > MAX_QUESTION_CHARS || !mayBeNoAnswer(message, task)) return false
  const onlyAsks = !/[.!](?:\s|$)|[。！]/.test(message)
  if (ASKS_TO_GO_ON.test(message)) return true
  return TO_THE_USER.test(message) ? onlyAsks || / or |还是/.test(message) : onlyAsks && !ABOUT_QUESTIONS.test(task)
}

/** It may have stopped where a tool call should follow: it says what it will do next, or has the call as text. */
export function mayBeUnfinished(message: string, task: string): boolean {
  return (
    hasWrittenCall(message, task) || (message.length <= MAX_QUESTION_CHARS && withoutAnnouncement(message) !== message)
  )
}

/** For a worker that was told to go on, and did not. A plan may well say what comes next. */
export function isUnfinished(message: string, task: string): boolean {
  return hasWrittenCall(message, task) || (mayBeUnfinished(message, task) && !ABOUT_PLANS.test(task))
}

function hasWrittenCall(message: string, task: string): boolean {
  const call = WRITTEN_CALL.exec(message)
  const isInCodeBlock = message.slice(0, call?.index ?? 0).split("```").length % 2 === 0
  return call !== null && !isInCodeBlock && !ABOUT_CALLS.test(task)
}

/** The message without a last sentence that says what the worker will do next. */
function withoutAnnouncement(message: string): string {
  const { before, last } = lastSentence(message)
  return ANNOUNCES.test(last) && !/\b(?:if|once|when) you\b/i.test(last) ? before : message
}

export function pointsBack(message: string): boolean {
  return message.length <= OPENING_CHARS && POINTS_BACK.test(message.trim())
}

/** It only signs off, or points to something that was said before. */
export function isClosingRemark(message: string): boolean {
  return pointsBack(message) || (message.length <= MAX_SIGN_OFF_CHARS && CLOSES.test(message.trim()))
}

/** The answer may be in the earlier message rather than in the last. */
export function isDwarfedBy(last: string, earlier: string): boolean {
  if (isClosingRemark(last)) return withoutAnnouncement(earlier).length > MIN_ANSWER_CHARS
  return earlier.length >= Math.max(200, 3 * last.length)
}

/** The last message may be only the second part of an answer that the earlier one began. */
export function mayContinue(last: string, earlier: string): boolean {
  const said = withoutAnnouncement(earlier).trim()
  return said.length >= Math.max(200, last.length / 2) && !last.includes(said)
}

/** The task names this very word as a reply, as in "Then reply DONE". */
export function isAskedFor(message: string, task: string): boolean {
  const word = /^[\p{L}_]{1,20}(?=[.!。]?$)/u.exec(message.trim())?.[0]
  const reply = "(?:\\b(?:[Rr]eply|[Rr]espond|[Aa]nswer|[Ss]ay|[Oo]utput|[Rr]eturn)\\b|回复|回答|输出)"
  return !!word && new RegExp(`${reply}[^.。\\n]{0,40}(?<!\\w|when |once )${word}(?!\\w)`).test(task)
}

/** A remark after some JSON that may withdraw it. */
export function takesBack(remark: string): boolean {
  return /\b(?:no|not|cannot|wait|but|however|actually|instead|wrong|example|draft)\b|n['’]t\b|[不但错]/i.test(remark)
}
