import { tui } from "./v1.ts"
import { setup } from "./v2.ts"

/** OpenCode 1 calls `tui`, and OpenCode 2 calls `setup`. */
export default { id: "opencode-workflow-plugin", tui, setup }
