// Every process inherits these variables, so a run can find what its steps have started, however that was detached.

/** For a worker's commands. OpenCode 2 sets it itself. */
export const SESSION_VARIABLE = "OPENCODE_SESSION_ID"
/** For the commands that the run itself starts. */
export const RUN_VARIABLE = "OPENCODE_WORKFLOW_RUN"
