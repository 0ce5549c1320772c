import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { UserError } from "../util/errors.ts"
import { oneLine } from "../util/text.ts"
import { looksLikeContract } from "./contracts/file.ts"
import { ScriptError } from "./diagnostics/diagnostic.ts"
import { foldName, isContractFile, listScriptFiles, projectRoot, stemOf } from "./find/files.ts"
import { listScripts } from "./find/find.ts"
import { parseScript } from "./load.ts"
import { metaNodeOf } from "./parse/meta.ts"
import { cleanText } from "./parse/read.ts"
import { Reader } from "./parse/reader.ts"
import { parseSource } from "./parse/source.ts"
import type { Script } from "./script.ts"

/** A script or a contract that has no file. */
export interface OneOff {
  text: string
  /** What its file's name would end in. */
  extension: ".js" | ".yaml"
}

/** The name of one that gives itself none. */
export const ONE_OFF = "one-off"

/** In a branch these are only warnings, so that saved scripts keep running. A new one is better mended before it spends. */
const MISTAKES = new Set(["bad-import", "unknown-name", "no-access", "missing-await", "bad-schema", "unknown-option"])

/** Where it would be saved, so that its imports mean the same before and after. */
const pathFor = (name: string, extension: string, directory: string) =>
  join(projectRoot(directory), ".opencode", "workflows", name + extension)

/** Throws a `UserError` for its mistakes. */
export async function loadOneOff({ text, extension }: OneOff, directory: string): Promise<Script> {
  const script = await parseScript(text, pathFor(ONE_OFF, extension, directory), directory)
  const mistakes = script.warnings.filter(({ code }) => MISTAKES.has(code))
  if (mistakes.length === 0) return { ...script, oneOff: cleanText(text) }
  const errors = mistakes.map((mistake) => ({ ...mistake, severity: "error" as const }))
  throw new ScriptError(errors, [script.entry, ...script.modules])
}

/** Whether it looks like a workflow, rather than like any other code. */
export const makesSteps = ({ text, extension }: OneOff) =>
  extension === ".js"
    ? /\b(contract|agent|sh|workflow)\s*[(`]/.test(text)
    : looksLikeContract(cleanText(text), "text.yaml")

/** For text that does not say its language. A script may hold a contract's keys too, so whatever parses is a script. */
export function oneOffOf(text: string): OneOff {
  const isScript = makesSteps({ text, extension: ".js" }) && parses(text)
  return { text, extension: !isScript && makesSteps({ text, extension: ".yaml" }) ? ".yaml" : ".js" }
}

function parses(text: string): boolean {
  try {
    return Boolean(parseSource({ path: ONE_OFF, text: cleanText(text) }, true))
  } catch {
    return false
  }
}

export const storedOneOff = (text: string, path: string): OneOff => ({
  text,
  extension: isContractFile(path) ? ".yaml" : ".js",
})

/** The file that it would get in the project. Throws if the name is not fit for one, or is another workflow's. */
export function placeFor({ extension }: OneOff, given: string, directory: string): string {
  const name = given.trim().replace(/\.(m?js|ya?ml)$/i, "")
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} _-]{0,79}$/u.test(name) || name === ONE_OFF) {
    throw new UserError(
      `"${oneLine(given, 80)}" will not do as a name. Give one of letters, digits and hyphens: /workflow save find-todos`,
    )
  }
  const path = pathFor(name, extension, directory)
  const isTaken = (taken: string) => foldName(taken) === foldName(name)
  const other =
    listScriptFiles(directory).find((file) => isTaken(stemOf(file))) ??
    listScripts(directory).find((script) => isTaken(script.name))?.path ??
    (existsSync(path) && path)
  if (other) throw new UserError(`The name "${name}" is taken by ${other}. Nothing was saved. Choose another name.`)
  return path
}

/** Writes it to a path from `placeFor`. */
export function saveOneOff(oneOff: OneOff, path: string): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, savedText(oneOff, path), { flag: "wx" })
}

/** A name that it gives itself becomes that of the file, as lists show it. */
export function savedText({ text, extension }: OneOff, path: string): string {
  const name = JSON.stringify(stemOf(path))
  const renamed = extension === ".js" ? withMetaName(text, name) : text.replace(/^name\s*:.*\S$/im, `name: ${name}`)
  return `${renamed.trimEnd()}\n`
}

function withMetaName(text: string, name: string): string {
  const entry = parseSource({ path: ONE_OFF, text }, true)
  const reader = new Reader([entry])
  const meta = metaNodeOf(reader, entry)
  const node = meta && reader.propertiesOf(meta).values.get("name")
  return node?.type === "Literal" ? text.slice(0, node.start) + name + text.slice(node.end) : text
}
