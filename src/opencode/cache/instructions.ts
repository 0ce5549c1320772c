import { readdir } from "node:fs/promises"
import { homedir } from "node:os"
import { isAbsolute, join, resolve } from "node:path"
import picomatch from "picomatch"
import { ancestorsOf, isFile } from "../../script/find/files.ts"
import { configsIn, parseConfig, readConfig } from "../files/configs.ts"
import { foldersUpFrom, instructionNames, type Reader } from "../files/reader.ts"

/**
 * Every file that the host may put in the system prompt of a session in `directory`, and a few that it passes over.
 * `listed`: the config's `instructions`, as far as the host tells them. Throws if one of them cannot be checked.
 */
export async function instructionFiles(
  directory: string,
  version: Reader["version"],
  listed: string[],
): Promise<string[]> {
  const { XDG_CONFIG_HOME, OPENCODE_CONFIG, OPENCODE_CONFIG_DIR, OPENCODE_CONFIG_CONTENT = "" } = process.env
  const globals = [join(XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode"), OPENCODE_CONFIG_DIR || []].flat()
  const above = ancestorsOf(directory)
  const files = [...above, ...globals].flatMap((folder) => instructionNames(version).map((name) => join(folder, name)))
  if (version === 1) files.push(join(homedir(), ".claude", "CLAUDE.md"))
  // OpenCode 2 does not show a plugin its config.
  const paths = version === 1 ? [] : [...above, ...globals].flatMap(configsIn).concat(OPENCODE_CONFIG || [])
  const configs = [...paths.map(readConfig), parseConfig(OPENCODE_CONFIG_CONTENT)]
  const entries = new Set([...listed, ...configs.flatMap((config) => config?.instructions ?? []).map(String)])
  for (const entry of entries) {
    if (/^https?:\/\/|\{(env|file):/.test(entry)) throw new Error(`the instructions from ${entry} cannot be checked`)
    const pattern = entry.replace(/^~(?=\/)/, homedir).replaceAll("\\", "/")
    const { base, glob } = picomatch.scan(pattern)
    const bases = isAbsolute(pattern)
      ? [base]
      : [...foldersUpFrom(directory), ...globals].map((folder) => resolve(folder, base))
    for (const folder of bases) files.push(...(glob ? await matching(folder, glob) : [folder]))
  }
  return [...new Set(files)].filter(isFile).sort()
}

/** At least what the host's glob finds. That takes plain parentheses as text, and ignores case on macOS and Windows. */
async function matching(base: string, glob: string): Promise<string[]> {
  const plain = glob.replace(/(?<![@?*+!])\(([^()]*)\)/g, "\\($1\\)")
  const isMatch = picomatch([glob, plain], { dot: true, nocase: true })
  const parts = glob.split("/")
  const firstDeep = parts.findIndex((part) => part.includes("**"))
  async function walk(folder: string, depth: number): Promise<string[]> {
    // `**` ends at a link, which keeps loops finite, but the rest of the pattern goes on through it.
    const depthInLink = folder.split("/").length > firstDeep ? Math.min(depth, parts.length) : depth
    const found: string[][] = []
    for (const entry of await readdir(join(base, folder), { withFileTypes: true }).catch(() => [])) {
      const name = folder + entry.name
      const below = entry.isDirectory() ? depth - 1 : entry.isSymbolicLink() ? depthInLink - 1 : 0
      if (below > 0 && entry.name !== ".git") found.push(await walk(`${name}/`, below))
      if (isMatch(name)) found.push([join(base, name)])
    }
    return found.flat()
  }
  return walk("", firstDeep < 0 ? parts.length : Number.POSITIVE_INFINITY)
}
