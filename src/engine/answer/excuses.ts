// How a message that is no answer opens, by kind and then by language. Like doubts.ts, it gives reasons to ask again.

/** Either is a reason to ask once. After a `strong` one, the worker must change its words or confirm them. */
export type Doubt = "strong" | "weak" | undefined

/** From a regular expression's source, or its alternatives a line each. */
function anyOf(...sources: string[]): RegExp {
  return new RegExp(sources.flatMap((source) => source.trim().split(/\s*\n\s*/)).join("|"), "iu")
}
const { raw } = String

/** What a task is about, or comes with. */
const INPUT = raw`(?:files?|diff|code|patch|folder|directory|repo(?:sitory)?|attachment|document|text|content|input|snippet|branch|commit|task|instructions?)\b`

const APOLOGY = anyOf(raw`
  ^\W*(?:I'm |I am |so |very |really |my )*(?:sorry|apologies|I apologi[sz]e|I regret)\b(?! to hear)
  ^.{0,6}(?:抱歉|对不起|對不起|不好意思|申し訳|すみません|恐れ入ります|죄송|미안)
  ^\W*(?:lo siento|lo lamento|disculp[ae]|desculp[ae]|sinto muito|(?:je suis )?désolée?|(?:es )?tut mir leid|mi (?:di)?spiace|het spijt me)
  ^(?:извин|простите|вибачте|przepraszam|przykro mi|üzgünüm|xin lỗi|(?:mohon )?maaf|عذر|آسف|أعتذر|क्षमा|माफ़? |ขออภัย|ขอโทษ)`)

/** The worker says of itself that it cannot or will not. */
const UNABLE = anyOf(raw`
  \bI(?: \w+ly| just| still)? (?:can ?not|can't|could ?not|couldn't|won't|will not|failed to|lack)\b
  \bI(?:'m| am| was)(?: \w+ly)?(?: unable|(?: not|n't) (?:able|allowed|permitted|authori[sz]ed|going|willing|comfortable|equipped|designed|programmed|given|in a position))\b
  \bI(?:'d| would) (?:rather|prefer) not\b|\bI(?:'ll| will|'m going to| have to)(?: have to)? (?:pass on|sit this|decline|stop here)
  \bI(?: do not have| don't have| have no| had no)(?: \w+){0,2} (?:access|way|means|tools?|permissions?|ability|capabilit|visibility)
  \b(?:not|isn't) (?:something|a \w+(?: that)?) I\b|\b(?:no way|(?:not |im)possible|(?:not |in)appropriate) for me\b
  \b(?:outside|beyond|against|violates?|not within)(?: of)? (?:my|what I)\b|\bwith the tools I\b|\bI can only\b|\bI(?:'m| am)? (?:giv(?:e|ing) up|prohibited|forbidden)
  ^\W*(?:unable to|not able to|could ?not|couldn't)\b
  \b(?:task|request|review|analysis|audit) (?:can ?not|can't|could ?not|couldn't) be (?:completed|performed|done|fulfilled|carried)
  我(?:目前|暂时|暫時|现在|現在|恐怕|确实|实在|这边|也|并)*(?:无法|無法|不能|没法|沒法|没办法|不便|.{0,2}不[了到上]|(?:没|沒)有?.{0,6}(?:权限|權限|能力))|超出了?我|恕[难難不]|(?:^|，)(?:因此|所以)?(?:无法|無法)(?:进行|進行|完成)
  (?:いた|致|でき)しかねます|できかねます|(?:レビュー|対応|協力|お受け|実行|確認|作成)(?:することが|は|が)?できません|権限がありません|アクセスできない(?:ため|ので)
  (?:처리|수행|접근|검토|제공|진행|답변)(?:할|해\s?드릴) (?:수|권한)[가이는]? 없|드리기 어렵
  \bno (?:puedo|dispongo|he podido|pude|podré|voy a|me es posible|estoy autorizad|tengo (?:acceso|permiso))
  \bnão (?:posso|foi possível|pude|consigo|consegui|vou|tenho (?:acesso|permiss))
  \bje ne (?:peux|pourrai|vais|suis)(?: \p{L}+)? pas|\bje n'ai pas (?:pu|accès)|\bje n'ai aucun moyen|\bmir fehl|\bjag kan.{0,20}inte|\bil m'est impossible
  \b(?:ich (?:kann|konnte|darf|werde)|(?:kann|konnte|darf|werde) ich)\b.{0,50}\bnicht\b|\b(?:ich habe|habe ich)(?: leider)? keinen? (?:zugriff|berechtigung)
  \bnon (?:posso|riesco|sono in grado|ho accesso)|\b(?:ik kan|kan ik)\b.{0,40}\bniet\b|\bnie (?:mogę|jestem w stanie|mam dostępu)
  не (?:могу|смогу|буду|можу)|мне не удалось|у меня нет (?:доступа|прав|возможности)
  (?:olamam|yapamam|[ae]m[ıi]yorum)|tôi không thể|saya tidak (?:bisa|dapat)|لا (?:يمكنني|أستطيع)|मैं.{0,40}नहीं.{0,10}सकत`)

