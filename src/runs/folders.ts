import { createHash } from "node:crypto"
import { existsSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { basename, join, relative } from "node:path"
import * as z from "zod/mini"
import { namesIn } from "../git/files.ts"
import { isInside, projectRoot } from "../script/find/files.ts"
import { logError } from "../util/log.ts"

/** What tells a project's folder from its copies, wherever it is. */
const Identity = z.object({
  /** Its inode and the time of its creation. A rename keeps them, and a copy has its own. */
  folder: z.string(),
  device: z.string(),
  /** When git made the repository. A move to another disk keeps only this. */
  repository: z.optional(z.number()),
})
type Identity = z.infer<typeof Identity>

/** In `project.json`, beside the runs. */
const Project = z.object({ root: z.string(), formerRoots: z.array(z.string()), identity: Identity })
type Project = z.infer<typeof Project>

export const dataFolder = () =>
  join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode-workflow")

/** Where a project's runs are kept: in the user's data folder, so never in a commit. It stays when the project moves. */
export function projectFolder(directory: string): string {
  const root = realpathSync(projectRoot(directory))
  const identity = identityOf(root)
  const folder = findFolder(root, identity)
  const known = projectIn(folder)
  if (!existsSync(folder) || (known?.root === root && known.identity.folder === identity.folder)) return folder
  const formerRoots = known ? [known.root, ...known.formerRoots].filter((former) => former !== root) : []
  save(folder, { root, formerRoots, identity })
  return folder
}

/** Where a path that a run has recorded is now, if the project that `directory` is in has moved since. */
export function relocated(path: string, directory: string): string {
  const project = projectIn(projectFolder(directory))
  if (!project || (isInside(project.root, path) && existsSync(path))) return path
  const former = project.formerRoots.find((root) => isInside(root, path))
  return former ? join(project.root, relative(former, path)) : path
}

function findFolder(root: string, identity: Identity): string {
  const data = dataFolder()
  const name = `${basename(root).slice(0, 40)}-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`
  const usual = join(data, name)
  const there = projectIn(usual)
  if (there?.root === root && there.identity.folder === identity.folder) return usual
  const others = namesIn(data).flatMap((name) => {
    const project = projectIn(join(data, name))
    return project ? { ...project, folder: join(data, name) } : []
  })
  const isIt = (project: Project) => isSame(project.identity, identity) && (project.root === root || hasLeft(project))
  // A project that is cloned again in the same place keeps its runs.
  const found = others.find(isIt) ?? others.find((project) => project.root === root)
  if (found) return found.folder
  // The usual name may have gone with a project that was here before.
  let free = usual
  for (let number = 2; projectIn(free); number++) free = `${usual}-${number}`
  return free
}

function identityOf(root: string): Identity {
  const { ino, birthtimeMs, dev } = statSync(root, { bigint: true })
  const description = join(root, ".git", "description")
  const repository = existsSync(description) ? Math.floor(statSync(description).mtimeMs) : undefined
  return { folder: `${ino} ${birthtimeMs}`, device: `${dev}`, repository }
}

function isSame(a: Identity, b: Identity): boolean {
  return a.folder === b.folder || (a.device !== b.device && a.repository !== undefined && a.repository === b.repository)
}

function hasLeft({ root, identity }: Project): boolean {
  return !existsSync(root) || identityOf(root).folder !== identity.folder
}

function projectIn(folder: string): Project | undefined {
  try {
    return Project.parse(JSON.parse(readFileSync(join(folder, "project.json"), "utf8")))
  } catch {
    return undefined
  }
}

/** On a full disk, runs must still be listed and pruned. */
function save(folder: string, project: Project): void {
  const draft = join(folder, `project.json.${process.pid}`)
  try {
    writeFileSync(draft, JSON.stringify(project), { mode: 0o600 })
    renameSync(draft, join(folder, "project.json"))
  } catch (error) {
    logError(`The project's place could not be recorded in ${folder}`, error)
  }
}
