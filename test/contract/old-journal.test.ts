import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { ContractEvent } from "../../src/engine/contract-events.ts"
import { useRepo } from "../git/use.ts"
import recorded from "./fixtures/format-1.json" with { type: "json" }
import { carryOut } from "./harness.ts"

// Version 0.1 wrote the fixture: a contract's events, and its run's folder in base64. Its one round wrote b and .env.

const DATED = 'GIT_AUTHOR_DATE="@1700000000 +0000" GIT_COMMITTER_DATE="@1700000000 +0000"'

test.each([
  ["had given up", "ended", {}],
  ["was killed in mid-round", "round.started", { ".env": "x\n" }],
])("a contract of version 0.1 that %s resumes, and all of its work can be undone", async (_, last, left) => {
  const repo = useRepo({ ".gitignore": ".env\n", a: "old\n", b: "old\n" }, `git add -A; ${DATED} git commit -qm start`)
  repo.write({ b: "half\n", ...left })
  mkdirSync(join(repo.runFolder, "snapshots", "refs"), { recursive: true })
  for (const [path, content] of Object.entries(recorded.files)) {
    mkdirSync(dirname(join(repo.runFolder, path)), { recursive: true })
    writeFileSync(join(repo.runFolder, path), content, "base64")
  }
  const events = recorded.events.map((event) => ContractEvent.parse(event))
  const past = events.slice(0, events.findIndex(({ type }) => type === last) + 1)
  const spec = { test_command: "grep -q new a", max_rounds: 1, block_paths: ".env" }
  const { report, plans } = await carryOut(repo, spec, { past, rounds: [{ a: "new\n" }] })
  expect(report).toMatchObject({ passed: true, evidence: "failed-before", diffStat: ["a +1 -1", "b +1 -1"] })
  expect([plans, report.putBack]).toEqual([[], [expect.stringMatching(/^\.env/)]])
  repo.sh(report.undo as string)
  expect(repo.sh("git status --porcelain --ignored")).toBe("")
})
