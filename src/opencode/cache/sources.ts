import { existsSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import type { ToolCall } from "../../engine/host.ts"
import { isInside } from "../../script/find/files.ts"
import { fingerprint, hashOf } from "../../util/fingerprint.ts"
import { foldersBelow, instructionNames, projectOf, type Reader, targetOf, whyUnreadable } from "../files/reader.ts"
import { isFolder } from "../permissions/programs.ts"
import { evaluate } from "../permissions/rules.ts"
import { MALFORMED } from "../wire/tool-call.ts"
import { mayHaveChanged, nearest } from "./changes.ts"
import { pathIn, runSearch, type Search, targetOfSearch, wasShown } from "./search.ts"

/** All that a worker's tools showed it, each with its fingerprint. */
export interface Sources {
  files: [path: string, print: string][]
  searches: [search: Search, print: string][]
}

const VOUCHED_TOOLS = ["read", "grep", "glob"]

export interface Worked {
  reader: Reader
  directory: string
}

/** Throws why the calls of a worker that began at `since` cannot be vouched for. */
export async function sourcesOf(calls: ToolCall[], since: number, worked: Worked): Promise<Sources> {
  const other = calls.find(({ tool }) => tool !== MALFORMED.tool && !VOUCHED_TOOLS.includes(tool))
  if (other) throw new Error(`it used ${other.tool}, and only read, grep and glob can be checked`)
  const sources: Sources = { files: [], searches: [] }
  const ended = calls.filter(({ status }) => status !== "running")
  if (2 * ended.length < calls.length) throw new Error("one of its tool calls was cut short")
  for (const path of new Set(ended.flatMap((call) => (call.tool === "read" ? pathsOfRead(call, worked) : [])))) {
    // In this order, a change cannot slip in between the two.
    sources.files.push([path, await fingerprint(path)])
    if (!mayHaveChanged(path, since, worked.reader.home)) continue
    const name = relative(worked.directory, nearest(path)) || "its folder"
    throw new Error(`${name} changed while it ran`)
  }
  for (const { tool, input, status, output = "" } of ended) {
    if (tool !== "grep" && tool !== "glob") continue
    const search: Search = { tool, input }
    // A pattern that is not valid never will be.
    if (status === "failed" && output.includes("regex parse error")) continue
    if (status === "failed") throw new Error(`one of its ${tool} calls failed`)
    if (!maySearch(search, worked)) throw new Error(`a ${tool} of its needed a permission`)
    const target = targetOfSearch(search, worked.directory, worked.reader.version)
    if (!existsSync(target)) throw new Error(`it searched ${relative(worked.directory, target)}, which is not there`)
    const results = await runSearch(search, worked.directory, worked.reader.version)
    if (!wasShown(search, output, results)) throw new Error(`a ${tool} of its gave other results when it was repeated`)
    sources.searches.push([search, hashOf(results)])
  }
  return sources
}

export async function areUnchanged({ files, searches }: Sources, { directory, reader }: Worked): Promise<boolean> {
  for (const [path, print] of files) if ((await fingerprint(path)) !== print) return false
  for (const [search, print] of searches) {
    const results = await runSearch(search, directory, reader.version).catch(() => undefined)
    if (!results || hashOf(results) !== print) return false
    // An empty folder that has gone would make the search fail.
    if (!existsSync(targetOfSearch(search, directory, reader.version))) return false
  }
  return true
}

/** A read also shows the instructions above its file or, if that is missing, the names that are like it. */
function pathsOfRead({ input, status }: ToolCall, { directory, reader }: Worked): string[] {
  const given = reader.version === 1 ? input.filePath : input.path
  if (typeof given !== "string" && status === "failed") return []
  const path = pathIn(directory, String(given), reader.version)
  const name = relative(directory, path)
  if (whyUnreadable(path, reader)) throw new Error(`it asked for ${name}, which its rules do not plainly allow`)
  if (!existsSync(path)) {
    if (status === "done") throw new Error(`${name} is not there, though it was read`)
    return [path, nearest(dirname(path))]
  }
  const folders = [path, targetOf(path, reader.home)].flatMap((end) =>
    foldersBelow(directory, isFolder(end) ? end : dirname(end)),
  )
  return [path, ...folders.flatMap((folder) => instructionNames(reader.version).map((file) => join(folder, file)))]
}

/** What a person once allowed is not allowed for good. */
function maySearch(search: Search, { directory, reader: { version, home, rules } }: Worked): boolean {
  const isInProject = isInside(projectOf(home), targetOfSearch(search, directory, version))
  return isInProject && evaluate(rules, search.tool, String(search.input.pattern)) === "allow"
}
