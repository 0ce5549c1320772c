export const WORKFLOW_AGENT = "workflow"

/** Whether a `task()` call starts it. Another plugin's tool may have its own name for the argument. */
export const namesWorkflowAgent = (args: unknown) =>
  ["subagent_type", "agent"].some((name) => Object(args)[name] === WORKFLOW_AGENT)

/** The plugin's hooks give the lean agent this description. By it, a CLI knows that a server has them. */
export const SHAPES_REQUESTS = { description: "Does the steps of a workflow that need no tools." }

/** For judges and for steps with `tools: []`. With its own prompt and no tools, a request is 0.5 KB rather than 25. */
export const LEAN_AGENT = {
  name: "workflow-think",
  /** In version 1's keys, which both versions read from a config. */
  config: {
    prompt: "You do one step of a workflow. Answer what is asked, in full, with no preamble.",
    // A primary agent is left out of the task tool's list, which every chat request carries.
    mode: "primary",
    hidden: true,
    permission: { "*": "deny" },
  },
} as const
