import { spawn } from "node:child_process"
import { once } from "node:events"
import { expect, onTestFinished, test, vi } from "vitest"
import { livingProcess, processMark } from "../src/util/process-mark.ts"

/** Linux's `ps` answers as that of macOS does. */
const PLATFORMS = process.platform === "linux" ? ["linux", "darwin"] : [process.platform]

test.each(PLATFORMS)("on %s, a mark stands for its process, and not for a later one with its id", async (platform) => {
  const child = spawn(process.execPath, ["-e", "process.stdin.resume()"])
  const pid = child.pid ?? 0
  vi.stubGlobal("process", { ...process, platform })
  onTestFinished(() => void vi.unstubAllGlobals())
  const mark = processMark(pid) ?? ""
  const anHourEarlier = `${pid} ${Number(mark.split(" ")[1]) - 3_600_000}`
  await new Promise((resolve) => setTimeout(resolve, 5))
  expect([mark, anHourEarlier, "", processMark(process.pid) ?? ""].map(livingProcess)).toEqual([
    pid,
    undefined,
    undefined,
    process.pid,
  ])
  child.stdin.end()
  await once(child, "exit")
  expect(livingProcess(mark)).toBeUndefined()
})
