import type { Rule } from "../driver.ts"

type Action = Rule["action"]
const STRICTNESS: Action[] = ["allow", "ask", "deny"]

export const stricter = (a: Action, b: Action): Action => (STRICTNESS.indexOf(a) > STRICTNESS.indexOf(b) ? a : b)

export const ruleFor = (permission: string, action: Action): Rule => ({ permission, pattern: "*", action })

/** Patterns name worktrees, so a host that runs for long would meet new ones without end. */
const MAX_COMPILED = 5000
const compiled = new Map<string, RegExp>()

/** As OpenCode matches: `*` is any text, `?` one character, and `git *` also matches plain `git`. */
export function matches(text: string, wildcard: string): boolean {
  let expression = compiled.get(wildcard)
  if (!expression) {
    const source = wildcard
      .replaceAll("\\", "/")
      .replace(/[.+^${}()|[\]]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".")
      .replace(/ \.\*$/, "( .*)?")
    expression = new RegExp(`^${source}$`, process.platform === "win32" ? "si" : "s")
    if (compiled.size === MAX_COMPILED) compiled.clear()
    compiled.set(wildcard, expression)
  }
  return expression.test(text.replaceAll("\\", "/"))
}

export function evaluate(rules: readonly Rule[], permission: string, pattern: string): Action {
  return (
    rules.findLast((rule) => matches(permission, rule.permission) && matches(pattern, rule.pattern))?.action ?? "ask"
  )
}

/**
 * The rules to put after `base` so that nothing is allowed more than either `base` or `limit` allows it.
 * The last match wins, so `limit` cannot simply be appended: its allows would lift the denials in `base`.
 * Instead each of its rules is crossed with each of `base`.
 */
export function narrow(base: readonly Rule[], limit: readonly Rule[]): Rule[] {
  const added: Rule[] = []
  function add(rule: Rule) {
    const before = [...base, ...added].findLast((earlier) => overlaps(earlier, rule))
    if (before?.action !== rule.action || !covers(before, rule)) added.push(rule)
  }
  for (const outer of limit) {
    // Until something has been taken away, there is nothing for an allow to give back.
    if (outer.action === "allow" && added.length === 0) continue
    if (outer.action === "deny") add(outer)
    else for (const inner of [ruleFor("*", "ask"), ...base]) cross(outer, inner).forEach(add)
  }
  return added.filter((rule, index) => !added.slice(index + 1).some((later) => covers(later, rule)))
}

/** The rules to put after `base` so that what it would ask about is denied. */
export function neverAsking(base: readonly Rule[]): Rule[] {
  return [ruleFor("*", "ask"), ...base].map((rule) => (rule.action === "ask" ? { ...rule, action: "deny" } : rule))
}

/** Where two wildcards overlap in a way that no wildcard can name, the answer errs towards denial. */
function cross(outer: Rule, inner: Rule): Rule[] {
  if (!overlaps(outer, inner)) return []
  const narrower = (a: string, b: string) => (within(a, b) ? a : within(b, a) ? b : undefined)
  const permission = narrower(outer.permission, inner.permission)
  const pattern = narrower(outer.pattern, inner.pattern)
  const action = stricter(outer.action, inner.action)
  if (permission !== undefined && pattern !== undefined) return [{ permission, pattern, action }]
  if (stricter(inner.action, outer.action) === outer.action) return []
  return [{ permission: permission ?? inner.permission, pattern: pattern ?? inner.pattern, action: "deny" }]
}

/** Whether all that matches `inner` also matches `outer`. It may say no wrongly, never yes. */
function within(inner: string, outer: string): boolean {
  if (inner === outer) return true
  const samples = inner.endsWith(" *") ? [inner, inner.slice(0, -2)] : [inner]
  return !outer.includes("?") && samples.every((sample) => matches(sample, outer))
}

function covers(outer: Rule, inner: Rule): boolean {
  return within(inner.permission, outer.permission) && within(inner.pattern, outer.pattern)
}

/** It may say yes wrongly, never no. */
function overlaps(a: Rule, b: Rule): boolean {
  return meets(a.permission, b.permission) && meets(a.pattern, b.pattern)
}

function meets(a: string, b: string): boolean {
  const [first = [], second = []] = [a, b].map((wildcard) =>
    wildcard.replaceAll("\\", "/").replace(/ \*$/, "*").split(/[*?]/),
  )
  if (first.length === 1) return matches(a, b)
  if (second.length === 1) return matches(b, a)
  const [headA = "", headB = "", tailA = "", tailB = ""] = [first[0], second[0], first.at(-1), second.at(-1)]
  return (headA.startsWith(headB) || headB.startsWith(headA)) && (tailA.endsWith(tailB) || tailB.endsWith(tailA))
}
