import { expect, test } from "vitest"
import type { Machine } from "../../src/engine/machine.ts"
import { simulatedMachine } from "../../src/runs/simulated.ts"
import { deferred } from "../../src/util/abort.ts"
import { finish } from "./harness.ts"

test("a contract's check runs while every slot is held by a worker that waits for it", async () => {
  const [working, checked] = [deferred(), deferred()]
  const machine: Machine = {
    files: simulatedMachine({}, ".").files,
    isolate: () => Promise.reject(new Error("No step asks for a worktree.")),
    async shell() {
      checked.resolve()
      return { exitCode: 0, stdout: "checked", stderr: "", ok: true }
    },
    async contract(_spec, context) {
      await working.promise
      return {
        value: (await context.shell({ command: "npm test", cwd: "." }, { cwd: "." }, "npm test")).stdout,
        changedFiles: false,
      }
    },
  }
  const turn = () => {
    working.resolve()
    return checked.promise.then(() => "worked")
  }
  const source = `export const meta = { name: "both", description: "A worker and a contract" }
    return parallel([agent("work"), contract({ mission: "Mend it", test_command: "npm test" })])`
  const run = await finish(source, { options: { concurrency: 1 }, turn, setup: { machine } })
  expect(run.state.result).toEqual(["worked", "checked"])
})
