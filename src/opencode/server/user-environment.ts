/** In a host that the CLI started: what the variables that it set had been, as JSON pairs. */
export const ORIGINALS = "OPENCODE_WORKFLOW_ORIGINALS"

/** For version 1's `shell.env` hook, so that a worker's shell sees neither the CLI's password nor its overrides. */
export function restoreUserEnvironment(env: Record<string, string | undefined>): void {
  const originals: [string, string | null][] = JSON.parse(process.env[ORIGINALS] ?? "[]")
  for (const [name, value] of originals) env[name] = value ?? undefined
}

/** Where npm gets OpenCode's own packages. See `installVariables`. */
export const SCOPE_REGISTRY = "npm_config_@opencode-ai:registry"

/** What the user had set it to, if the CLI has replaced it. npm passes over a variable that is empty. */
export function usersRegistry(): Record<string, string> {
  const env: Record<string, string | undefined> = {}
  restoreUserEnvironment(env)
  return SCOPE_REGISTRY in env ? { [SCOPE_REGISTRY]: env[SCOPE_REGISTRY] ?? "" } : {}
}
