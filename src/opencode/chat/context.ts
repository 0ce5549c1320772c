import { readFile, stat } from "node:fs/promises"
import { basename } from "node:path"
import { fileURLToPath } from "node:url"
import type { FromChat } from "../../engine/host.ts"
import { pathFrom } from "../../git/files.ts"
import { messageOf } from "../../util/errors.ts"
import { cutMiddle, oneLine } from "../../util/text.ts"
import type { Said } from "../driver.ts"
import { MAX_FILE_BYTES } from "../files/attach.ts"
import { textIn } from "../files/text.ts"
import { isPlugins } from "./messages.ts"

/** What the user has attached to a command, by a `data:` or a `file:` URL. */
export interface Attachment {
  url: string
  name?: string
}

const MOST = { messages: 8, chars: 8000, charsOfOne: 5000, bytes: 20 * 1024 * 1024 }

/** How each kind of file that providers take begins. */
const SIGNATURES = Object.entries({
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "application/pdf": /^%PDF-/,
})

/** The end of what the user and the chat's model have written. */
export function latestMessages(said: Said[]): FromChat["messages"] {
  const messages: FromChat["messages"] = []
  let room = MOST.chars
  for (const each of said.toReversed()) {
    if (each.kind === "call" || isPlugins(each.text)) continue
    const text = cutMiddle(each.text.trim(), MOST.charsOfOne)
    room -= text.length
    if (room < 0 || messages.length === MOST.messages) break
    messages.unshift({ from: each.kind === "prompt" ? "user" : "assistant", text })
  }
  return messages
}

/** Sorts attachments by what they hold. A file on disk is held against the `read` rules, by `mayShow`. */
export async function readAttachments(
  attachments: Attachment[],
  directory: string,
  mayShow: (file: string) => boolean,
): Promise<Omit<FromChat, "messages">> {
  const read: Omit<FromChat, "messages"> = { files: [], pasted: [], pictures: [], notes: [] }
  async function add(url: string, name: string) {
    const path = url.startsWith("file:") ? fileURLToPath(url) : undefined
    if (path && !mayShow(path)) throw new Error("your read rules withhold it, or it is outside the project")
    const stats = path ? await stat(path) : undefined
    const named = () => void read.files.push(pathFrom(directory, path ?? "") || ".")
    if (stats && (!stats.isFile() || stats.size > MOST.bytes)) return named()
    const bytes = path ? await readFile(path) : await bytesIn(url)
    const [mime] = SIGNATURES.find(([, start]) => start.test(bytes.toString("latin1", 0, 12))) ?? []
    if (mime) return void read.pictures.push({ name, mime, data: bytes.toString("base64") })
    if (path) return named()
    const text = bytes.length <= MAX_FILE_BYTES && textIn(bytes)
    if (!text) throw new Error("it is no picture, PDF or text of at most 256 KB")
    read.pasted.push({ name, text: text.lines.join("\n") })
  }
  for (const { url, name = url.startsWith("file:") ? basename(url) : "attachment" } of attachments) {
    await add(url, name).catch((error) => {
      read.notes.push(`No worker got the attached ${oneLine(name, 100)}: ${messageOf(error)}.`)
    })
  }
  return read
}

async function bytesIn(url: string): Promise<Buffer> {
  if (!url.startsWith("data:")) throw new Error("it is neither a file nor pasted")
  return Buffer.from(await (await fetch(url)).arrayBuffer())
}
