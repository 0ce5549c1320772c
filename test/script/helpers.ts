import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { onTestFinished } from "vitest"
import { ScriptError } from "../../src/script/diagnostics/diagnostic.ts"
import { parseScript } from "../../src/script/load.ts"

/** A folder with these files, for the length of the test. */
export function folderWith(files: Record<string, string | Uint8Array>): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "script-")))
  onTestFinished(() => rmSync(root, { recursive: true }))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), content)
  }
  return root
}

/** What the checker says of a script, as `severity code`. */
export async function verdictOn(source: string): Promise<string[]> {
  const diagnostics = await parseScript(source).then(
    ({ warnings }) => warnings,
    (error) => (error instanceof ScriptError ? error.diagnostics : Promise.reject(error)),
  )
  return diagnostics.map(({ severity, code }) => `${severity} ${code}`)
}
