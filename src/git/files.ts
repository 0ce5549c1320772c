import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  type Stats,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { dirname, isAbsolute, join, posix, relative, sep } from "node:path"

/** Written by tools as they run. They are never saved, guarded, copied or merged. */
export const CACHES = [
  "__pycache__",
  ".pytest_cache",
  ".mypy_cache",
  ".ruff_cache",
  ".hypothesis",
  ".nyc_output",
  ".eslintcache",
  ".coverage",
  ".DS_Store",
]

const DEPENDENCIES = /(^|\/)(node_modules|site-packages|\.?venv|vendor|bower_components|\.yarn)(\/|$)/

/** It goes by the name alone, so it is only asked of paths that git ignores. */
export const isDependency = (path: string) => DEPENDENCIES.test(path)

/** Nothing if there is no such file, or a folder on the way is closed to us. */
export function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })
  } catch {
    return undefined
  }
}

/** Whether this working tree is on a disk where `a` and `A` name one file, as is usual on macOS and Windows. */
export const ignoresCase = (root: string) => !!statOf(join(root, ".GIT"))

/** Makes `copy` a link to `target`, of the kind that `source` is. On Windows, only a junction needs no privilege. */
export function linkLike(source: string, target: string, copy: string): void {
  const isFolder = existsSync(source) && statSync(source).isDirectory()
  symlinkSync(target, copy, !isFolder ? "file" : isAbsolute(target) ? "junction" : "dir")
}

/** `relative`, spelt as git spells a path: with forward slashes. */
export const pathFrom = (root: string, path: string) => relative(root, path).replaceAll(sep, "/")

/** Empty if there is no such file. */
export function textOf(file: string): string {
  return existsSync(file) && statSync(file).isFile() ? new TextDecoder().decode(readFileSync(file)) : ""
}

/** Of a file that `writeJson` wrote. Nothing if there is none. */
export function readJson<T>(file: string): T | undefined {
  const text = textOf(file)
  return text ? JSON.parse(text) : undefined
}

/** A crash leaves the old file or the new one. */
export function writeJson(file: string, value: object): void {
  const draft = `${file}.${process.pid}`
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  writeFileSync(draft, JSON.stringify(value))
  renameSync(draft, file)
}

/** The file or link at this path, never reached through a link: that could lead out of the tree. */
export function fileAt(root: string, path: string) {
  if (!foldersOf(path).every((folder) => statOf(join(root, folder))?.isDirectory())) return undefined
  const stats = statOf(join(root, path))
  return stats?.isDirectory() ? undefined : stats
}

export function isReadable(root: string, { path, stats }: Found): boolean {
  if (stats.isSymbolicLink() || (stats.mode & 0o444) === 0o444) return true
  try {
    accessSync(join(root, path), constants.R_OK)
    return true
  } catch {
    return false
  }
}

/** Changes whenever the file does: unlike its modification time, its change time cannot be set. */
export function stampOf(stats: Stats | undefined): string {
  return stats ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${stats.mode}` : "none"
}

/** When the path came to be as it is. A deletion leaves its time on the folder. */
export function changedAt(path: string): number {
  return statOf(path)?.ctimeMs ?? (dirname(path) === path ? -1 : changedAt(dirname(path)))
}

export type Found = { path: string; stats: Stats }

/** The files and links at or below `path`, leaving out git's own folders and caches. */
export function* filesBelow(root: string, path: string): Generator<Found> {
  const name = posix.basename(path)
  if (name === ".git" || CACHES.includes(name)) return
  const stats = statOf(join(root, path))
  if (stats?.isFile() || stats?.isSymbolicLink()) yield { path, stats }
  else if (stats?.isDirectory()) {
    for (const child of namesIn(join(root, path))) yield* filesBelow(root, posix.join(path, child))
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
  } catch {
    return []
  }
}

export function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true })
  } catch {
    return []
  }
}

/** `a/b/c` gives `a` and `a/b`. */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))
}

/** Whether the path, or a folder that it is in, is in a list that git gave. */
export function isListed(path: string, listed: ReadonlySet<string>): boolean {
  return listed.has(path) || foldersOf(path).some((folder) => listed.has(`${folder}/`))
}
