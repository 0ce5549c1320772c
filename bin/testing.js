import { load } from "./load.js"
import { SOURCES } from "./sources.js"

/**
 * No `await` at the top of the file: in a CommonJS project, tsx cannot import one.
 * @type {typeof import("../types/testing.d.ts").simulate}
 */
export const simulate = async (...args) => (await load(SOURCES.testing)).simulate(...args)
