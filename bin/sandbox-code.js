// What `#sandbox-code` is when `src` runs unbundled, as in its tests. A bundle holds the two texts themselves.
import { bundle } from "./bundle.js"
import { SOURCES } from "./sources.js"

export const guest = (await bundle(SOURCES.guest)).main
export const thread = (await bundle(SOURCES.thread)).main
