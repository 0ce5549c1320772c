import { readdirSync, readFileSync } from "node:fs"
import { basename, join } from "node:path"

const folder = join(import.meta.dirname, "fixtures")

/** Long scripts of the kinds that people write. Each runs with no args. */
export const SCRIPTS = readdirSync(folder).map((file) => ({
  name: basename(file, ".js"),
  source: readFileSync(join(folder, file), "utf8"),
}))
