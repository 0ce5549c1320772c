import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { livingProcess, processMark } from "../util/process-mark.ts"
import { projectFolder } from "./folders.ts"

const marksFolder = (directory: string) => join(projectFolder(directory), "panels")

/** Says that a TUI shows this project's runs, so that toasts are not needed. Gives the function that takes it back. */
export function markPanel(directory: string): () => void {
  const folder = marksFolder(directory)
  const path = join(folder, processMark(process.pid) ?? "")
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  writeFileSync(path, "")
  return () => rmSync(path, { force: true })
}

export function hasPanel(directory: string): boolean {
  const folder = marksFolder(directory)
  return existsSync(folder) && readdirSync(folder).some(livingProcess)
}
