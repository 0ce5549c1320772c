import { type Player, type Project, read, together } from "../../bed/index.ts"
import { BYTES_PER_TOKEN } from "../../bed/model/billing/prompt.ts"
import { ANSWER } from "../scenarios.ts"
import type { Shape } from "./shapes.ts"

const ANSWER_BYTES = 1200

const lastLine = (text = "") => text.trimEnd().split("\n").at(-1) ?? ""

/** Reads each file that its prompt names, unless the request holds it already, and then answers. */
export function studious(project: Project, { shared }: Shape): Player {
  return ({ messages, maxOutput = Infinity, results }) => {
    // A request that only warms the cache. A real model would write until it is cut off.
    if (maxOutput * BYTES_PER_TOKEN < ANSWER_BYTES) {
      return { text: ANSWER.slice(0, maxOutput * BYTES_PER_TOKEN), finish: "length" }
    }
    // A prompt may come in several parts, cut anywhere.
    const asked = messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join("")
    const holds = (whole?: string) =>
      [asked, ...messages.map(({ text }) => text)].some((text) => text.includes(lastLine(whole)))
    if (!holds(shared)) throw new Error(`A worker was not shown the shared text: ${asked.slice(-200)}`)
    const failed = results.find(({ output }) => !output.includes("The end of"))
    if (failed) throw new Error(`A worker could not read a file: ${failed.output}`)
    const named = [...asked.matchAll(/Study (src\/.*\.js)\./g)].at(-1)?.[1]?.split(", ")
    if (!named) throw new Error(`A worker was given no task: ${asked.slice(-200)}`)
    const unread = named.filter((path) => !holds(project.read(path)))
    if (unread.length === 0) return ANSWER.slice(0, ANSWER_BYTES)
    return together(...unread.slice(0, asked.includes("one file at a time") ? 1 : undefined).map((path) => read(path)))
  }
}
