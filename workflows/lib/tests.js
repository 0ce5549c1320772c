// Reads what a test runner printed.

/** How the usual runners name a test that failed. */
const FAILED_TEST = /^\s*((FAIL|FAILED|ERROR|not ok|--- FAIL)\b|[✗✖×●] |\d+\) |rspec \.\/).*\w.*|^test .* FAILED$/gm
const NONE_RAN = /no tests ran in |^No tests? (files )?found, exiting with code 1|^Ran 0 tests|Interrupted: .* during collection|^ImportError: Failed to import test module(?=[^]{0,4000}^Ran 1 test )/m

export function outputOf({ stdout, stderr }) {
  const all = `${stdout}\n${stderr}`.trim()
  return all.length > 3000 ? `${all.slice(0, 1500)}\n[…]\n${all.slice(-1500)}` : all
}

/** Without what differs between two runs of one failure: colours, the copy's name, times, and places in files. */
export const steady = ({ stdout, stderr }) =>
  `${stdout}\n${stderr}`.replace(/\x1b\[[\d;]*m|copies[\\/]\w{8}|0x[\da-f]+|(?<![\d.])[\d.]+ ?m?s\b|duration_ms:? [\d.]+|(\d\d)?:\d+|(line|not ok) \d+/g, (_, __, word) => word ?? '')

// Counts, as in unittest's "FAILED (errors=2)", change when a test is mended.
const failedTests = (result) => (steady(result).match(FAILED_TEST) ?? []).map((line) => line.trim()).filter((line) => !/^FAILED \(/.test(line))

/** Whether tests ran, and passed or named their failures, so that a later run can be compared with this one. */
export const isBaseline = (result) => result.exitCode < 124 && !NONE_RAN.test(steady(result)) && (result.ok || failedTests(result).length > 0)

/** Whether something fails that did not in the `baseline`. */
export function isWorse(result, baseline) {
  const known = new Set(failedTests(baseline))
  return !result.ok && (baseline.ok || !isBaseline(result) || failedTests(result).some((line) => !known.has(line)))
}
