/** In a host that the CLI started: what the variables that it set had been, as JSON pairs. */
export const ORIGINALS = "OPENCODE_WORKFLOW_ORIGINALS"

/** For version 1's `shell.env` hook, so that a worker's shell sees neither the CLI's password nor its overrides. */
export function restoreUserEnvironment(env: Record<string, string | undefined>): void {
  const originals: [string, string | null][] = JSON.parse(process.env[ORIGINALS] ?? "[]")
  for (const [name, value] of originals) env[name] = value ?? undefined
}
