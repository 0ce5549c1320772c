import { fileURLToPath } from "node:url"

/** The installed package. Only this file may use `import.meta.url`: a bundle pins it to this file's address. */
export const packageRoot = fileURLToPath(new URL("..", import.meta.url))
