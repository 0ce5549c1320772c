import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

/** Vitest's global set-up. The temp folder and the cache of every test are one folder, which goes when the run ends. */
export default function useTempRoot(): () => void {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "tests-")))
  Object.assign(process.env, { TMPDIR: root, TEMP: root, XDG_CACHE_HOME: join(root, "cache") })
  return () => {
    if (!process.env.KEEP_BED) rmSync(root, { recursive: true, force: true, maxRetries: 3 })
  }
}