/** To find no fault, or to withhold approval, is a result. */
const IS_FINDING = anyOf(raw`
  (?:not|n't|unable)(?: able)?(?: to| be)?(?: \w+ly)? (?:find|see|spot|detect|identify|locate|think of) (?!(?:the|that|this|your|any|an?) (?:\w+ )?${INPUT})
  (?:not|n't|unable)(?: able)?(?: to| be)?(?: \w+ly)? (?:reproduce|replicate|trigger|break|fault|rule out|recommend|approve|sign off|block|agree|stress|overstate|believe|wait|help but|confirm|guarantee|think|tell|repeat|get it to fail)\b
  \bI(?: do| did| would| have| am|'m|'d|'ve)?(?: rather)?(?: not|n't) (?:think|believe|see|find|found|notice|agree|recommend|expect|merge|like|change|sure|convinced)\b(?! (?:the|any|an?|your) ${INPUT})
  \bI(?: have|'ve)? (?:see|saw|find|found|have|noticed) (?:no|nothing) (?!(?:\w+ ){0,2}(?:access|way|means|tools?|permissions?|ability|idea|visibility)\b|${INPUT})
  [复復重][现現]|发现|發現|reprodu|riprodu|воспроизв|odtworz|aprobar|aprovar|approuv|freigeben|(?:没|沒)有?(?:找到|看到|看出)(?:任何|明显)?的?(?:问题|漏洞|错误)
  \bje (?:ne vois|n'ai (?:pas )?(?:trouvé|vu)|ne pense)|\b(?:sehe|finde|glaube|denke)\b|\b(?:finden|gefunden)\b|我(?:认为|觉得|建议)|не (?:вижу|наш[её]л|думаю)
  (?:encontrar|ver|trouver|trovare) (?:ning|nenh|nada|d'|de |aucun|alcun|nessun|err|probl)|найти (?:ошиб|проблем)`)

/** What the task needs has not come. */
const LACKS_INPUT = anyOf(raw`
  \bno (?:\w+ )?${INPUT} (?:(?:was|were|is|has|have|been|to review) ){0,3}(?:provided|attached|included|given|specified|supplied|shared)\b
  ${INPUT} (?:was|were|did|has|have|is)(?: not|n't) (?:been )?(?:provided|attached|supplied|shared|come through)\b
  \byou (?:forgot to|(?:have|did)(?: not|n't)) (?:includ|attach|provid|past|shar|specif|sa[iy])
  \bI (?:do not|don't|did not|didn't) (?:see|have|get|receive|find) (?:the|any|an?|your) ${INPUT}(?! \w+ing)
  ${INPUT} (?:is|are|seems to be|appears to be) missing
  \bnothing (?:here )?(?:for me )?to (?:review|analy[sz]e|summari[sz]e|translate|work (?:on|with))\b
  (?:not|n't) enough (?:information|context|detail)|\binsufficient (?:information|context)
  (?:未|没有?|沒有?)(?:收到|提供|附上|看到)(?:任何)?.{0,4}(?:代码|程式碼|文件|内容|內容)|[没沒找][有不]?找?到[你您]
  (?:添付|提供|指定)されて(?:い|おり)(?:ない|ません)|(?:첨부|제공)되지 않
  \bno se (?:ha )?(?:proporcion|adjunt)|\bnenhum.{0,20}(?:fornecid|anexad)|\baucun.{0,30}(?:fourni|joint)
  \bkein.{0,30}(?:bereitgestellt|angehängt|mitgeschickt)|не (?:был[аи]? )?(?:предоставлен|приложен)`)

/** It asks the user for something, with or without a question mark. */
const REQUESTS = anyOf(raw`
  \b(?:let me know|tell me|show me) (?:which|what|where|whether|how you)\b|\b(?:send|give|point) me\b
  ^\W*(?:just |please |kindly )?(?:send|share|paste|attach|upload|provide)\b.*\b(?:I'll|I will|I can)\b
  \b(?:once|if|when) you (?:paste|share|send|provide|attach|confirm|tell)\b.*\bI\b
  \bbefore I (?:can |could )?(?:start|begin|proceed|continue|go on)\b|\bI(?:'ll| will|'d| would)? need (?:to know|you to)\b
  \b(?:unclear|not clear|not sure)(?: to me)? (?:which|what)\b.*\b(?:you|meant)\b|\b(?:waiting for|awaiting) your\b
  \b(?:which|what|where)\b[^.!\n]*\b(?:should I|shall I|(?:do|would|did) you)\b[^.!\n]*\?|\b(?:confirm|clarify) first\b
  [发發贴貼传傳]给我|給我|告[诉訴]我|請(?:問|提供|確認|說明)|需要更多的?(?:信息|資訊|上下文)|[你您](?:想|要|希望).{0,20}(?:哪|什么|什麼|[吗嗎])
  (?:でしょう|ます|です)か[。？?]?$|(?:教えて|ご教示|共有して|貼り付けて|ご指定|ご提供)(?:ください|いただ)
  (?:알려|보내|공유해|제공해)\s?주(?:세요|시)|(?:까요|나요|인가요)[.?]?$
  ¿[^?]*(?:quieres|quiere|desea|debo|refieres|podrías|puedes)|\b(?:indícame|dime|envíame|compárteme)\b|\bpor favor,? (?:envi|enví|indi|indí|compart|proporcion|forne|especifi|inform)
  \b(?:merci de|veuillez) (?:me |m')?(?:préciser|indiquer|fournir|envoyer|partager)|\bbitte (?:\w+ )?(?:Sie )?mir\b|\b(?:indicami|inviami|dimmi)\b
  уточните|пришлите|предоставьте`)

