import { expect, test } from "vitest"
import type { Said } from "../../src/opencode/driver.ts"
import { directRoute, SessionWorker, type WorkerSetup } from "../../src/opencode/worker.ts"

test.each([
  { said: [], second: "the task" },
  { said: [{ kind: "prompt", text: "the task" }], second: "go on" },
] satisfies { said: Said[]; second: string }[])(
  "after a first turn that left the session with $said, the worker is sent $second",
  async ({ said, second }) => {
    const sent: unknown[] = []
    const driver = {
      prompt: async (_id: string, { text }: { text?: string }) => sent.push(text) && { kind: "broken", message: "" },
      conversation: async () => ({ directory: ".", said }),
    } as unknown as WorkerSetup["driver"]
    const worker = new SessionWorker({
      driver,
      route: directRoute(driver),
      role: {},
      step: { options: {} },
    } as WorkerSetup)
    for (const text of ["the task", "go on"]) await worker.send(text, new AbortController().signal)
    expect(sent).toEqual(["the task", second])
  },
)
