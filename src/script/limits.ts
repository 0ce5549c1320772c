/** For a script and its imports together. */
export const MAX_BYTES = 2 ** 20
export const MAX_FILES = 200
/** Levels of the syntax tree, or of a schema. */
export const MAX_DEPTH = 300
/** How many errors, or warnings, are shown. */
export const MAX_DIAGNOSTICS = 20

export const SIZE_LIMIT = `${MAX_BYTES / 2 ** 20} MB in ${MAX_FILES} files`
