import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { ignoresCase, isListed, statOf, textOf } from "./files.ts"
import { git, gitList, nulSeparated } from "./git.ts"
import { statusOf, visibleFiles } from "./repository.ts"
import type { Store } from "./snapshots/store.ts"

/** Of the given paths, those that git ignores. */
export type Ignores = (paths: string[]) => Promise<Set<string>>

/**
 * Copies the ignore rules into `folder`, unless an earlier execution did, and answers from the copy.
 * So a worker that edits `.gitignore` can neither hide a new file nor expose a secret.
 */
export async function freezeIgnores(root: string, store: Store, folder: string): Promise<Ignores> {
  const [rules, excludes, lists] = [join(folder, "rules"), join(folder, "excludes"), join(folder, "ignored.json")]
  if (!statOf(lists)?.size) {
    mkdirSync(rules, { recursive: true })
    const [files, others, { ignored }, tracked] = await Promise.all([
      visibleFiles(root, ".gitignore", "*/.gitignore"),
      excludeFiles(root),
      statusOf(root),
      gitList(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"], { cwd: root }),
    ])
    for (const file of files) {
      mkdirSync(dirname(join(rules, file)), { recursive: true })
      writeFileSync(join(rules, file), textOf(join(root, file)))
    }
    writeFileSync(excludes, others.map(textOf).join("\n"))
    writeFileSync(lists, JSON.stringify([ignored, tracked]))
  }
  const saved: [string[], string[]] = JSON.parse(readFileSync(lists, "utf8"))
  // Each answer joins one of these.
  const [ignored, visible] = [new Set(saved[0]), new Set(saved[1])]

  return async (paths) => {
    const found = new Set(paths.filter((path) => !visible.has(path) && isListed(path, ignored)))
    // "./" keeps a name that starts with a colon from being read as a pattern.
    const rest = paths.filter((path) => !visible.has(path) && !found.has(path)).map((path) => `./${path}`)
    if (rest.length === 0) return found
    const settings = ["-c", `core.excludesFile=${excludes}`, "-c", `core.ignoreCase=${ignoresCase(root)}`]
    const args = [...settings, "check-ignore", "--no-index", "-z", "--stdin"]
    const matched = await gitList(args, { ...store.on(rules), input: nulSeparated(rest), accept: [1] })
    for (const path of matched) found.add(path.slice(2))
    for (const path of rest.map((each) => each.slice(2))) (found.has(path) ? ignored : visible).add(path)
    return found
  }
}

async function excludeFiles(root: string): Promise<string[]> {
  const [configured, local] = await Promise.all([
    git(["config", "--path", "core.excludesFile"], { cwd: root, accept: [1] }),
    git(["rev-parse", "--git-path", "info/exclude"], { cwd: root }),
  ])
  const standard = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore")
  return [resolve(root, configured || standard), resolve(root, local)]
}
