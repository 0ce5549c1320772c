import { counted, joined } from "../report/format.ts"
import { workflowsText } from "../report/workflows.ts"
import { type Diagnostic, formatDiagnostic, ScriptError } from "../script/diagnostics/diagnostic.ts"
import { findScript, listScripts } from "../script/find/find.ts"
import { loadScript } from "../script/load.ts"
import type { Script } from "../script/script.ts"
import { mermaid } from "../script/views/mermaid.ts"
import { tree } from "../script/views/tree.ts"
import { oneLine, plain } from "../util/text.ts"
import type { Flags } from "./flags.ts"
import { EXIT, print, printJson, say } from "./output.ts"

function tell(diagnostics: Diagnostic[], { entry, modules }: Script): void {
  for (const diagnostic of diagnostics) say(formatDiagnostic(diagnostic, [entry, ...modules]))
}

export function list({ json }: Flags): void {
  const scripts = listScripts(process.cwd())
  if (json) printJson(scripts)
  else print(workflowsText(scripts))
}

export async function check(names: string[], { json }: Flags): Promise<void> {
  const directory = process.cwd()
  const paths =
    names.length > 0 ? names.map((name) => findScript(name, directory)) : listScripts(directory).map(({ path }) => path)
  const diagnostics: Diagnostic[] = []
  const costs: Record<string, string> = {}
  for (const path of paths) {
    try {
      const script = await loadScript(path, directory)
      diagnostics.push(...script.warnings)
      tell(script.warnings, script)
      const warned = script.warnings.length > 0 && `with ${counted(script.warnings.length, "warning")}`
      if (!json) print(joined([`${plain(path)}: ok`, warned], ", "))
      if (names.length === 0) continue
      costs[path] = (await import("../runs/cost-text.ts")).costText(script, directory)
      if (!json) print(costs[path])
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error
      diagnostics.push(...error.diagnostics)
      say(error.message)
      process.exitCode = EXIT.usage
    }
  }
  if (json) printJson({ ok: process.exitCode !== EXIT.usage, paths, diagnostics, costs })
}

export async function plan(name: string, flags: Flags & { mermaid?: boolean }): Promise<void> {
  const script = await loadScript(findScript(name, process.cwd()), process.cwd())
  const { meta, entry, plan } = script
  tell(script.warnings, script)
  if (flags.json) printJson({ meta, path: entry.path, ...plan })
  else if (flags.mermaid) print(mermaid(plan))
  else print(`${joined([oneLine(meta.name, 80), oneLine(meta.description, 200)], ": ")}\n${tree(plan, entry.path)}`)
}
