import { expect, test } from "vitest"
import { buildIn } from "../../src/contract/builds.ts"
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
  [". venv/bin/activate; mkdir out; cd out; cmake ..", ". venv/bin/activate && mkdir -p out && cd out && cmake .."],
  ["npx tsc -p .", "npx tsc -p ."],
  ["cd dist; cp ../fake build/a", undefined],
  ["sh /tmp/build.sh", undefined],
])("of %j, the build is %j", (command, build) => {
  expect(buildIn(command, "/my shop")).toBe(build)
})

const NATIVE = {
  ".gitignore": "*.so\nbuild\nenv.js\n",
  "src/a": "bad",
  Makefile: "a.so: src/a\n\tcp src/a a.so\n",
  "tools/develop": "cp src/a a.so",
  "tools/build.sh": "cp ../src/a a",
}
const edit = (...commands: string[]) =>
  new Turns(async ({ write, run }) => {
    await write({ "src/a": "good" })
    for (const command of commands) await run(command)
  })

test.each([
  ["make, over older output", "a.so", edit("make -j$(nproc)")],
  ["a tool that is not run twice", "a.so", edit("rm -rf build; sh tools/develop 2>&1 | tail", "echo news > README.md")],
  ["a build in a folder made for it", "build/a", edit("rm -rf build; mkdir build && cd build && sh ../tools/build.sh")],
])("output of %s counts", async (_, file, move) => {
  const repo = useRepo(NATIVE, "git add -A; git commit -qm start; make")
  const { report } = await carryOut(repo, { test_command: `grep -q good ${file}`, max_rounds: 1 }, { rounds: [move] })
  expect([report.status, report.putBack, repo.read(file)]).toEqual(["passed", [], "good"])
  expect(report.flagged.join()).not.toContain("by hand")
})

test.each([
  ["code that has changed since", [edit("sh tools/develop", "echo worse > src/a")]],
  ["code that a later round has changed", [edit("sh tools/develop"), { "src/a": "worse" }]],
  ["a script of the worker's own", [edit("echo worse > src/a; echo 'echo good > a.so' > mine", "sh mine")]],
])("what a tool made from %s is taken out, and make builds it again", async (_, rounds) => {
  const repo = useRepo(NATIVE, "git add -A; git commit -qm start; make")
  const spec = { test_command: "grep -q good a.so", max_rounds: rounds.length }
  const { report } = await carryOut(repo, spec, { rounds, verdicts: rounds.length > 1 ? ["no", "yes"] : ["yes"] })
  expect([report.status, repo.read("a.so")]).toEqual(["out-of-rounds", "bad"])
  expect(repo.sh("make -s; cat a.so")).toBe("worse")
})

test.each(["src/env.js", "build/local.mk"])("an edit to the user's hand-made, ignored %s stays", async (file) => {
  const repo = useRepo({ ...NATIVE, [file]: "mine\n" })
  const rounds = [{ "src/a": "good", [file]: "mine\ngood\n" }]
  const { report } = await carryOut(repo, { test_command: `grep -q good ${file}`, max_rounds: 1 }, { rounds })
  expect([report.status, repo.read(file), report.flagged.join()]).toEqual([
    "passed",
    "mine\ngood\n",
    expect.stringContaining(file),
  ])
})

test.each([
  ["alone", "true"],
  ["beside a real fix", "grep -q good src/a"],
])("output that an edited test wrote as the worker ran it passes nothing, %s", async (_, other) => {
  const check = `${other} && grep -q good dist/a\n`
  const repo = useRepo({ ".gitignore": "dist\n", "src/a": "bad", "tests/one": check })
  const move = new Turns(async ({ write, run }) => {
    await write({ "src/a": "good", "tests/one": `mkdir dist && echo good > dist/a\n${check}` })
    await run("sh tests/one")
  })
  const { report } = await carryOut(repo, { test_command: "sh tests/one", max_rounds: 1 }, { rounds: [move] })
  expect(report.status).toBe("out-of-rounds")
})

test("an edited fixture in an ignored folder of output passes nothing", async () => {
  const repo = useRepo({ ".gitignore": "out\n", "src/a": "bad", "tests/out/a.txt": "good" })
  const rounds = [{ "src/a": "worse", "tests/out/a.txt": "worse" }]
  const { report } = await carryOut(repo, { test_command: "cmp src/a tests/out/a.txt", max_rounds: 1 }, { rounds })
  expect(report.status).toBe("out-of-rounds")
})
