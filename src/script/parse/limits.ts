/** For a script and its imports together. */
export const MAX_BYTES = 2 ** 20
export const MAX_FILES = 200
/** In one file. Parsing holds up the host, and acorn takes longer over each declaration than over the one before. */
export const MAX_TOKENS = 200_000
export const MAX_DECLARATIONS = 10_000
/** Levels of the syntax tree, or of a schema. */
export const MAX_DEPTH = 300
/** How many errors, or warnings, are shown. */
export const MAX_DIAGNOSTICS = 20

export const SIZE_LIMIT = `${MAX_BYTES / 2 ** 20} MB in ${MAX_FILES} files, each of ${MAX_TOKENS} tokens and ${MAX_DECLARATIONS} declarations`
