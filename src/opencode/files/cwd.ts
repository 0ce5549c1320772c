import { existsSync } from "node:fs"
import { join, relative } from "node:path"
import { isInside } from "../../script/find/files.ts"
import { oneLine } from "../../util/text.ts"
import type { Rule } from "../driver.ts"
import { isFolder } from "../permissions/programs.ts"
import { rebased } from "../permissions/rebase.ts"
import { ruleFor } from "../permissions/rules.ts"
import { configsIn, readConfig } from "./configs.ts"
import { foldersUpFrom, projectOf, type Reader, ruleBase, targetOf } from "./reader.ts"

const LOADED = ["plugin", "tool", "agent", "mode"].flatMap((name) =>
  [name, `${name}s`].map((each) => join(".opencode", each)),
)
/** A step's session has its own rules and model, whatever a config says. */
const OVERRULED = ["$schema", "permission", "permissions", "tools", "model", "small_model"]

/** The folder that a worker starts in. Throws if it could not work there as the chat would. */
export function startingFolder(path: string, home: string): string {
  const project = projectOf(home)
  const folder = targetOf(path, home)
  const fault = (why: string) => new Error(`The worker cannot start in ${oneLine(relative(home, path), 200)}: ${why}`)
  if (!isInside(project, folder)) throw fault("it is outside the project. Run the workflow from there instead.")
  if (!isFolder(folder)) throw fault(`there is no such folder in ${home}.`)
  // The host sets each folder up afresh, from the configs between it and the top of its repository.
  const [before, after] = [foldersUpFrom(home), foldersUpFrom(folder)]
  const differing = [...before, ...after].filter((above) => before.includes(above) !== after.includes(above))
  const config = differing.flatMap(settingsIn)[0]
  if (!config) return folder
  throw fault(
    `OpenCode would have other settings there than the chat has, because of ${relative(home, config)}. ` +
      "Leave cwd out and name the folder in the prompt, or run the workflow from that folder.",
  )
}

/** What the host would load from this folder that can run code, replace an agent, or change where requests go. */
function settingsIn(folder: string): string[] {
  const isOverruled = (path: string) =>
    Object.keys(readConfig(path) ?? { invalid: true }).every((key) => OVERRULED.includes(key))
  const loaded = LOADED.map((name) => join(folder, name)).filter(existsSync)
  return [...loaded, ...configsIn(folder).filter((path) => !isOverruled(path))]
}

/** The rules that bind a session in `directory` as the reader's bind one at home, whatever its agent's are there. */
export function rulesIn(directory: string, { version, home, rules }: Reader): Rule[] {
  const project = projectOf(home)
  return [
    ruleFor("*", "ask"),
    ...rules,
    ...rebased(rules, { from: ruleBase(version, home), to: ruleBase(version, directory), project }),
    { permission: "external_directory", pattern: join(project, "*"), action: "allow" },
  ]
}
