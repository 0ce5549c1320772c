import { expect, test } from "vitest"
import { useRepo } from "../git/use.ts"
import { carryOut } from "./harness.ts"

test("no prompt, event or report holds the text of a file that may not be read, under its old name or a new one", async () => {
  const secret = (name: string) => `MARKED ${name}\n`.repeat(5)
  const files = ["secrets/edited", "secrets/deleted", "secrets/密 钥", "ai_lessons.md"]
  const repo = useRepo(Object.fromEntries(files.map((name) => [name, secret(name)])))
  const rounds = [
    "echo a >> secrets/edited; rm secrets/deleted; mv 'secrets/密 钥' moved; echo visible > code",
    "echo more >> moved; echo a >> code",
    "echo b >> code",
  ]
  const mayShow = (file: string) => !/\/(secrets\/|ai_lessons)/.test(file)
  const play = { rounds, mayShow, verdicts: ["no", "no", "yes"] as ("yes" | "no")[] }
  const { report, events, plans, workers, reviews } = await carryOut(repo, { test_command: "test -e code" }, play)
  expect(JSON.stringify([report, events, plans, workers, reviews])).not.toContain("MARKED")
  expect(reviews[2]?.prompt).toContain("+visible")
  const named = "moved, secrets/deleted, secrets/edited, secrets/密 钥"
  expect(report.summary).toBe(`Passed in round 3. Your read rules withheld the changes to ${named} from review.`)
})
