import { environmentOf } from "../../git/worktree/environment.ts"
import { guardsPushes } from "../../git/worktree/push-guard.ts"
import { isInside } from "../../script/find/files.ts"
import type { Rule } from "../driver.ts"

/**
 * Keeps a worker in a worktree out of the folders that it has copies of. They are denials, since `--auto` says yes to
 * every question. None for a worker that is elsewhere.
 */
export function worktreeRules(directory: string): Rule[] {
  const { root = "", top, moves = [] } = environmentOf(directory) ?? {}
  const deny = (permission: string, pattern: string): Rule => ({ permission, pattern, action: "deny" })
  const keptOut = moves
    .filter(([from, to]) => from !== to)
    .flatMap(([from]) => [
      deny("external_directory", `${from}/*`),
      // The host finds the paths of only a few commands. Where the worktree is below the project, its paths would match.
      ...(isInside(from, root) ? [] : mentionsOf(from).map((pattern) => deny("bash", pattern))),
    ])
  // The user's rules name a neighbour by its own path, and not by the link beside the copy.
  if (top) keptOut.push(deny("external_directory", `${top}/*`))
  return root && guardsPushes(root) ? [...keptOut, deny("bash", "*git *push*--no-verify*")] : keptOut
}

/** `/app` is in `cat /app/a` and `git -C "/app" add`, but not in `src/app/a` or `/apple`. */
function mentionsOf(folder: string): string[] {
  const spellings = new Set([folder, folder.replaceAll(" ", "\\ ")])
  return [...spellings].flatMap((path) => [
    `${path}/*`,
    ...[" ", "=", ">"].flatMap((before) => [`*${before}${path}/*`, `*${before}${path} *`]),
    ...['"', "'"].flatMap((quote) => [`*${quote}${path}/*`, `*${quote}${path}${quote}*`]),
  ])
}
