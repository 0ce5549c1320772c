import { execFileSync, spawn } from "node:child_process"
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, it, vi } from "vitest"
import { quoteCommand } from "../../src/engine/steps/quote.ts"
import { MAX_OUTPUT_BYTES, runShell } from "../../src/runs/shell.ts"
import { simulate } from "../../src/testing.ts"
import { processMark } from "../../src/util/process-mark.ts"

const never = new AbortController().signal
const cwd = mkdtempSync(join(tmpdir(), "shell-"))

describe("a tagged template", () => {
  it("keeps any value literal, wherever it stands among quotes", () => {
    const places = [
      ["printf %s ", ""],
      ['printf %s "', '"'],
      ["printf %s '", "'"],
      ['printf %s "$(printf %s ', ')"'],
      ['printf %s "$(printf %s "', '")"'],
      ['printf %s "$unset', '"'],
      ["printf %s $unset", ""],
      ["case a in a) printf %s ", ";; esac"],
      ["[[ a ]] && : $((1)) <<END\nit's\nEND\nprintf %s ", ""],
      ["cat <(printf %s ", ")"],
      [": 中😀; printf %s ", ""],
      ["# it's a note\nv=", '; printf %s "$v"'],
    ]
    const value = fc.array(fc.constantFrom(..."'\"`$()\\;&|<>*~#! \na中{}=-", "$(echo x)"), { maxLength: 8 })
    fc.assert(
      fc.property(fc.constantFrom(...places), value, (pieces, parts) => {
        const text = parts.join("").replace(/\n+$/, "")
        expect(execFileSync("bash", ["-c", quoteCommand(pieces, [[text]])], { cwd, encoding: "utf8" })).toBe(text)
      }),
      { seed: 1, numRuns: 250 },
    )
  })

  it.each(["cat <<END\n", "echo `echo ", "echo $(( ", "echo \\", "echo $", "true # ", "[[ 1 -eq "])(
    "refuses a value after %j, where no quoting is safe",
    (piece) => expect(() => quoteCommand([piece, ""], [["x"]])).toThrow("cannot safely quote"),
  )

  it.each([
    ["cat <<END\n", "\nEND"],
    ["cat <<'END'\n", "\nEND"],
    ["echo `echo ", "`"],
    ['echo "$(( $(echo ', ') ))"'],
    ["echo $[", "]"],
    ["a[", "]=1"],
    ["echo $'", "'"],
    ["echo $".concat("{a:-"), "}"],
    ["for ((i=", ";;)); do :; done"],
    ["echo $(true # ", "\n)"],
    ["[[ 1 -eq ", " ]]"],
    ['echo "', ""],
  ])("refuses a value between %j and %j", (...pieces) => {
    expect(() => quoteCommand(pieces, [["x"]])).toThrow("cannot safely quote")
  })

  it("spreads a list into words, and leaves backslashes to the shell", async () => {
    const source = ["return (await sh`grep 'a\\|b' $", "{['x y', 'z']}`).stdout"].join("")
    expect((await simulate(source, { sh: (command) => command })).result).toBe("grep 'a\\|b' 'x y' z")
  })
})

describe("a command", () => {
  const TREE = (file: string) => `sleep 60 & a=$!; set -m; sleep 60 & echo $a $! > ${file}; wait`
  const pidsIn = (file: string) =>
    vi.waitFor(() => {
      const pids = readFileSync(join(cwd, file), "utf8").trim().split(" ").map(Number)
      expect(pids).toHaveLength(2)
      return pids
    }, 20_000)
  const allEnd = (pids: number[]) => vi.waitFor(() => expect(pids.filter(processMark)).toEqual([]), 10_000)

  it("gives its exit code and both streams, and reads no input", async () => {
    const result = await runShell("cat; echo out; echo err >&2; exit 3", { cwd }, never)
    expect(result).toEqual({ exitCode: 3, stdout: "out\n", stderr: "err\n", ok: false })
  })

  it("keeps both ends of a flood", async () => {
    const { stdout } = await runShell("echo first; yes | head -c 30000000; echo last", { cwd }, never)
    expect(stdout).toMatch(/^first\n[y\n]+\[… 29000011 bytes cut …\][y\n]+last\n$/)
    expect(stdout.length).toBeLessThan(MAX_OUTPUT_BYTES + 100)
  })

  it("ends with its whole tree on a time-out", async () => {
    const result = await runShell(TREE("timed"), { cwd, timeoutMs: 1000 }, never)
    expect(result).toMatchObject({ exitCode: 124, ok: false })
    await allEnd(await pidsIn("timed"))
  })

  it("ends with its whole tree on a stop", async () => {
    const stop = new AbortController()
    const running = runShell(TREE("stopped"), { cwd }, stop.signal)
    const pids = await pidsIn("stopped")
    stop.abort(new Error("stop"))
    await expect(running).rejects.toThrow("stop")
    await allEnd(pids)
  })

  it("ends when the process that ran it is killed", async () => {
    const code = `import { runShell } from "./src/runs/shell.ts"
      await runShell("sleep 60 & echo $$ $! > orphan; wait", { cwd: process.argv[1] }, new AbortController().signal)`
    const runner = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", code, cwd])
    await vi.waitFor(() => expect(existsSync(join(cwd, "orphan"))).toBe(true), 30_000)
    const pids = await pidsIn("orphan")
    runner.kill("SIGKILL")
    await allEnd(pids)
  })
})

it("a command reads no ~/.bashrc, which could hide an activated environment", async () => {
  writeFileSync(join(cwd, ".bashrc"), "echo read")
  const { stdout } = await runShell("echo ran", { cwd, env: { HOME: cwd, SHLVL: "0" } }, never)
  expect(stdout).toBe("ran\n")
})
