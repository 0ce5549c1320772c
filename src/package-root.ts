import { readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

/** The installed package. Only this file may use `import.meta.url`: a bundle pins it to this file's address. */
export const packageRoot = fileURLToPath(new URL("..", import.meta.url))

export const packageVersion = (): string => JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")).version
