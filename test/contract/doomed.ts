// Plays a contract in a process that a test kills. The command `moment` runs at each event and check.
import { appendFileSync, readFileSync } from "node:fs"
import { shell } from "../git/repo.ts"
import { carryOut } from "./harness.ts"

const [repo, spec, { rounds, moment = "true" }] = JSON.parse(readFileSync(process.argv[2] as string, "utf8"))
process.env.DOOMED = String(process.pid)
await carryOut(repo, spec, {
  rounds,
  onCheck: () => shell(repo.base, moment),
  onEvent(event) {
    appendFileSync(`${repo.base}/events`, `${JSON.stringify(event)}\n`)
    if (event.type !== "ended") shell(repo.base, moment)
  },
})
