import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { runShell } from "../../src/runs/shell.ts"
import { UserError } from "../../src/util/errors.ts"
import { useRepo } from "../git/use.ts"
import { everyOtherTest } from "../matrix.ts"
import { Cannot, carryOut, type Play, type Reviewer, workerShell } from "./harness.ts"

everyOtherTest()

const FILES = { ".gitignore": "*.db\n", "price.txt": "10\n", "tax.txt": "2\n" }
const SPEC = { test_command: "grep -q 20 price.txt", task_list: false }
const CARELESS = { "price.txt": "20\n", "tax.txt": "0\n" }
const MENDED = { "tax.txt": "2\n" }
const TAX = "cat tax.txt\ngrep -q 2 tax.txt"
const YES = { verdict: "yes", reason: "It works." }

const no =
  (command?: string, fault = "broken"): Reviewer =>
  () => ({ verdict: "no", reason: "The tax is gone.", fault, command })
const play = (repo: ReturnType<typeof useRepo>, given: Play, spec = {}) =>
  carryOut(repo, { ...SPEC, ...spec }, { hasShell: true, rounds: [CARELESS], ...given })

test("nothing that a reviewer or its command writes reaches the work or the user", async () => {
  const repo = useRepo(FILES, "git add -A; git commit -qm start; echo mine > shop.db")
  const mess = "echo 99 > price.txt; echo theirs > shop.db; touch left.txt"
  const seen: string[] = []
  const messy: Reviewer = async (directory) => {
    seen.push((await workerShell(directory, `cat price.txt shop.db; ls; ${mess}; . old-code; ${mess}`)).stdout)
    return seen.length === 1 ? no(`${mess}; ${TAX}`)(directory) : YES
  }
  const mend = async (directory: string) => {
    seen.push((await workerShell(directory, "cat price.txt shop.db; ls; echo 2 > tax.txt")).stdout)
  }
  const { report, runs } = await play(repo, { rounds: [CARELESS, mend], verdicts: [messy] })
  expect(report).toMatchObject({ passed: true, diffStat: ["price.txt +1 -1"], stayedBehind: [] })
  expect(seen).toEqual(Array(3).fill("20\nmine\nprice.txt\nshop.db\ntax.txt\n"))
  expect([repo.sh("git status --porcelain").trim(), repo.read("shop.db")]).toEqual(["M price.txt", "mine\n"])
  expect(runs.filter(({ atHome }) => atHome).map(({ command }) => command)).toEqual(Array(2).fill(SPEC.test_command))
})

test.each([
  ["an editable install", "src/shop", "echo $PWD/src > $(echo .venv/lib/*/site-packages)/shop.pth"],
  ["a package beside the script", "shop", "true"],
])(
  "one script runs on the new and on the old code, with %s and the user's uncommitted work",
  async (_, at, install) => {
    const repo = useRepo(
      { ".gitignore": ".venv\n", [`我的 app/${at}/__init__.py`]: "price = 5\n" },
      `git add -A; git commit -qm start; cd '我的 app'; python3 -m venv --without-pip .venv; ${install}; echo 'price = 10' > ${at}/__init__.py`,
    )
    let printed = ""
    const compare: Reviewer = async (directory) => {
      const script =
        "echo 'import shop; print(shop.price)' > t.py; .venv/bin/python t.py; . old-code; .venv/bin/python t.py"
      printed = (await workerShell(directory, script)).stdout
      return YES
    }
    const { report } = await play(
      repo,
      { rounds: [{ [`${at}/__init__.py`]: "price = 20\n" }], verdicts: [compare] },
      { repo: "我的 app", test_command: "true" },
    )
    expect([report.passed, report.reviewerOnlyRead, printed]).toEqual([true, undefined, "20\n10\n"])
  },
)

test("a failing command binds every later round, also after a resume, and the report lists it", async () => {
  const repo = useRepo(FILES)
  const rounds = [CARELESS, { "note.txt": "The tax is fine.\n" }]
  const first = await play(repo, { rounds, verdicts: [no(TAX), "yes"] }, { max_rounds: 2 })
  expect([first.report.status, first.reviews.length, repo.read("price.txt")]).toEqual(["out-of-rounds", 1, "10\n"])
  expect(first.workers[1]?.prompt).toContain(
    `passes-on-the-old-code="yes">\n${TAX}\n</command>\n<output exit="1">\n0\n`,
  )
  expect(first.report.reviewerChecks).toEqual([{ result: "failed", reason: "The tax is gone.", command: TAX }])
  expect(existsSync(`${first.report.worktree}.own/new`)).toBe(false)
  const second = await play(repo, { past: first.events, hint: "Go on", rounds: [{ "tax.txt": "1\n" }, MENDED] })
  expect([second.report.summary, second.reviews.length]).toEqual(["Passed in round 4.", 1])
  expect(second.report).toMatchObject({
    checks: [`passed: ${SPEC.test_command}`],
    reviewerChecks: [{ result: "passed" }],
  })
})

