import { spawn } from "node:child_process"
import { once } from "node:events"
import { expect, onTestFinished, test } from "vitest"
import { openRepository } from "../../src/git/repository.ts"
import { inCheckTurn } from "../../src/git/worktree/mutex.ts"
import { deferred } from "../../src/util/abort.ts"
import { useRepo } from "./use.ts"

const never = new AbortController().signal

/** A process that runs `body` with `home`, the repository of this folder. */
function inProcess(directory: string, body: string) {
  const code = `import * as fs from "node:fs"
    import { openRepository } from "./src/git/repository.ts"
    import { inCheckTurn } from "./src/git/worktree/mutex.ts"
    import { tryLockFile } from "./src/git/lock.ts"
    const [home, never] = [await openRepository(process.argv[1]), new AbortController().signal]
    ${body}`
  const child = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", code, directory])
  onTestFinished(() => void child.kill("SIGKILL"))
  return child
}

test("checks wait for those of another process and working tree, can be stopped meanwhile, and go on if it dies", async () => {
  const repo = useRepo({ "a.txt": "" }, "git add -A; git commit -qm start; git worktree add -q ../second")
  const other = inProcess(
    `${repo.base}/second`,
    `await inCheckTurn(home, never, () => new Promise(() => { console.log("in"); process.stdin.resume() }))`,
  )
  await once(other.stdout, "data")
  const home = await openRepository(repo.root)
  await expect(inCheckTurn(home, AbortSignal.timeout(300), async () => "ran")).rejects.toThrow(/abort/)
  const next = inCheckTurn(home, never, async () => "ran")
  other.kill("SIGKILL")
  expect(await next).toBe("ran")
})

test("another repository's checks do not wait", async () => {
  const [first, second] = await Promise.all([0, 1].map(() => openRepository(useRepo({}, "true").root)))
  const both = [deferred(), deferred()]
  const meet = (at: number) => async () => {
    both[at]?.resolve()
    await both[1 - at]?.promise
    return at
  }
  expect(await Promise.all([first, second].map((home, at) => home && inCheckTurn(home, never, meet(at))))).toEqual([
    0, 1,
  ])
})

test("of several processes that find a stale lock, one at a time takes it", async () => {
  const repo = useRepo({}, "echo 0 > .git/opencode-workflow.lock")
  // Each leaves the lock stale again, as a crash would.
  const body = `console.log("ready"); await new Promise((go) => process.stdin.once("end", go).resume())
    for (let turn = 0; turn < 100; turn++) {
      let release
      while (!release) release = tryLockFile(home.gitDir + "/opencode-workflow.lock")
      fs.mkdirSync(home.root + "/inside"); fs.writeFileSync(home.root + "/next", "0"); fs.rmdirSync(home.root + "/inside")
      fs.renameSync(home.root + "/next", home.gitDir + "/opencode-workflow.lock")
    }`
  const all = [1, 2, 3].map(() => inProcess(repo.root, body))
  await Promise.all(all.map(({ stdout }) => once(stdout, "data")))
  for (const { stdin } of all) stdin.end()
  expect(await Promise.all(all.map(async (child) => (await once(child, "exit"))[0]))).toEqual([0, 0, 0])
})
