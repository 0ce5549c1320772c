import type { Wish } from "../../runs/requests.ts"

// While a run keeps its chat busy, the chat's model reads nothing. So the plugin itself acts on a few bare words.

const WORDS = {
  pause: /^(pause|hold on|暂停|暫停)$/,
  go: /^(go on|carry on|continue|resume|unpause|继续|繼續|恢复)$/,
  stop: /^(stop|cancel|abort|停止|停下来?|别跑了|取消)$/,
}
const BEFORE = /^(ok(ay)?,? |please |好的?，?|请|先)+/
const AFTER = /(,? (please|now|it|that|(the|this) (run|workflow))|一下|吧|运行|工作流|[\s.!。！])+$/
const MAX_CHARS = 60

export function wishIn(message: string): Wish | undefined {
  if (message.length > MAX_CHARS) return undefined
  const bare = message.trim().toLowerCase().replace(BEFORE, "").replace(AFTER, "")
  return (Object.keys(WORDS) as Wish[]).find((wish) => WORDS[wish].test(bare))
}

const DONE = { pause: 'paused the run. Say "go on" or "stop"', go: "let the run go on", stop: "stopped the run" }

/** For the user to see now, and for the chat's model, which reads the message once the run is over. */
export const granted = (message: string, wish: Wish) =>
  `${message}\n\n(The workflow plugin has ${DONE[wish]}. The assistant need not act on this message.)`

export const MADE_WAY =
  "It was paused, and was stopped so that the chat could read the user's next message. No work is lost."
