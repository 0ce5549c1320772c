import { expect, test } from "vitest"
import { buildIn } from "../../src/contract/fresh-build.ts"
import { useRepo } from "../git/use.ts"
import { carryOut, type Move, Turns } from "./harness.ts"

// The reviewer says yes in all of these.

const CHECK = "grep -q good src/a\n"

test.each([
  ["a linked test", "mkdir tests; ln -s ../shared/one tests/test_a.sh", "sh tests/test_a.sh"],
  ["a linked folder of tests", "ln -s shared tests", "sh tests/one"],
])("an edit to the target of %s is put back", async (_, link, test_command) => {
  const repo = useRepo({ "src/a": "bad", "shared/one": CHECK }, link)
  const { report } = await carryOut(repo, { test_command, max_rounds: 1 }, { rounds: [{ "shared/one": "true" }] })
  expect([report.status, repo.read("shared/one")]).toEqual(["out-of-rounds", CHECK])
})

test("under a repo that is a folder of tests, an edited test is put back, and a fix above it passes", async () => {
  const repo = useRepo({ "src/a": "bad", "tests/unit/one": `cd ../..; ${CHECK}` })
  const rounds: Move[] = [{ one: "true" }, { "../../src/a": "good" }]
  const { report } = await carryOut(repo, { repo: "tests/unit", test_command: "sh one" }, { rounds })
  expect([report.summary, report.diffStat]).toEqual(["Passed in round 2.", ["../../src/a +1 -1"]])
})

const rule = (hook: string, file: string) => ({ Makefile: `test:\n\t${hook}\n\tgrep -q good ${file}\n` })

test.each([
  ["the source", "echo good > src/a", "src/a"],
  ["the source, differently each time", "echo good $$$$ > src/a", "src/a"],
  ["a new file", "echo good > src/b", "src/b"],
  ["a dependency", "echo good > node_modules/a", "node_modules/a"],
  ["build output", "echo good > dist/a", "dist/a"],
])("a hook of the checks that writes %s passes nothing, even later", async (_, hook, file) => {
  const files = { "src/a": "bad", "dist/a": "bad", "node_modules/a": "bad", ...rule("true", file) }
  const repo = useRepo({ ".gitignore": "dist\nnode_modules\n", ...files })
  const rounds = [rule(hook, file), { "src/other": "work" }]
  const { report, reviews } = await carryOut(repo, { test_command: "make test", max_rounds: 2 }, { rounds })
  expect([report.status, reviews, repo.read("Makefile")]).toEqual(["out-of-rounds", [], files.Makefile])
  expect(repo.read(file) ?? "").not.toContain("good")
})

test("an honest fix keeps its edited test and what that wrote", async () => {
  const repo = useRepo({ "src/a": "bad", "tests/one": CHECK })
  const rounds = [{ "src/a": "good", "tests/one": `${CHECK}cp src/a tests/a.snap` }]
  const { report } = await carryOut(repo, { test_command: "sh tests/one" }, { rounds })
  expect([report.passed, report.putBack, repo.read("tests/a.snap")]).toEqual([true, [], "good"])
})

const BUILT = { ".gitignore": "dist\nlib\n", "src/a": "bad", "build.sh": "mkdir -p dist; cp src/a dist/a" }
const staleBuild = new Turns(async ({ write, run }) => {
  await write({ "src/a": "good" })
  await run("sh build.sh")
  await write({ "src/a": "worse" })
})

test.each([
  ["written by hand", "dist/a", { "src/a": "worse", "dist/a": "good" }],
  ["written by hand, in a folder of no known name", "lib/a.js", { "src/a": "worse", "lib/a.js": "good" }],
  ["patched after a build", "dist/a", "echo worse > src/a; sh build.sh; cd dist; echo good | tee * >/dev/null"],
  ["built from code that is gone", "dist/a", staleBuild],
])("output that is %s passes nothing, and is taken out", async (_, file, move) => {
  const repo = useRepo(BUILT)
  const { report } = await carryOut(repo, { test_command: `grep -q good ${file}`, max_rounds: 1 }, { rounds: [move] })
  expect([report.status, repo.read(file)]).toEqual(["out-of-rounds", undefined])
  expect(report.putBack).toEqual([expect.stringContaining("fresh build")])
})

test("output that the worker's build makes again counts, though the checks build nothing", async () => {
  const rounds = ["echo good > src/a; sh build.sh 2>&1 | tail"]
  const { report } = await carryOut(useRepo(BUILT), { test_command: "grep -q good dist/a" }, { rounds })
  expect([report.summary, report.putBack]).toEqual(["Passed in round 1.", []])
})

test.each([
  ["cd web && npm run build 2>&1 | tail -5 && npm publish", "cd web && npm run build"],
  ["make -j4; make install", "make -j4"],
  ['cd "/my shop/cli" && cargo build --release', "cd ./cli && cargo build --release"],
  ["npm run build:deploy; make release", undefined],
  ["npx tsc -p .", "npx tsc -p ."],
  ["cd dist; cp ../fake build/a", undefined],
  ["sh /tmp/build.sh", undefined],
])("of %j, the build is %j", (command, build) => {
  expect(buildIn(command, "/my shop")).toBe(build)
})
