// The words for a run's work, in a terminal.

import { RunStore } from "../runs/store.ts"
import type { Flags, RunFlags } from "./flags.ts"
import { printBytes, printJson, say, tell } from "./output.ts"

const place = () => [new RunStore(process.cwd()), process.cwd()] as const

export async function diff(run: string | undefined, label: string | undefined, { json }: Flags): Promise<void> {
  const { runId, patch, notes } = await (await import("../runs/diff.ts")).diffRun(...place(), { run, label })
  if (json) return printJson({ runId, patch: patch.toString(), notes })
  for (const note of notes) say(note)
  printBytes(patch)
}

export async function commit(run: string | undefined, flags: Flags & { message?: string }): Promise<void> {
  tell(await (await import("../runs/commit.ts")).commitRun(...place(), run, flags.message), flags)
}

export async function undo(
  run: string | undefined,
  label: string | undefined,
  flags: Flags & { anyway?: boolean },
): Promise<void> {
  tell(await (await import("../runs/undo.ts")).undoRun(...place(), { run, label, anyway: flags.anyway }), flags)
}

export async function apply(run: string | undefined, label: string | undefined, flags: Flags): Promise<void> {
  tell(await (await import("../runs/apply.ts")).applyRun(...place(), run, label), flags)
}

export async function also(words: string[], { to, ...flags }: RunFlags & { to?: string }): Promise<void> {
  const { addWish, untilStarted } = await import("../runs/also.ts")
  const store = new RunStore(process.cwd())
  const run = /^\d{8}-\S+$/.test(words[0] ?? "") ? words.shift() : undefined
  if (!run) await untilStarted(store)
  const { runId, said } = await addWish(store, { run, text: words.join(" "), to })
  if (said) tell(said, flags)
  else await (await import("./run.ts")).resume(runId, flags)
}
