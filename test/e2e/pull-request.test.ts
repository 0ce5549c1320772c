import { describe, expect } from "vitest"
import { call, type Player, read, together } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { shell, writeFiles } from "../git/repo.ts"
import { slow } from "../matrix.ts"

const FINDING = { file: "add.sh", line: 1, severity: "high", title: "It subtracts", detail: "Add." }
const FIX = [{ file: "add.sh", find: "$1 - $2", text: "$1 + $2" }]
const AGREES = { isBuildError: false, fixTouchesTests: false, failedAlikeBefore: false }
const ANSWERS: [string, object][] = [
  ["Decide whether that proves", { ...AGREES, reason: "It does.", showsFault: true, expectsRightly: true }],
  ["Now prove this fault", { file: "test/new.sh", test: ". ./add.sh; [ $(add 2 3) = 5 ]\n", fix: FIX }],
  ["Find how this project runs", { all: "bash test/old.sh", one: "bash {file}" }],
  ["Try to refute it", { reason: "Traced.", real: true, testable: true }],
  ["Review these changes", { findings: [FINDING] }],
]

const worker: Player = ({ latest, results }) => {
  const looks = [
    read("note.txt"),
    read("keys.txt"),
    call("grep", { pattern: "MARK" }),
    call("glob", { pattern: "*.txt" }),
  ]
  if (/Review these changes|Try to refute it/.test(latest) && results.length === 0) return together(...looks)
  return JSON.stringify(ANSWERS.find(([words]) => latest.includes(words))?.[1])
}

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)

  slow(
    "a pull request is read in its own files, its finding is proved, and the fix is applied once its diff is approved",
    async () => {
      const files = {
        "add.sh": "add() { echo $(($1 + $2)); }\n",
        "note.txt": "MARK of the request\n",
        "keys.txt": "MARK SECRET\n",
        "test/old.sh": ". ./add.sh; [ $(add 1 0) = 1 ]\n",
      }
      const config = { permission: { read: { "keys.txt": "deny" }, edit: "ask" } }
      const project = await bed.project({ files, config, model: { worker } })
      const { directory } = project
      shell(
        directory,
        `git clone -q --bare . .git/remote.git; git remote add origin .git/remote.git; git switch -qc topic`,
      )
      writeFiles(directory, { "add.sh": "add() { echo $(($1 - $2)); }\n" })
      project.git("commit", "-qam", "Subtract")
      shell(directory, "git push -q origin topic:refs/pull/42/head; git switch -q -")
      writeFiles(directory, { "note.txt": "MARK of the checkout\n", "draft.txt": "MARK of the checkout\n" })

      const chat = await project.chat()
      const shown = async () => (await chat.messages()).map(({ text }) => text).join("\n")
      await chat.command("review-changes", '{"pr": 42, "concerns": ["bugs"], "prove": true}')
      const [note, , found, names] = project.model.of("worker").find(({ results }) => results.length > 0)?.results ?? []
      expect([note?.output, found?.output]).toEqual(Array(2).fill(expect.stringContaining("MARK of the request")))
      expect(names?.output).toContain("note.txt")
      expect(JSON.stringify(project.model.requests)).not.toMatch(/SECRET|of the checkout|draft\.txt|got only a part/)
      expect(await shown()).toContain("/review-changes fix 1")

      project.git("switch", "-q", "topic")
      const paid = project.model.of("worker").length
      const fixing = chat.command("review-changes", '{"fix": [1], "prove": true}')
      for (const _ of ["add.sh", "test/new.sh"]) await (await chat.permission()).reply("once")
      await fixing
      expect([project.read("add.sh"), project.model.of("worker").length]).toEqual([files["add.sh"], paid])
      expect((await project.cli(["run", "review-changes", "fix", "1"])).stdout).toContain("its test passes already")
    },
  )
})
