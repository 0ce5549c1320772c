import { mkdirSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

/** What spares CPU in tests. The demo and the benchmark do without it, and so run OpenCode as a user has it. */
export const ECONOMY = {
  /** OpenCode runs git several times for each request, for `/undo`. A project's `snapshot: true` brings that back. */
  config: { snapshot: false },
  env: {
    // A test's host ends before the top tiers of Bun's compiler have paid for themselves.
    BUN_JSC_useFTLJIT: "0",
    BUN_JSC_useOMGJIT: "0",
    // Version 1 goes through its catalogue of every provider's models for each project, which takes a second.
    OPENCODE_MODELS_PATH: fileURLToPath(new URL("no-models.json", import.meta.url)),
  },
}

/** Lets every home of a test run use one cache of the plugin's bundles, so that each is built once. */
export function shareBundles(cache: string): void {
  const shared = join(tmpdir(), "bundles")
  for (const folder of [shared, cache]) mkdirSync(folder, { recursive: true })
  symlinkSync(shared, join(cache, "opencode-workflow"))
}
