import type { Conversation, Reply } from "./opencode/chat/conversation.ts"
import { REQUEST_FIELDS } from "./opencode/chat/request.ts"
import type { User } from "./opencode/permissions/user.ts"

interface WorkflowTool {
  description: string
  args: Partial<typeof REQUEST_FIELDS>
  call(conversation: Conversation, args: unknown, approve: User["approve"]): Promise<Reply>
}

/** The tools of the workflow agent, on either OpenCode version. */
export const WORKFLOW_TOOLS: Record<string, WorkflowTool> = {
  "workflow-parse": {
    description: `Plans a workflow and opens its run. Give only what was asked for; with nothing, it lists the workflows.
script: its name or path, or a mark such as <block-1>. args: its input, verbatim; JSON as a value. background: don't wait for it. check: only show the plan, errors and cost. model, max…: as asked, and not in args; maxCost in dollars.
resume, status, pause, stop, show, save: a run id or "last", in place of script. With resume, from: a step to redo; hint: feedback, verbatim. With show, step: which. With save, name.`,
    args: REQUEST_FIELDS,
    call: (conversation, args, approve) => conversation.parse(args, approve),
  },
  "workflow-next": {
    description: "Waits for the next calls to make, or the end.",
    args: {},
    call: (conversation, _args, approve) => conversation.next(approve),
  },
  "workflow-run": {
    description: 'Runs the rest of the open run. Call it only when "next" lists it.',
    args: {},
    call: (conversation, _args, approve) => conversation.runDirect(approve),
  },
}
