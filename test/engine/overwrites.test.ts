import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { gate } from "../bed/wait.ts"
import { called, finish, problemsOf } from "./harness.ts"

type Calls = [tool: string, input: object][]
const file = { filePath: "a.txt" }

/** The second step makes its calls once the first has made its own. */
async function problems(source: string, first: Calls, second: Calls) {
  const firstDone = gate()
  const run = await finish(source, {
    async turn({ text, watch }) {
      if (text === "second") await firstDone.opened.then(() => sleep(3))
      for (const [tool, input] of text === "first" ? first : second) watch.called(called(tool, input))
      firstDone.open()
      return sleep(3, "ok")
    },
  })
  return problemsOf(run)
}

const TOGETHER = "await parallel([agent('first'), agent('second')])"

it.each<[Calls, Calls]>([
  [[["write", file]], [["write", { path: `${process.cwd()}/a.txt` }]]],
  [[["edit", file]], [["bash", { command: "echo b > ./a.txt" }]]],
  [[["bash", { command: "make &>> a.txt" }]], [["bash", { command: "make &> a.txt" }]]],
  [[["bash", { command: "echo a >> a.txt" }]], [["apply_patch", { patchText: "*** Add File: a.txt\n+b" }]]],
])("after %j, a parallel step's %j is reported as a lost edit", async (first, second) => {
  expect(await problems(TOGETHER, first, second)).toMatch(/^It overwrote a\.txt.*"first"/)
})

it.each<[string, Calls]>([
  ["an edit", [["edit", file]]],
  ["another file", [["write", { filePath: "b.txt" }]]],
  ["another folder's file", [["bash", { command: "cd sub && echo b > a.txt" }]]],
  [
    "a write after a fresh read",
    [
      ["read", file],
      ["write", file],
    ],
  ],
])("%s loses nothing of a parallel step's", async (_, second) => {
  expect(await problems(TOGETHER, [["write", file]], second)).toBe("")
})

it("a later step may replace what an earlier one wrote", async () => {
  expect(await problems("await agent('first')\nawait agent('second')", [["write", file]], [["write", file]])).toBe("")
})
