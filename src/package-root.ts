import { join } from "node:path"
import { fileURLToPath } from "node:url"

/** The installed package. Only this file may use `import.meta.url`: the Node bundle pins it to this file's address. */
export const packageRoot = fileURLToPath(new URL("..", import.meta.url))

/**
 * Loads a file of `src` when the plugin first needs it. OpenCode 2 reads every file that a literal import leads to
 * at start-up, and forgets them for each new project, so that what is imported later gets other copies of our classes.
 */
export function importLater<Module>(path: string): Promise<Module> {
  return import(join(packageRoot, "src", path))
}
