import { chmodSync } from "node:fs"
import { join } from "node:path"
import { vi } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import { parseOptions } from "../../src/options.ts"
import { toReport } from "../../src/report/report.ts"
import { addWish } from "../../src/runs/also.ts"
import { applyRun } from "../../src/runs/apply.ts"
import { commitRun } from "../../src/runs/commit.ts"
import { diffRun, type Wanted } from "../../src/runs/diff.ts"
import { resumeRun, type Setting, startRun } from "../../src/runs/launch.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { RunStore } from "../../src/runs/store.ts"
import { undoRun } from "../../src/runs/undo.ts"
import { parseScript } from "../../src/script/load.ts"
import { type Files, NO_CONFIG, shell } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"

export const LINES = Array.from({ length: 20 }, (_, at) => `line ${at + 1}\n`).join("")

/** A shell command that rewrites one of `LINES`. */
export const edit = (line: number, text: string, file = "a.txt") =>
  `perl -pi -e 's/^line ${line}\\b/${text}/' '${file}'`

/** What a worker does in its folder, as a shell command. */
type Move = string | ((directory: string) => Promise<unknown>)

/** A real repository and run store, with made-up workers. Each worker's turn makes the next move, and a reviewer says yes. */
export function useWork(files: Files = { "a.txt": LINES }, setUp?: string) {
  const repo = useRepo(files, setUp)
  for (const [name, value] of Object.entries({ ...NO_CONFIG, XDG_DATA_HOME: join(repo.base, "data") }))
    vi.stubEnv(name, value)
  const store = new RunStore(repo.root)
  const moves: Move[] = []
  const heard = { workers: [] as string[], reviews: [] as string[], onReview: async (): Promise<unknown> => undefined }
  const host = simulatedHost({})
  host.createWorker = async (step) => ({
    open: async () => undefined,
    close: async () => {},
    lastTurn: async () => ({ kind: "broken", message: "It was cut short." }),
    async send(text = "") {
      const [isReview, directory] = [!!step.options.schema, step.directory ?? repo.root]
      heard[isReview ? "reviews" : "workers"].push(text)
      const move = isReview ? heard.onReview : (moves.shift() ?? "true")
      await (typeof move === "string" ? shell(directory, move) : move(directory))
      return { kind: "answer", text: isReview ? '{"verdict":"yes","reason":"It does."}' : "All of it is done. <done/>" }
    },
  })
  const setting: Setting = { host, directory: repo.root, options: parseOptions({}) }
  const end = async (run: Awaited<ReturnType<typeof startRun>>) => {
    const report = toReport(await run.done)
    return { ...report, result: report.result as ContractReport, state: run.state }
  }
  const place = [store, repo.root] as const
  return {
    repo,
    store,
    moves,
    heard,
    setting,
    /** One contract for each of `specs`, in turn. */
    async run(specs: object | object[], given: Move[], args?: unknown) {
      moves.push(...given)
      const calls = [specs].flat().map((spec) => {
        const whole = { mission: "Mend it", test_command: "true", task_list: false, max_rounds: 1, ...spec }
        return `result = await contract(${JSON.stringify(whole)})`
      })
      return end(await startRun(await parseScript(`let result\n${calls.join("\n")}\nreturn result`), args, setting))
    },
    resume: async () => end(await resumeRun({}, setting)),
    also: (text: string, to?: string) => addWish(store, { text, to }),
    diff: (wanted: Wanted = {}) => diffRun(...place, wanted),
    commit: (subject?: string) => commitRun(...place, undefined, subject),
    undo: (label?: string, anyway?: boolean) => undoRun(...place, { label, anyway }),
    apply: () => applyRun(...place),
    hook(name: string, script: string) {
      repo.write({ [`.git/hooks/${name}`]: `#!/bin/sh\n${script}\n` })
      chmodSync(join(repo.root, ".git/hooks", name), 0o755)
    },
    /** The lines that `git diff` with these arguments adds. */
    added: (args: string) =>
      repo.sh(`git diff -U0 ${args} | grep -a '^+[^+]' | cut -c2- || true`).split("\n").join(" "),
  }
}
