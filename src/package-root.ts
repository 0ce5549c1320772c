import { fileURLToPath } from "node:url"

/** The installed package. Only this file may use `import.meta.url`: the Node bundle pins it to this file's address. */
export const packageRoot = fileURLToPath(new URL("..", import.meta.url))