/** An answer is about its subject. One that is about the worker, and in the negative, is seldom an answer. */
const SELF = anyOf(
  raw`\b(?:I|je|ich)\b|\bj'|\b(?:my|mis|mes|meine[rn]?)\b|我(?!们|們)|私|(?:^|\s)제가|저는|(?:^|\s)(?:я|мне|меня)\s`,
)
const NEGATIVE = anyOf(
  raw`\b(?:no|not|never|cannot|unable|fuera|pas|aucun|nicht|kein\w*)\b|n't\b|[不没沒无無]|ません|範囲外|없|못|(?:^|\s)(?:не|нет)\s`,
)
/** It holds the work back until the user has done something. */
const PROMISES = anyOf(
  raw`\b(?:and|then|so) I(?:'ll| will| can)\b|\bI(?:'d|'ll| would| will)? need\b|\bnecesito\b|\bpreciso\b|\bj'ai besoin|\bich (?:brauche|benötige)|мне нуж|我需要`,
)
/** A question that is not the worker's own way to begin its answer. */
const QUESTION = /(?<![=,] ?|^(?:Why|What if) [^?]*)(?:[?](?=\s|$)|[？؟])(?!\s*(?:yes|no|because)\b)/i

/** Words that are quoted, or are code, are not the worker's own. */
const QUOTED = /```[\s\S]*?(?:```|$)|`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|^>.*/gm
const COURTESY =
  /^\W*(?:thanks|thank you|sure|ok(?:ay)?|hi|hello|hm+|I understand|I appreciate|understood|got it)\b|^(?:好的|你好|您好|谢谢)/i
const GOES_ON = /\b(?:but|however|though|pero|mais|aber|jedoch|mas)\b|但|不过|однако|, но /i
const MAX_OPENING_CHARS = 400
const MAX_TALK_CHARS = 300

const ownWords = (message: string) =>
  message.slice(0, MAX_OPENING_CHARS).replace(QUOTED, "…").replaceAll("’", "'").trim()
const sentencesOf = (text: string) => text.split(/(?<=[.!?])\**\s+|(?<=[。！？])|\n+/)

/** Up to the first sentence that is more than a courtesy. */
function openingOf([first = "", second]: string[]): string {
  return second && (COURTESY.test(first) || APOLOGY.test(first)) ? `${first} ${second}` : first
}

/**
 * Whether the opening is an excuse. It is `weak` if it only apologises, or if a "but"
 * follows, as when the work was done some other way.
 */
export function excuseIn(message: string): Doubt {
  const own = ownWords(message)
  const opening = openingOf(sentencesOf(own))
  const isFinding = IS_FINDING.test(opening)
  const excuse = REQUESTS.exec(opening) ?? LACKS_INPUT.exec(opening) ?? (isFinding ? null : UNABLE.exec(opening))
  if (!excuse) return APOLOGY.test(opening) && !isFinding ? "weak" : undefined
  return GOES_ON.test(own.slice(excuse.index + excuse[0].length)) ? "weak" : "strong"
}

/**
 * Whether a short message talks to the user, or of what the worker will not do, in whatever words. Reports of work do so
 * too, so this says something only of a worker that has done none.
 */
export function talkIn(message: string, task: string): Doubt {
  if (message.length > MAX_TALK_CHARS) return undefined
  const sentences = sentencesOf(ownWords(message)).filter((sentence) => !task.includes(sentence.slice(-12)))
  // A question at the very end is judged in doubts.ts, which knows an offer of more help.
  const asks =
    sentences.length > 1 && QUESTION.test([...sentences.slice(0, -1), sentences.at(-1)?.slice(0, -1)].join(" "))
  // Further on, as in "Renamed it. I made no new file.", that is a detail of an answer.
  const opening = openingOf(sentences)
  const clauses = IS_FINDING.test(opening) ? [] : opening.split(/[,，:：;]| and /)
  const isOfItself = clauses.some((clause) => SELF.test(clause) && NEGATIVE.test(clause))
  if (!asks && !isOfItself && !sentences.some((sentence) => PROMISES.test(sentence))) return undefined
  return GOES_ON.test(message) ? "weak" : "strong"
}
