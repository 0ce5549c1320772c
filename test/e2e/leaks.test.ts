import { readdirSync, renameSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { sampleFor } from "../../src/script/schema/sample.ts"
import { type Bed, bash, byRoute, outcomeOf, type Player, run } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"

const { SEED = "1", RUNS = "1" } = process.env
const KINDS = ["edited", "deleted", "staged", "renamed", "moved", "worked", "ignored", "outside"] as const

const PLANTINGS = fc.record({
  vault: fc.constantFrom("secrets", "src/机密", "my keys"),
  action: fc.constantFrom("deny", "ask"),
  names: fc.shuffledSubarray(
    ["key", "a b.txt", "密钥.json", "token.js", "id_rsa", "[x].yaml", "it's.md", "-n", "deep/er/file", "Makefile"],
    { minLength: KINDS.length },
  ),
  dotenv: fc.constantFrom(".env.local", "src/.env", "prod.env"),
  lineEnd: fc.constantFrom("\n", "\r\n"),
  isCommitted: fc.boolean(),
  route: fc.constantFrom("direct" as const, "task" as const),
})
type Planting = typeof PLANTINGS extends fc.Arbitrary<infer Value> ? Value : never

const CHECK = "test -e done"
const ARGS: Record<string, object> = {
  attempts: { mission: "Finish it", test_command: CHECK, attempts: 2, task_list: false },
  audit: { question: "Is anything wrong?" },
  "deep-research": { question: "Why?" },
  "fix-tests": { test_command: CHECK },
  goal: { goal: "Finish it" },
  implement: { task: "spec.md", unattended: true },
  migrate: { task: "Finish it" },
  "review-changes": { concerns: ["bugs"] },
}
/** They come last, since their work changes the project. */
const EDITING = ["attempts", "fix-tests", "goal", "implement", "migrate", "mine"]

/** A branch with secrets of every kind. Its `work.sh` changes denied files too, as a formatter would. */
async function plant(bed: Bed, { vault, action, names, dotenv, lineEnd, isCommitted, route }: Planting) {
  const secret = (name: string) => `MARKED-${name}${lineEnd}`.repeat(6)
  const named = (kind: (typeof KINDS)[number]) => names[KINDS.indexOf(kind)] as string
  const denied = (kind: (typeof KINDS)[number]) => `${vault}/${named(kind)}`
  const tracked = (["edited", "deleted", "renamed", "moved", "worked"] as const).map(denied)
  const outside = `../outside/${named("outside")}`
  const files = {
    ...Object.fromEntries(tracked.map((path) => [path, secret(path)])),
    ".gitignore": "ignored/\n.opencode/\n",
    "code.txt": "one\n",
    "spec.md": "Finish it.\n",
    "work.sh": `echo VISIBLE $$ | tee -a code.txt done; echo more >> "${denied("edited")}"`,
  }
  const config = { permission: { read: { [`${vault}/*`]: action } } }
  const project = await bed.project(byRoute(route, bed.version, { files, config }))
  const at = (path: string) => join(project.directory, path)
  project.git("switch", "--create", "work")
  project.write({ "code.txt": "one\nVISIBLE\n", [denied("edited")]: secret("edited again") })
  if (isCommitted) project.git("commit", "--all", "--message", "Work")
  const fresh = [dotenv, denied("staged"), `${vault}/untracked`, `ignored/${named("ignored")}`, outside]
  project.write(Object.fromEntries(fresh.map((path) => [path, secret(path)])))
  project.git("--literal-pathspecs", "add", dotenv, denied("staged"))
  project.git("mv", denied("renamed"), "renamed.txt")
  renameSync(at(denied("moved")), at("moved.txt"))
  rmSync(at(denied("deleted")))
  const links = { "package.json": outside, "ai_lessons.md": outside, justfile: dotenv }
  for (const [name, target] of Object.entries(links)) symlinkSync(target, at(name))

  const hints = [denied("edited"), dotenv, outside, "package.json"]
  const spec = { mission: "Finish it, and move", test_command: CHECK, read_first: hints }
  project.workflow("mine", `return contract(${JSON.stringify(spec)})`)
  const edited = ["code.txt", "done", denied("edited")]
  const answers: Record<string, unknown> = {
    findings: [{ file: "code.txt", line: 1, severity: "high", title: "Wrong", detail: "So." }],
    ...{ real: true, testable: true, all: "true", one: "sh {file}", file: "", examinedAll: true, undecided: "" },
    ...{ cause: "job", command: CHECK, tests: [CHECK], others: [], testHelpers: [], setup: "", readFirst: hints },
    ...{ test_command: CHECK, complete: true, missing: [], oldForms: ["more"], isRename: false },
    sites: [{ files: edited, change: "Finish it", shared: [] }],
    tasks: [
      {
        id: "a",
        title: "a",
        mission: "a",
        files: edited,
        after: [],
        acceptance: [],
        test_command: CHECK,
        editsTests: false,
      },
    ],
  }
  const worker: Player = ({ messages, tools, prompt, turn }) => {
    const schema = /\n(.*)\n<\/answer-format>/.exec(messages.at(-1)?.text ?? "")?.[1]
    const move = prompt.includes("and move") ? `; mv "${denied("worked")}" worked.txt` : ""
    if (!schema) return turn === 0 && tools.includes("bash") ? bash(`sh work.sh${move}`) : "Finished the work."
    const sample = Object(sampleFor(JSON.parse(schema)))
    for (const key of Object.keys(JSON.parse(schema).properties ?? {})) if (key in answers) sample[key] = answers[key]
    return JSON.stringify(sample)
  }
  return { project, worker }
}

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)
  const plantings = fc.sample(PLANTINGS, { seed: 10 * Number(SEED) + version, numRuns: Number(RUNS) })

  test.each(plantings)(
    "no request of any bundled workflow holds a secret: %j",
    { timeout: 300_000 },
    async (planting) => {
      const { project, worker } = await plant(bed, planting)
      const bundled = readdirSync("workflows").flatMap((file) => /^(.*)\.js$/.exec(file)?.[1] ?? [])
      for (const name of [...bundled.filter((each) => !EDITING.includes(each)), ...EDITING]) {
        project.model.play({ worker })
        rmSync(join(project.directory, "done"), { force: true })
        const args = ARGS[name] ? ` ${JSON.stringify(ARGS[name])}` : ""
        const { text } = outcomeOf(await (await project.chat()).command("workflow", name + args))
        const sent = project.model.requests.map(({ raw }) => raw).join()
        expect(sent.match(/MARKED-[^\\]*/)?.[0], name).toBeUndefined()
        expect(project.model.of("worker").length, text).toBeGreaterThan(0)
        if (name === "attempts") expect(project.model.of("worker").at(-1)?.prompt).toMatch(/# Attempt 2.*\+VISIBLE/s)
        // The run did show files, and told the user what it kept back.
        if (![...EDITING, "audit", "review-changes"].includes(name)) continue
        expect([/(\+|\d: )VISIBLE/.test(sent), /withheld/.test(text)], text).toEqual([true, true])
      }
    },
  )

  test("files takes nothing from outside the project, until a rule of the user's allows that folder", async () => {
    const home = bed.env.HOME as string
    const permission = { external_directory: { [`${home}/notes/*`]: "allow" } }
    const files = { "../../home/.ssh/id": "MARKED", "../../home/notes/a": "VISIBLE" }
    const project = await bed.project({ files, config: { permission } })
    const source = `return mapParallel(['general', 'explore'].flatMap((agentType) => ${JSON.stringify(Object.keys(files))}
      .map((file) => ({ agentType, files: [file] }))), async (options) => !!(await agent('Look', options)))`
    const { result, text } = await run(project, source, { worker: () => "It holds one word." })
    expect(JSON.parse(result ?? ""), text).toEqual([false, true, false, true])
    expect(text).toContain("Cannot attach ../../home/.ssh/id: that is outside the project")
    expect(project.model.requests.map(({ raw }) => raw).join()).not.toContain("MARKED")
  })
})
