import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { ContractEvent } from "../../src/engine/contract-events.ts"
import { packageRoot } from "../../src/package-root.ts"
import { writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import released from "./fixtures/8825183.json" with { type: "json" }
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
  expect(plans).toEqual([])
  repo.sh(report.undo as string)
  // In place nothing is put back, and no undo touches an ignored file.
  expect([repo.sh("git status --porcelain"), repo.read(".env")]).toEqual(["", Object(left)[".env"]])
})

// 8825183 wrote these, in a project with an ignored dev.db and its log, which the worker changed and deleted.
// Each has the contract's events, and the folders of the project and the run, with marks in place of absolute paths.

function restored(name: keyof typeof released) {
  const repo = useRepo({}, "true")
  const placed = (text: string) => text.replaceAll("{BASE}", repo.base).replaceAll("{PACKAGE}", packageRoot)
  const { events, texts, binaries } = released[name]
  writeFiles(repo.base, JSON.parse(placed(JSON.stringify(texts))))
  for (const [path, content] of Object.entries(binaries)) {
    mkdirSync(dirname(join(repo.base, path)), { recursive: true })
    writeFileSync(join(repo.base, path), content, "base64")
  }
  const runFolder = join(repo.base, "run")
  mkdirSync(join(runFolder, "snapshots", "refs"), { recursive: true })
  const past = (JSON.parse(placed(JSON.stringify(events))) as unknown[]).map((event) => ContractEvent.parse(event))
  return { repo, play: { past, runFolder } }
}

test.each([
  ["killed in place", {}],
  ["gave up in a worktree", { isolation: "worktree", merge: true }],
] as const)("a contract of 8825183 that was %s resumes, and leaves ignored files alone", async (name, more) => {
  const { repo, play } = restored(name)
  const data = () => repo.sh("cat dev.db*")
  const before = data()
  const { report } = await carryOut(
    repo,
    { test_command: "grep -q new a", ...more },
    { ...play, rounds: [{ a: "new\n" }] },
  )
  expect([report.passed, report.diffStat, repo.sh("cat a b c")]).toEqual([
    true,
    ["a +1 -1", "b +1 -1", "c +1 -0"],
    "new\nhalf\nmore",
  ])
  repo.sh(report.undo as string)
  expect([repo.sh("git status --porcelain; git worktree list | wc -l"), data()]).toEqual(["1", before])
})

test.each(["true", "printf 'mine\\nnew\\n' > a"])("an undo that 8825183 stored still works, after `%s`", (edit) => {
  const { repo, play } = restored("passed")
  repo.sh(`${edit}; ${play.past.findLast((event) => event.type === "ended")?.undo}`)
  expect(repo.read("a")).toBe(edit === "true" ? "old\n" : "mine\nold\n")
})