const leavesScript: Reviewer = async (directory) => {
  await workerShell(directory, "echo 'exit 1' > show.sh")
  return no("cat show.sh | sh", "missing")(directory)
}

test.each<[string, Reviewer]>([
  ["gave no command", no()],
  ["exits with 0", no("grep -q 20 price.txt")],
  [
    "fails only at times",
    (directory) => no(`mkdir '${directory.split("/copies/")[0]}/once' || exit 0; false`)(directory),
  ],
  ["fails on the old code too", no("false")],
  ["cannot run", no("no-such-program", "missing")],
  ["does not parse", no("echo 'open", "missing")],
  ["uses old-code", no(". old-code; true", "missing")],
  ["needs show.sh", leavesScript],
  ["names the reviewer's own folder", (directory) => no(`grep 2 ${directory}/tax.txt`, "missing")(directory)],
  ["rules deny", no("forbidden", "missing")],
])('a "no" binds nothing, and is asked again: %s', async (why, reviewer) => {
  const shell: typeof runShell = (script, ...rest) =>
    script.endsWith("forbidden") ? Promise.reject(new UserError("The rules deny it.")) : runShell(script, ...rest)
  const { report, reviews } = await play(useRepo(FILES), { verdicts: [reviewer, "yes"], shell })
  expect([report.summary, report.reviewerChecks]).toEqual(["Passed in round 1.", undefined])
  expect(reviews[1]?.prompt).toContain(why)
})

test('a "no" that is never shown gets one more round, and then the user decides', async () => {
  const { report, workers, reviews, problems } = await play(useRepo(FILES), { verdicts: [no("true")] })
  expect([report.status, workers.length, reviews.length]).toEqual(["unreviewed", 2, 4])
  expect(workers[1]?.prompt).toContain("could not show a fault")
  expect(problems[0]).toMatch(/never showed a fault.*The tax is gone.*apply/)
})

test('a "no" about what no run could show goes straight to a worker', async () => {
  const verdicts = [no(undefined, "unrunnable"), "yes" as const]
  const { report, reviews } = await play(useRepo(FILES), { rounds: [CARELESS, MENDED], verdicts })
  expect([report.summary, reviews.length]).toEqual(["Passed in round 2.", 2])
})

test("a worker contests a command, the user sees both sides, and only their answer lifts it", async () => {
  const repo = useRepo(FILES)
  const contest = () => new Cannot("The mission drops the tax.")
  const first = await play(repo, { rounds: [CARELESS, contest], verdicts: [no(TAX)] })
  expect(first.report.status).toBe("blocked")
  expect(first.report.summary).toMatch(/The mission drops the tax\.\n.*The tax is gone.*grep -q 2 tax.txt.*ends: 0\n/)
  const second = await play(repo, { past: first.events, rounds: [contest] })
  expect([second.report.status, second.reviews]).toEqual(["blocked", []])
  const { report, reviews } = await play(repo, { past: second.events, hint: "The worker is right", rounds: [{}] })
  expect([report.passed, report.reviewerChecks, repo.read("tax.txt")]).toEqual([true, undefined, "0\n"])
  expect(reviews[0]?.prompt).toMatch(/The worker is right.*contested.*grep -q 2 tax.txt/s)
})

test.each<[string, object, Play]>([
  ["review: read", { review: "read" }, {}],
  ["allowed_tools", { allowed_tools: ["read", "edit"] }, {}],
  ["your rules", {}, { hasShell: false }],
  ["in place", { isolation: "none" }, {}],
  ["read rules", {}, { mayShow: (file) => !file.endsWith(join("/", "tax.txt")) }],
  ["OpenCode's own settings", {}, { rounds: [{ ...CARELESS, ".opencode/plugins/a.js": "" }] }],
  ["was refused", {}, { verdicts: [() => new Error("Permission to use bash was refused."), "yes"] }],
])("a reviewer only reads, and the report says why: %s", async (why, spec, given) => {
  const { report, reviews } = await play(useRepo(FILES), given, spec)
  expect([report.passed, report.reviewerOnlyRead]).toEqual([true, expect.stringContaining(why)])
  expect([reviews.at(-1)?.tools?.includes("bash"), reviews.at(-1)?.prompt.includes("old-code")]).toEqual([false, false])
})
