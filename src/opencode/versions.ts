import { UserError } from "../util/errors.ts"

const OLDEST = { 1: "1.19.0", 2: "2.2.0" }
export const VERSIONS_NEEDED = `They need OpenCode ${OLDEST[1]} or later, or for version 2, ${OLDEST[2]} or later: run \`opencode upgrade\`.`

/** What to tell the user of a release that is too old. Development builds, which are `0.0.0-…` or have no number, pass. */
export function tooOld(reported: string): string | undefined {
  const version = reported.match(/\d+\.\d+\.\d+/)?.[0]
  if (!version || version === "0.0.0") return undefined
  const oldest = OLDEST[Number.parseInt(version, 10) < 2 ? 1 : 2]
  const isOlder = version.localeCompare(oldest, "en", { numeric: true }) < 0
  return isOlder ? `OpenCode ${version} is too old for workflows. ${VERSIONS_NEEDED}` : undefined
}

export function requireVersion(reported: string): void {
  const complaint = tooOld(reported)
  if (complaint) throw new UserError(complaint)
}
