import type { StepKind } from "../events.ts"
import { agentStep } from "./agent.ts"
import { askStep } from "./ask.ts"
import { chatStep, pastReviewStep } from "./chat.ts"
import { contractStep } from "./contract.ts"
import { fileInfoStep } from "./file-info.ts"
import { judgeStep } from "./judge.ts"
import { shellStep } from "./shell.ts"
import type { MakeStep } from "./step.ts"

export const makeStep: MakeStep<StepKind> = (request, context) => {
  switch (request.kind) {
    case "agent":
      return agentStep(request, context)
    case "judge":
      return judgeStep(request, context)
    case "sh":
      return shellStep(request, context)
    case "files":
      return fileInfoStep(request, context)
    case "chat":
      return (request.review === undefined ? chatStep : pastReviewStep)(request, context)
    case "ask":
      return askStep(request, context)
    case "contract":
      return contractStep(request, context)
  }
}
