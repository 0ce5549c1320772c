import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { namesIn, statOf } from "../files.ts"
import { git, gitList } from "../git.ts"
import { commandLine } from "../snapshots/undo.ts"
import type { GitStart } from "./hand-over.ts"

/** Reads the files `known`, `paths` and `contents` in `$guard`. Git gives it a line for each ref that is to be pushed. */
const PRE_PUSH = String.raw`refs=$(cat)
commits() {
  printf '%s\n' "$refs" | cut -d' ' -f2 | grep -v '^0*$'
  cat "$guard/known"
  git rev-parse --remotes | sed 's/^/^/'
}
found=$(
  commits | git rev-list --stdin | git diff-tree --stdin -r -c --root --no-commit-id --name-only -z |
    tr '\0' '\n' | grep -Fxf "$guard/paths"
  commits | git rev-list --stdin --objects | grep -Ff "$guard/contents" | cut -d' ' -f2-
)
if [ -n "$found" ]; then
  echo "Not pushed. These files hold the user's uncommitted work, which no commit may publish:" >&2
  printf '%s\n' "$found" | sort -u >&2
  echo "Make the commits again without them (git reset $start; git add <your own files>), or leave the push to the user." >&2
  exit 1
fi
[ ! -x "$hooks/pre-push" ] || printf '%s\n' "$refs" | "$hooks/pre-push" "$@"
`
const EMPTY_FILE = /^(e69de29bb2d1d643|473a0f4c3be8a936)/
const guardFolder = (root: string) => join(root, ".git", "push-guard")

export const guardsPushes = (root: string) => existsSync(guardFolder(root))

/** Has the worktree's own git directory refuse to push commits that touch the draft. The user's hooks still run. */
export async function guardPushes(root: string, { refs, commit, draft }: GitStart): Promise<void> {
  if (draft.length === 0) return
  const [own, guard] = [join(root, ".git", "hooks"), guardFolder(root)]
  // The last is the one by which we run git with no hooks.
  const settings = await gitList(["config", "-z", "--path", "--get-all", "core.hooksPath"], { cwd: root })
  const configured = resolve(root, settings.at(-2) ?? own)
  const hooks = configured === own ? join(guard, "hooks") : configured
  mkdirSync(guard)
  if (existsSync(own)) renameSync(own, join(guard, "hooks"))
  mkdirSync(own)
  if (configured !== own) await git(["config", "--replace-all", "core.hooksPath", own], { cwd: root })
  const lists = {
    known: [commit, ...Object.values(refs)].map((id) => `^${id}`),
    paths: draft.map(({ path }) => path),
    contents: draft.flatMap(({ after }) => after?.id ?? []).filter((id) => !EMPTY_FILE.test(id)),
  }
  for (const [name, lines] of Object.entries(lists))
    writeFileSync(join(guard, name), lines.map((line) => `${line}\n`).join(""))
  const write = (name: string, body: string) => writeFileSync(join(own, name), `#!/bin/sh\n${body}`, { mode: 0o755 })
  for (const name of namesIn(hooks).filter((each) => !statOf(join(hooks, each))?.isDirectory())) {
    write(name, `hook=${commandLine(join(hooks, name))}\n[ ! -x "$hook" ] || exec "$hook" "$@"\n`)
  }
  write("pre-push", `guard=${commandLine(guard)} hooks=${commandLine(hooks)} start=${commit}\n${PRE_PUSH}`)
}
