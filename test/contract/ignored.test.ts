import { expect, test } from "vitest"
import { useRepo } from "../git/use.ts"
import { carryOut } from "./harness.ts"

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

test.each([{}, { isolation: "worktree", merge: true }])(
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
