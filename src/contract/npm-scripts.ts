/** The keys of a `package.json` that set up a test runner or a linter. */
export const RUNNER_KEYS = ["jest", "mocha", "ava", "vitest", "c8", "nyc", "tap", "eslintConfig", "eslintIgnore"]

export const RUNS_SCRIPTS = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|--run)$/

/** The scripts of a `package.json` that the words of some commands run, and those that these run in turn. */
export function scriptsRun(manifest: string, words: string[]): Map<string, string> {
  const scripts = new Map(Object.entries(fieldsOf(manifest).scripts ?? {}))
  const reached = new Map<string, string>()
  const names = new Set(words.some((word) => RUNS_SCRIPTS.test(word)) ? words : [])
  if (names.has("t")) names.add("test")
  for (const name of names) {
    // As in `run-s test:*` and `concurrently npm:test:*`.
    const prefix = /^(?:npm:)?(\w[\w:-]*)\*+$/.exec(name)?.[1]
    if (prefix) for (const script of scripts.keys()) if (script.startsWith(prefix)) names.add(script)
    for (const script of [`pre${name}`, name, `post${name}`].filter((each) => scripts.has(each))) {
      reached.set(script, String(scripts.get(script)))
      for (const word of wordsOf([String(scripts.get(script))])) names.add(word)
    }
  }
  return reached
}

/** The keys of a JSON object; none if the text is anything else. */
export function fieldsOf(text: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(text.replace(/^\uFEFF/, "")) }
  } catch {
    return {}
  }
}

/** The words of shell commands, without quotes or a leading `./`. */
export function wordsOf(commands: string[]): string[] {
  return commands.flatMap((command) => command.split(/[\s;&|()<>"'=]+/)).map((word) => word.replace(/^\.\//, ""))
}
