import { randomBytes } from "node:crypto"
import {
  appendFileSync,
  closeSync,
  fdatasync,
  fstatSync,
  openSync,
  readSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs"
import { promisify } from "node:util"
import * as z from "zod/mini"
import { type EventOf, RunEvent } from "../engine/events.ts"
import type { Journal } from "../engine/recorder.ts"
import { UserError } from "../util/errors.ts"

/** A journal is lines of JSON: this header, then one event to a line. A line counts once its newline is written. */
const FORMAT = 1
const Header = z.object({ journal: z.literal("opencode-workflow"), format: z.number() })
const NEWLINE = 10
const ROOM_BYTES = 48 * 1024

/** Reads a journal that may still be growing. */
export class JournalReader {
  /** The length of the whole lines that have been read. */
  bytes = 0
  readonly #path: string
  #lines = 0

  constructor(path: string) {
    this.#path = path
  }

  /** The events that were written since the last call. */
  read(): RunEvent[] {
    const unread = this.#unread()
    const events: RunEvent[] = []
    for (let start = 0, end = unread.indexOf(NEWLINE); end >= 0; end = unread.indexOf(NEWLINE, start)) {
      const line = unread.toString("utf8", start, end)
      if (this.#lines === 0) this.#checkFormat(this.#parse(Header, line).format)
      else events.push(this.#parse(RunEvent, line))
      if (this.#lines === 1 && events[0]?.type !== "run.started") throw this.#damaged()
      this.#lines++
      this.bytes += end + 1 - start
      start = end + 1
    }
    return events
  }

  /** The first event, without reading the rest. */
  start(): EventOf<"run.started"> {
    for (let length = 8192; ; length *= 4) {
      const head = this.#unread(length)
      const from = head.indexOf(NEWLINE) + 1
      const end = head.indexOf(NEWLINE, from)
      if (end < 0 && head.length === length) continue
      const event = this.#parse(RunEvent, head.toString("utf8", from, end))
      if (event.type !== "run.started") throw this.#damaged()
      return event
    }
  }

  #unread(most = Number.POSITIVE_INFINITY): Buffer {
    const file = openSync(this.#path, "r")
    try {
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(most, fstatSync(file).size - this.bytes)))
      return buffer.subarray(0, readSync(file, buffer, 0, buffer.length, this.bytes))
    } finally {
      closeSync(file)
    }
  }

  #parse<T>(schema: z.ZodMiniType<T>, line: string): T {
    try {
      return schema.parse(JSON.parse(line))
    } catch {
      throw this.#damaged()
    }
  }

  #checkFormat(format: number) {
    if (format === FORMAT) return
    throw new UserError(
      `${this.#path} was written by a newer opencode-workflow-plugin (format ${format}; this one reads ${FORMAT}). ` +
        "Update the plugin. The file has not been changed.",
    )
  }

  #damaged(): UserError {
    const wayOut = this.#lines < 2 ? "Restore it" : "Delete that line (its step may then run again), restore the file"
    return new UserError(
      `The journal ${this.#path} is damaged at line ${this.#lines + 1}. It has not been changed. ${wayOut}, or start a new run.`,
    )
  }
}

/** Opens a journal to go on after its first `bytes`, which cuts off a line that a crash left torn. */
export function openJournal(path: string, bytes: number): Journal {
  const file = openSync(path, "a", 0o600)
  // By its path: Windows does not let a handle for appending shorten the file.
  truncateSync(path, bytes)
  const write = (line: unknown) => writeFileSync(file, `${JSON.stringify(line)}\n`)
  if (bytes === 0) write({ journal: "opencode-workflow", format: FORMAT } satisfies z.infer<typeof Header>)
  return { append: write, flush: () => promisify(fdatasync)(file), close: () => closeSync(file) }
}

/**
 * Throws unless the journal can grow by more than what it last failed to hold. A full disk still takes a few short
 * lines, so requests would be paid for whose answers are lost. `bytes`: the length of its whole lines.
 */
export function requireRoom(path: string, bytes: number): void {
  const { size } = statSync(path)
  try {
    // With no line end it counts as torn, should the process die now. Random, as the disk may compress.
    appendFileSync(path, randomBytes(ROOM_BYTES + size - bytes).toString("base64"))
  } finally {
    truncateSync(path, size)
  }
}
