import type { RunState } from "../../engine/state.ts"

const SHORTFALLS: Record<RunState["status"], string | undefined> = {
  completed: undefined,
  partial: "The run is partial: some of its work was lost or did not succeed, so the result may be incomplete.",
  failed: "The run failed and has no result. This does not mean that there is nothing to find.",
  stopped: "The run was stopped and has no result. This does not mean that there is nothing to find.",
  running: "The run has not ended and has no result yet.",
}

/** Why a run's result cannot be taken as the whole truth. */
export const shortfall = ({ status }: RunState) => SHORTFALLS[status]
