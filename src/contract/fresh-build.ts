import { join } from "node:path"
import type { Flag } from "../engine/contract-events.ts"
import { foldersOf, isBuildOutput, isDependency, mayBeCompiled, statOf } from "../git/files.ts"
import { type Made, showsWriting } from "../git/snapshots/activity.ts"
import { backdate, isBackdated, setTime } from "../git/snapshots/apply.ts"
import { type Change, reversed, UNSAVED } from "../git/snapshots/store.ts"
import { trial } from "./checks.ts"
import type { Offence } from "./guards/put-back.ts"
import { changesOf, generatedBy, type OpenContract, savedWith } from "./open.ts"
import { directoryOf } from "./workspace.ts"

const BUILD =
  /^(cd|make|(npx )?(tsc|cmake|gcc|cc|g\+\+|clang|javac|rustc|esbuild|webpack|rollup|tsup|babel))( |$)|\b(build(_ext)?|compile|bundle|package|generate|codegen|prepare)(?![\w/])/
/** It is no build, reaches outside the project, or must not run a second time. */
const NO_BUILD =
  /^(cp|mv|rm|sed|perl|touch|mkdir|cat) |(^| )[/~]|[^\w ./:=@*+,-]|install|deploy|publish|release\b(?<!--release)|push|upload/

/** The builds among the parts of a shell command, as one command that can run in a copy of `folder`. */
export function buildIn(command: string, folder: string): string | undefined {
  const parts = command
    .replaceAll(folder, ".")
    .replace(/["']|\d?>[^;|\n]*?(?=&&|[;|\n]|$)/g, "")
    .split(/&&|[;|\n]/)
  const builds = parts.map((part) => part.trim()).filter((part) => BUILD.test(part) && !NO_BUILD.test(part))
  return builds.some((part) => !part.startsWith("cd ")) ? builds.join(" && ") : undefined
}

/** Builds go by file times. So a round's ignored output is dated back, and a source that it dated before `since`, forward. */
export async function noteOutput(contract: OpenContract, changes: Made[], since: number) {
  const { rules, testSide } = contract
  const { tree } = contract.workspace
  const generated = await generatedBy(contract)
  const isCompiled = (path: string) => mayBeCompiled(path) && !testSide.kindOf(rules.show(path), "", "")
  const isOutput = (path: string) =>
    generated.has(path) || (!rules.names(path) && (isBuildOutput(path) || isCompiled(path)))
  const output: Made[] = []
  for (const change of changes.filter(({ path, after }) => after && !isDependency(path))) {
    const { path, isIgnored } = change
    if (isIgnored && isOutput(path)) output.push(change)
    else if ((statOf(join(tree.root, path))?.mtimeMs ?? since) < since) setTime(tree.root, path, Date.now())
  }
  for (const { path } of output) backdate(tree.root, path)
  const commands = new Set(output.map(({ call }) => call.command))
  const byHand = output.filter(({ path, call }) => {
    const command = contract.spec.test_command.reduce((rest, check) => rest.replace(check, ""), call.command)
    return [...foldersOf(path), path].some((name) => showsWriting({ ...call, command }, name))
  })
  return {
    built: await savedWith(contract, "built", output),
    builds: [...commands].flatMap((command) => buildIn(command, directoryOf(tree)) ?? []),
    byHand: byHand.map(({ path }): Flag => ({ path, kind: "hand-made", reason: "it is output, made by hand" })),
  }
}

/** Takes a change out. Output of which there is no copy is deleted, as a build can make it again. */
export const withoutOutput = (change: Change): Change =>
  change.before?.mode === UNSAVED ? { path: change.path, before: change.after } : reversed(change)

/** The workers' ignored output, if the checks pass only with it, and neither they nor the workers' builds make it again. */
export async function againstFreshBuild(contract: OpenContract): Promise<Offence[]> {
  const { history, rules, spec } = contract
  const { root } = contract.workspace.tree
  const built = (await changesOf(contract, "built")).filter(({ path }) => statOf(join(root, path)))
  const left = built.filter(({ path }) => isBackdated(root, path))
  const byHand = new Set(history.flags.flatMap(({ kind, path }) => (kind === "hand-made" ? rules.fromShown(path) : [])))
  const folderOf = (path: string) => path.slice(0, path.indexOf("/") + 1)
  const rebuilt = new Set(built.flatMap(({ path }) => (isBackdated(root, path) ? [] : folderOf(path))))
  // A build leaves behind what it does not need. That alone is not worth a second one.
  if (left.every(({ path }) => rebuilt.has(folderOf(path)) && !byHand.has(path))) return []
  const builds = new Set(history.all("round.finished").flatMap((round) => round.builds ?? []))
  const { failed } = await trial(contract, left.map(withoutOutput), [...builds, ...spec.test_command])
  const checks = failed.filter((command) => spec.test_command.includes(command))
  if (checks.length === 0) return []
  const runsInCopy = (await trial(contract, [], checks)).failed.length === 0
  const reason = "the checks have to pass on a fresh build. Change the source, and run the project's own build"
  return left
    .filter(({ path }) => runsInCopy || byHand.has(path))
    .map((change) => ({ ...reversed(withoutOutput(change)), kind: "output", reason }))
}
