import { text } from "node:stream/consumers"
import { findScript } from "../script/find/find.ts"
import type { Script } from "../script/script.ts"
import { UserError } from "../util/errors.ts"

/** Finds the script that an argument names, or reads it from stdin for `-`. The parser is loaded by what this gives. */
export async function scriptLoader(name: string, directory: string): Promise<() => Promise<Script>> {
  if (name !== "-") {
    const path = findScript(name, directory)
    return async () => (await import("../script/load.ts")).loadScript(path, directory)
  }
  if (process.stdin.isTTY)
    throw new UserError("With -, the script comes from stdin: opencode-workflow run - < script.js")
  const source = await text(process.stdin)
  return async () => {
    const { loadOneOff, oneOffOf } = await import("../script/one-off.ts")
    return loadOneOff(oneOffOf(source), directory)
  }
}
