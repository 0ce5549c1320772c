export const WORKFLOW_AGENT = "workflow"

/** For judges and for steps with `tools: []`. With its own prompt and no tools, a request is 0.5 KB rather than 25. */
export const LEAN_AGENT = {
  name: "workflow-think",
  prompt: "You do one step of a workflow. Answer what is asked, in full, with no preamble.",
}
