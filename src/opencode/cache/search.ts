import { spawn } from "node:child_process"
import { once } from "node:events"
import { homedir } from "node:os"
import { basename, delimiter, dirname, join, resolve } from "node:path"
import { createInterface } from "node:readline"
import { isFile } from "../../script/find/files.ts"
import { hashOf } from "../../util/fingerprint.ts"
import type { Reader } from "../files/reader.ts"
import { cacheHome } from "./store.ts"

const MAX_RESULTS = 20_000
const TIMEOUT_MS = 30_000
/** Both hosts cut a line a little after this. */
const LINE_CHARS = 1900

/** A call of the host's `grep` or `glob`. */
export interface Search {
  tool: "grep" | "glob"
  input: Record<string, unknown>
}

/** Where a tool's path leads, for a worker in `directory`. */
export function pathIn(directory: string, path: string, version: Reader["version"]): string {
  return resolve(directory, version === 2 ? path.replace(/^~(?=\/|$)/, homedir) : path)
}

export function targetOfSearch({ input: { path } }: Search, directory: string, version: Reader["version"]): string {
  return pathIn(directory, typeof path === "string" ? path : ".", version)
}

const match = (path: string, line: unknown, text: string) => `${path}\0${line}\0${text.slice(0, LINE_CHARS).trimEnd()}`
/** A match is followed by this and the hash of its whole line, some of which the host may show and `match` has cut. */
const WHOLE = "\0\0#"

/** All that the search finds now, sorted. It runs ripgrep as the host does, so the same ignore files count. */
export async function runSearch(search: Search, directory: string, version: Reader["version"]): Promise<string[]> {
  const target = targetOfSearch(search, directory, version)
  const cwd = search.tool === "grep" && isFile(target) ? dirname(target) : target
  // Given a file, OpenCode 1 searches its whole folder.
  const args = argumentsOf(search, cwd !== target && version === 2 ? basename(target) : ".", version)
  // A host that finds no ripgrep downloads one.
  const PATH = [process.env.PATH, join(cacheHome(), "opencode", "bin")].join(delimiter)
  const child = spawn("rg", args, {
    cwd,
    env: { ...process.env, PATH },
    stdio: ["ignore", "pipe", "ignore"],
    windowsHide: true,
    timeout: TIMEOUT_MS,
  })
  await once(child, "spawn").catch(() => {
    throw new Error("its search could not be repeated, which needs ripgrep (rg) on the PATH")
  })
  const closed = once(child, "close")
  const results: string[] = []
  for await (const line of createInterface({ input: child.stdout })) {
    if (search.tool === "glob") results.push(resolve(cwd, line))
    else if (line.startsWith('{"type":"match"')) {
      const { path, lines, line_number } = JSON.parse(line).data
      const text = lines.text ?? lines.bytes
      results.push(match(resolve(cwd, path.text ?? path.bytes), line_number, text) + WHOLE + hashOf(text))
    }
    if (results.length <= MAX_RESULTS) continue
    child.kill()
    throw new Error(`one of its searches has over ${MAX_RESULTS} results`)
  }
  const [code] = await closed
  if (code === null) throw new Error("its search took too long to repeat")
  return results.sort()
}

function argumentsOf({ tool, input }: Search, file: string, version: Reader["version"]): string[] {
  const { pattern, include } = input
  const { hidden, literal, caseSensitive } = version === 2 ? input : ({} as typeof input)
  const own =
    tool === "glob"
      ? ["--files", hidden && "--hidden", `--glob=${pattern}`, version === 2 && !hidden && "--glob=!**/.*"]
      : [
          "--json",
          "--hidden",
          literal && "--fixed-strings",
          caseSensitive === false && "-i",
          include && `--glob=${include}`,
        ]
  const all = ["--no-config", ...own, "--glob=!**/.git/**", "--", ...(tool === "grep" ? [String(pattern)] : []), file]
  return all.filter((argument) => argument && typeof argument === "string") as string[]
}

/**
 * Whether the worker was shown these results, or some of them and word that there are more.
 * So a change during its work is noticed, and so is a host that searches in another way.
 */
export function wasShown({ tool }: Search, output: string, results: string[]): boolean {
  const shown: string[] = []
  let path = ""
  let isCut = false
  for (const line of output.split("\n")) {
    const [, number, text = ""] = /^ {2}Line (\d+): (.*)$/s.exec(line) ?? []
    if (/^\(Results (are )?truncated/.test(line)) isCut = true
    else if (/^(|No (files|matches) found|Found \d+ matches.*)$/.test(line)) continue
    else if (tool === "glob") shown.push(line)
    else if (number) shown.push(match(path, number, text))
    else if (line.endsWith(":")) path = line.slice(0, -1)
    else return false
  }
  const all = new Set(results.map((result) => (tool === "grep" ? result.slice(0, result.lastIndexOf(WHOLE)) : result)))
  return shown.every((result) => all.has(result)) && (isCut || shown.length === results.length)
}
