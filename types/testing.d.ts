import type { Report, SimulateOptions } from "../src/types.js"

export type * from "../src/types.js"

/** Runs a script's source on the real engine with no OpenCode and no model. Rejects if the script has errors. */
export function simulate(source: string, options?: SimulateOptions): Promise<Report>
