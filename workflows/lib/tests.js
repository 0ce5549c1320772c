// Reads what a test runner printed.

/** How the usual runners name a test that failed. */
const FAILED_TEST = /^\s*((FAIL|(SUB)?FAILED|SUBFAIL|ERROR|not ok|--- FAIL)\b|[✗✖×●] |\d+\) |rspec \.\/).*\w.*|^test .* FAILED$/gm
const NONE_RAN = /no tests ran in |^No tests? (files )?found, exiting with code 1|^Ran 0 tests|Interrupted: .* during collection|^ImportError: Failed to import test module(?=[^]{0,4000}^Ran 1 test )/m

const STOPPED = /stopping after \d+ failures/
const FAILS_FAST = /\s--?(fail-?fast|bail)\b|\bunittest\b.*\s-[a-z]*f[a-z]*(\s|$)/

export function outputOf({ stdout, stderr }) {
  const all = `${stdout}\n${stderr}`.trim()
  return all.length > 3000 ? `${all.slice(0, 1500)}\n[…]\n${all.slice(-1500)}` : all
}

/** Without what differs between two runs of one failure: colours, the copy's name, times, and places in files. */
export const steady = ({ stdout, stderr }) =>
  `${stdout}\n${stderr}`.replace(/\x1b\[[\d;]*m|copies[\\/]\w{8}|0x[\da-f]+|(?<![\d.])[\d.]+ ?m?s\b|duration_ms:? [\d.]+|(\d\d)?:\d+|(line|not ok) \d+/g, (_, __, word) => word ?? '')

// Counts, as in unittest's "FAILED (errors=2)", change when a test is mended.
const failedTests = (result) => (steady(result).match(FAILED_TEST) ?? []).map((line) => line.trim()).filter((line) => !/^FAILED \(/.test(line))

/** Why a later run of the command cannot be compared with this one, if it cannot. */
export function whyNoBaseline(command, result) {
  const output = steady(result)
  if (result.exitCode === 124) return 'takes too long'
  if (result.exitCode > 124 || NONE_RAN.test(output)) return 'runs no test'
  if (result.ok) return undefined
  const stopsEarly = STOPPED.test(output) || FAILS_FAST.test(command) || (/to rerun pass/.test(output) && !command.includes('--no-fail-fast'))
  if (stopsEarly) return 'stops at the first failure'
  return failedTests(result).length > 0 ? undefined : 'fails, and does not list the failed tests'
}

/** Whether something fails that did not in the `baseline`. */
export function isWorse(result, baseline) {
  const known = new Set(failedTests(baseline))
  return !result.ok && (baseline.ok || !!whyNoBaseline('', result) || failedTests(result).some((line) => !known.has(line)))
}
