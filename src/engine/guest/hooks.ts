/** The parts of the guest that compiled code calls, by their global names. */
export const HOOKS = { lineage: "$$lineage", races: "$$races", texts: "$$texts" }
