import { parse, relative, sep } from "node:path"
import { ancestorsOf, isInside } from "../../script/find/files.ts"
import type { Rule } from "../driver.ts"
import { matches, ruleFor } from "./rules.ts"

/**
 * The rules to put after `rules` so that each file is judged as before, now that the host names it from another folder.
 * Each way that a name can now begin gets all the rules again, and the longest beginning comes last.
 */
export function rebased(rules: Rule[], { from, to, project }: { from: string; to: string; project: string }): Rule[] {
  if (from === to) return []
  const asPrefix = (path: string) => path && `${path.replaceAll(sep, "/").replace(/\/$/, "")}/`
  const folders = new Set([to, from].flatMap(ancestorsOf).filter((folder) => isInside(project, folder)))
  const prefixes = [
    { now: asPrefix(parse(to).root), was: asPrefix(parse(to).root) },
    // What is outside a session's repository goes by its whole path.
    ...[...folders].flatMap((folder) =>
      [relative(to, folder), folder].map((now) => ({ now: asPrefix(now), was: asPrefix(relative(from, folder)) })),
    ),
  ].sort((a, b) => a.now.length - b.now.length)
  return ["read", "edit"].flatMap((permission) => {
    const all = [ruleFor("*", "ask"), ...rules].filter((rule) => matches(permission, rule.permission))
    const own = all.slice(all.findLastIndex(({ pattern }) => pattern === "*"))
    if (own.length === 1) return []
    return prefixes.flatMap(({ now, was }) =>
      own.flatMap(({ pattern, action }) =>
        restsOf(pattern, was).map((rest) => ({ permission, pattern: now + rest, action })),
      ),
    )
  })
}

/** Wildcards that together match whatever may follow `prefix` in a text that matches `wildcard`. */
function restsOf(wildcard: string, prefix: string): string[] {
  const pattern = wildcard.replaceAll("\\", "/").replace(/\*+/g, "*")
  const rests: string[] = []
  for (let at = 0; at <= pattern.length; at++) {
    // A star may match the end of the prefix and the start of the rest.
    const head = pattern.slice(0, pattern[at] === "*" ? at + 1 : at)
    if (pattern[at - 1] !== "*" && matches(prefix, head)) rests.push(pattern.slice(at))
  }
  return rests
}
