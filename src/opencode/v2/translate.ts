import type { ModelRef as HostModel, PermissionRuleset } from "@opencode/client"
import type { ModelRef, Rule } from "../driver.ts"

/** In the metadata of a session that does a step. */
export const STEP_MARK = "workflowStep"

/** Tools and permissions that version 2 renamed: version 1's word, then version 2's. */
const RENAMED = [
  ["bash", "shell"],
  ["task", "subagent"],
  ["apply_patch", "patch"],
] as const

export function fromHostWord(word: string): string {
  return RENAMED.find(([, renamed]) => renamed === word)?.[0] ?? word
}

export function toHostWord(word: string): string {
  return RENAMED.find(([old]) => old === word)?.[1] ?? word
}

export function fromHostRules(rules: PermissionRuleset = []): Rule[] {
  return rules.map(({ action, resource, effect }) => ({
    permission: fromHostWord(action),
    pattern: resource,
    action: effect,
  }))
}

export function toHostRules(rules: Rule[]): PermissionRuleset {
  return rules.map(({ permission, pattern, action }) => ({
    action: toHostWord(permission),
    resource: pattern,
    effect: action,
  }))
}

export function fromHostModel({ providerID, id, variant }: HostModel): ModelRef {
  return { providerID, modelID: id, variant: variant === "default" ? undefined : variant }
}

export function toHostModel({ providerID, modelID, variant }: ModelRef): HostModel {
  return { providerID, id: modelID, ...(variant && { variant }) }
}

/** In a message's metadata: the id of the command that it stands for. */
export const MARK = "workflowCommand"
