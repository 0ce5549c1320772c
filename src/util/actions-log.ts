// The runner of GitHub Actions reads both output streams. It takes a line for a command if, after any white space, it
// starts with `::name::`, or if it has `##[name]` anywhere.

/** Puts a backslash into whatever the runner would take for a command. */
export function withoutCommands(text: string): string {
  return text.replace(/(?<=^|[\r\n])([^\S\r\n]*)::(?=[^\r\n]*::)/g, "$1\\::").replaceAll("##[", "##\\[")
}

/** JSON that parses to the same value, and has no command. None of its lines can start with a colon. */
export const jsonWithoutCommands = (json: string) => json.replaceAll("##[", "##\\u005b")
