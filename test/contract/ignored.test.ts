import { expect, test } from "vitest"
import { useRepo } from "../git/use.ts"
import { carryOut, workerShell } from "./harness.ts"

const sqlite = (code: string) =>
  `python3 -c 'import os, sqlite3; db = sqlite3.connect("dev.db", isolation_level=None); ${code}'`
/** It exits without closing, which leaves the log beside the database. */
const FILL = sqlite(
  'db.execute("pragma journal_mode=wal"); db.execute("create table t(a)"); db.executemany("insert into t values(?)", [[n] for n in range(500)]); os._exit(0)',
)
const MIGRATE = sqlite('db.execute("alter table t add b"); db.execute("vacuum"); db.close()')
const STATE = sqlite(
  'print(*db.execute("pragma integrity_check").fetchone(), *db.execute("select count(*) from t").fetchone())',
)

test.each([{}, { isolation: "none" }, { isolation: "worktree", merge: true }])(
  "a migration leaves an ignored database and its leftover log sound, with %j",
  async (place) => {
    const repo = useRepo({ ".gitignore": "dev.db*\n" })
    repo.sh(FILL)
    const spec = { test_command: "test -e migration.sql", ...place }
    const { report } = await carryOut(repo, spec, { rounds: [`touch migration.sql; ${MIGRATE}`] })
    expect([report.status, report.diffStat]).toEqual(["passed", ["migration.sql +0 -0"]])
    repo.sh(report.undo as string)
    expect(repo.sh(STATE)).toBe("ok 500")
  },
)

test("rows that the user's server writes during the worker's test run stay, and the report names the database", async () => {
  const repo = useRepo({ ".gitignore": "dev.db*\n" })
  repo.sh(sqlite('db.execute("create table t(a)"); db.close()'))
  async function worker(directory: string) {
    repo.sh(sqlite('db.executemany("insert into t values(?)", [[n] for n in range(503)]); db.close()'))
    await workerShell(directory, `touch migration.sql; ${MIGRATE}`)
  }
  const { report } = await carryOut(repo, { test_command: "true" }, { rounds: [worker] })
  expect([report.status, report.stayedBehind, repo.sh(STATE)]).toEqual(["passed", ["dev.db"], "ok 503"])
})

test("an ignored file is merged only if allow_paths names it, and no diff shows it", async () => {
  const repo = useRepo({ ".gitignore": ".env*\n", ".env": "KEY=secret\n", ".env.local": "mine\n" })
  const spec = { test_command: "grep -q PORT .env", allow_paths: [".env"] }
  const { report, events } = await carryOut(repo, spec, { rounds: ["echo PORT=1 | tee -a .env .env.local"] })
  expect([report.status, repo.sh("cat .env .env.local")]).toEqual(["passed", "KEY=secret\nPORT=1\nmine"])
  expect(JSON.stringify(events)).not.toContain("secret")
})
