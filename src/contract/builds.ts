import { isBuildOutput } from "../git/files.ts"

const BUILD =
  /^(make|(npx )?(tsc|cmake|gcc|cc|g\+\+|clang|javac|rustc|esbuild|webpack|rollup|tsup|babel))( |$)|\b(build(_ext)?|compile|bundle|package|generate|codegen|prepare)(?![\w/])/
const PREPARES = /^(cd|mkdir -p|source|\.|export) /
/** It writes what the worker chooses, reaches outside the project, or is not plain to read. */
const NO_TOOL =
  /^(cp|mv|rm|ln|sed|perl|awk|touch|cat|echo|printf|tee|dd|tar|unzip|rsync|curl|wget|git|patch|install|find|xargs) |(^| )[/~]|[^\w ./:=@*+,[\]-]/
const RUNS_ONCE = /install|deploy|publish|release\b(?<!--release)|push|upload/
const TOOL =
  /^(\w+=\S* )*(npm|pnpm|yarn|bun|npx|node|python[\d.]*|pip\d?|uv|poetry|maturin|cargo|go|mvn|gradle|dotnet|make|ninja|just|(ba)?sh|\S+\/\S+)( |$)/

/** The simple commands in a shell command, as they would be written in `folder`. */
function partsOf(command: string, folder: string): string[] {
  return command
    .replaceAll(folder, ".")
    .replace(/["']|\$\(nproc\)|\d?>[^;|\n]*?(?=&&|[;|\n]|$)/g, (text) => (text === "$(nproc)" ? "2" : ""))
    .split(/&&|[;|\n]/)
    .map((part) => part.trim().replace(/^mkdir (-p )?/, "mkdir -p "))
}

/** The builds among the parts of a shell command, as one command that can run in a copy of `folder`. */
export function buildIn(command: string, folder: string): string | undefined {
  const builds = partsOf(command, folder).filter(
    (part) => (BUILD.test(part) || PREPARES.test(part)) && !NO_TOOL.test(part) && !RUNS_ONCE.test(part),
  )
  return builds.some((part) => !PREPARES.test(part)) ? builds.join(" && ") : undefined
}

/** Whether a command only runs the project's tools, such as `pip install -e .`, and none of the scripts in `others`. */
export function runsTools(command: string, folder: string, others: string[]): boolean {
  const clearsOutput = (part: string) => part.startsWith("rm -") && part.split(" ").slice(2).every(isBuildOutput)
  const parts = partsOf(command, folder).filter((part) => !clearsOutput(part))
  const namesOther = (part: string) => part.split(" ").some((word) => others.includes(word.replace(/^.*\//, "")))
  const tools = parts.filter((part) => TOOL.test(part) && !/test|check|spec/.test(part))
  return tools.length > 0 && !tools.some(namesOther) && !parts.some((part) => NO_TOOL.test(part))
}
