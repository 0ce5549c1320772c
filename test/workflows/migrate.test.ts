import { expect, test } from "vitest"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { carryOut } from "../contract/harness.ts"
import { useRepo } from "../git/use.ts"
import { shellIn, simulated } from "./harness.ts"

const site = (file: string, ...shared: string[]) => ({ files: [file], change: "rename", shared })
/** It answers the step that finds the checks too. */
const survey = (sites: object[], tests = ["bash check.sh"]) => ({
  tests,
  oldForms: ["get_user"],
  isRename: true,
  sites,
})
/** The tests pass. */
const onlyGit =
  <T>(git: (command: string) => T) =>
  (command: string) =>
    command.startsWith("git ") ? git(command) : ""

test.each([
  ["knows that they share a name", ["get_user"], 1],
  ["does not", [], 3],
])(
  "a rename across two files is done together when the survey %s, and the README is found",
  async (_, shared, contracts) => {
    const repo = useRepo({
      "def.sh": "get_user() { echo ok; }\n",
      "use.sh": ". ./def.sh; get_user\n",
      "check.sh": "bash use.sh\n",
      "CHANGELOG.md": "Added get_user.\n",
      "读 我.md": "# Use\nCall get_user.\n",
    })
    let made = 0
    const { result, problems } = await simulated("migrate", {
      args: { task: "Rename get_user to get_user_by_id", max_rounds: 1 },
      agent: () => survey([site("def.sh", ...shared), site("./use.sh", ...shared)]),
      sh: shellIn(repo.root),
      async contract(spec) {
        const rounds = [`perl -pi -e s/get_user/get_user_by_id/ ${parseContract(spec).allow_paths?.join(" ")}`]
        return (await carryOut(repo, Object(spec), { id: `site-${made++}`, concurrent: contracts > 1, rounds })).report
      },
    })
    expect(result).toMatchObject({
      summary: '1 of 1 sites migrated. A search for "get_user" still finds 2 places.',
      leftovers: ["CHANGELOG.md:1: get_user", "读 我.md:2: get_user"],
      sites: [{ files: ["def.sh", "use.sh"], status: "passed" }],
    })
    expect(problems.at(-1)?.message).toBe("An old form is still there: 读 我.md:2: get_user")
    expect([made, repo.read("use.sh")]).toEqual([contracts, ". ./def.sh; get_user_by_id\n"])
  },
)

test("a site gets the set-up command, and one that did not pass says how to bring its work in", async () => {
  const { result } = await simulated("migrate", {
    args: "Rename it",
    agent: () => ({ ...survey([site("a.js")]), setup: "npm install" }),
    contract: (spec) => ({
      status: "stuck",
      summary: parseContract(spec).setup_command,
      apply: "git apply x",
      inPlace: "",
    }),
  })
  expect(Object(result).sites).toEqual([
    { files: ["a.js"], status: "stuck", summary: "npm install", apply: "git apply x" },
  ])
})

test("a lost contract and a failed search are named", async () => {
  const { result } = await simulated("migrate", {
    args: "Rename it",
    agent: () => survey([site("a.js"), site("lost.js")]),
    sh: onlyGit(() => ({ exitCode: 128, stderr: "fatal: no" })),
    contract(spec) {
      if (JSON.stringify(spec).includes("lost.js")) throw new Error("lost")
    },
  })
  expect(result).toMatchObject({
    summary: expect.stringMatching(/^1 of 2 sites migrated.*search.*failed/),
    notSearched: ["get_user: fatal: no"],
    sites: [{ status: "passed" }, { status: "failed" }],
  })
})

test.each([null, survey([site("a.js")], [])])("no work starts after the survey %j", async (answer) => {
  const { status, steps } = await simulated("migrate", { args: { task: "x" }, agent: () => answer })
  expect([status, steps.filter(({ kind }) => kind === "contract")]).toEqual(["failed", []])
})

test.each([
  ["nothing is left", [site("a.js")], 1, "completed"],
  ["the search fails", [site("a.js")], 128, "partial"],
  ["there is no site", [], 1, "partial"],
])("the status if %s", async (_, sites, exitCode, status) => {
  const given = { args: "Rename it", agent: () => survey(sites), sh: onlyGit(() => ({ exitCode })) }
  expect((await simulated("migrate", given)).status).toBe(status)
})

test.each([
  [true, ["README.rst:1: greet", "skipped.py:1: greet"]],
  [false, ["skipped.py:1: greet("]],
])(
  "a name is found in files that were not changed, though the old forms miss it (rename: %s)",
  async (isRename, mentions) => {
    const files = {
      "a.py": "greet(a, b)",
      "skipped.py": "greet(c)",
      "README.rst": "See `greet`.",
      "NEWS.md": "greet()",
    }
    const sites = [site("a.py", "greet"), site("skipped.py", "greet")]
    const report = await simulated("migrate", {
      args: "Change greet",
      agent: () => ({ ...survey(sites), oldForms: ["def greet(n):"], isRename }),
      contract: () => ({ status: "passed", diffStat: ["a.py +1 -1"] }),
      sh: onlyGit(shellIn(useRepo(files).root)),
    })
    expect(report).toMatchObject({ status: "partial", result: { mentions } })
  },
)
