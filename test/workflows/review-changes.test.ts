import { readFileSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { describe, expect, test } from "vitest"
import { listIn } from "../../src/cli/listing.ts"
import { parseOptions } from "../../src/options.ts"
import { dryRun } from "../../src/runs/preview.ts"
import { parseScript } from "../../src/script/load.ts"
import type { AgentOptions, SimulateOptions } from "../../src/types.ts"
import { useRepo } from "../git/use.ts"
import { everyOtherTest, slow } from "../matrix.ts"
import { filesIn, onRealMachine, shellIn, simulated } from "./harness.ts"

everyOtherTest()

const finding = (line: number, severity = "high") => ({
  file: "add.sh",
  line,
  severity,
  title: `at ${line}`,
  detail: "…",
})

/** `work` is a branch with a commit and a draft, and `main` has gone on since. */
function useBranch() {
  const repo = useRepo({ "lib/a.js": "a\n", "b.js": "b\n" })
  repo.sh(`git switch -qc work; echo committed >> lib/a.js; git commit -qam 'Make it so'
    git switch -q main; echo theirs > c.js; git add c.js; git commit -qm other; git switch -q work`)
  repo.write({ "b.js": "b\ndraft\n", "新 文件.js": "new\n" })
  return repo
}

async function review(cwd: string, args?: unknown, answer: (label: string) => unknown = () => ({ findings: [] })) {
  const seen: (AgentOptions & { prompt: string })[] = []
  const report = await simulated("review-changes", {
    args,
    // The recipe for pull requests allows nothing else.
    sh: (command) => (command.startsWith("git ") ? shellIn(cwd)(command) : Promise.reject(new Error(command))),
    fileInfo: filesIn(cwd, ["secrets/*"]),
    agent: (prompt, options) => seen.push({ prompt, ...options }) && answer(options.label ?? ""),
  })
  const context = [...new Set(seen.map((step) => step.context))].join("\n")
  const files = [...context.matchAll(/Files under review:\n(.*?)\n\n/gs)].flatMap(([, names = ""]) => names.split("\n"))
  return { ...Object(report.result), status: report.status, error: report.problems[0]?.message, context, files, seen }
}

describe("what is reviewed", () => {
  test("with nothing: the branch, its messages, drafts and new files", async () => {
    const { root, sh } = useBranch()
    sh("git config submodule.recurse true")
    const { files, context, seen, summary } = await review(root)
    expect(files).toEqual(["b.js", "lib/a.js", "新 文件.js"])
    expect(context).toMatch(/Make it so.*\n1: {2}b\n2: \+draft.*\+committed/s)
    expect([seen[0].files, summary]).toEqual([["新 文件.js"], expect.stringContaining("3 files changed since main")])
    sh("git switch -q --detach")
    expect((await review(join(root, "lib"))).files).toEqual(["../b.js", "../lib/a.js", "../新 文件.js"])
  })

  test("a path, a ref, a range or a focus, none of which becomes an option or a command", async () => {
    const { root, sh } = useBranch()
    expect((await review(root, "lib/")).files).toEqual(["lib/a.js"])
    expect((await review(root, "新 文件.js")).files).toEqual(["新 文件.js"])
    expect((await review(root, { base: "HEAD" })).files).toEqual(["b.js", "新 文件.js"])
    const other = await review(root, "work..main races")
    expect([other.files, other.seen[0].prompt]).toEqual([["c.js"], expect.stringContaining("races")])
    expect(other.seen[0].commit).toBe(sh("git rev-parse main"))
    const words = "--output=x $(touch y) 注意并发"
    expect((await review(root, words)).seen[0].prompt).toContain(words)
    expect((await review(root, { base: "--output=x" })).error).toContain('no commit or branch "--output=x"')
    expect((await review(root, "origin/mian")).error).toContain("no commit, branch or path")
    expect(sh("ls")).not.toMatch(/^[xy]$/m)
  })

  slow("no commit, one commit, the default branch, a branch that is ahead, and clones", async () => {
    const { root, base, sh } = useRepo({ "a.js": "a\n" }, "git add -A")
    expect((await review(root)).files).toEqual(["a.js"])
    sh("git commit -qm first")
    expect((await review(root)).summary).toContain("1 file changed in the first commit")
    sh(
      "echo b > 中.js; git add -A; git commit -qm second; git switch -qc next; git mv a.js z.js; git commit -qm third; git switch -q main",
    )
    expect(await review(root)).toMatchObject({ seen: [], summary: expect.stringContaining("Nothing has changed") })
    expect((await review(root, "HEAD~1")).context).toContain("+++ b/中.js")
    expect((await review(root, "next")).context).toContain("rename from a.js")
    sh(`git clone -q . ../clone; git clone -q --depth 1 -b next "file://$PWD" ../shallow; git -C ../shallow switch -q --detach
      git -C ../shallow remote remove origin; cd ../clone; git merge -q origin/next`)
    expect((await review(join(base, "clone"))).summary).toContain("1 file changed since origin/main")
    expect((await review(join(base, "shallow"))).error).toMatch(/Nothing was reviewed.*fetch-depth/)
  })

  test("of a huge change, each file is either reviewed or named", async () => {
    const { root, write, sh } = useRepo({ "a.js": "a\n" })
    const names = Array.from({ length: 10 }, (_, index) => `f${index}.js`)
    write(Object.fromEntries(names.map((name) => [name, "some line\n".repeat(4000)])))
    write({ "a.js": "long line\n".repeat(20_000), "a b.png": "\0" })
    sh("git add -A")
    write({ ".env": "KEY=1", "new.png": "\0", "min.js": "x".repeat(300_000) })
    const { files, notReviewed, summary, context, status } = await review(root, { concerns: ["bugs"] })
    expect(files).toEqual(names.slice(0, 8))
    expect(notReviewed.map((line: string) => line.replace(/: past.*|, as .*/, "")).sort()).toEqual([
      ".env: withheld",
      "a b.png: binary",
      "a.js: its diff is too large",
      "f8.js",
      "f9.js",
      "min.js: too large",
      "new.png: binary",
    ])
    expect([summary, context.length < 8 * 82_000]).toEqual([expect.stringContaining("not complete"), true])
    expect(status).toBe("partial")
  })

  test("lock files go by name only, and code comes before bulk", async () => {
    const { root, write, sh } = useRepo({ "z.js": "a\n" })
    const nine = (name: string) =>
      Array.from({ length: 9 }, (_, index) => [`p${index}/${name}`, `${"BULK".repeat(13_750)}\n`])
    write({ "z.js": "b\n".repeat(3500), ...Object.fromEntries(nine("package-lock.json")) })
    sh("git add p[0-4]")
    const locks = await review(root)
    expect([locks.status, locks.files, locks.notReviewed.length]).toEqual(["completed", ["z.js"], 9])
    expect(locks.context).not.toContain("BULK")
    write(Object.fromEntries(nine("data.json")))
    sh("git add -A")
    expect(await review(root)).toMatchObject({ status: "partial", files: expect.arrayContaining(["z.js"]) })
  })

  test("a picture is let off, and code that git calls binary is attached whole", async () => {
    const { root, write, sh } = useRepo({ "a.js": "a\n", "a.png": "\0", "b.ps1": "" })
    write({ "a.js": "b\n", "a.png": "\0\0", ".gitattributes": "*.js -diff\n" })
    for (const name of ["b.ps1", "new.ps1"]) writeFileSync(join(root, name), Buffer.from("\ufeffexit\r\n", "utf16le"))
    const { status, notReviewed, seen } = await review(root)
    expect([status, notReviewed]).toEqual(["completed", ["a.png: binary"]])
    expect(seen[0].files).toEqual(["a.js", "b.ps1", ".gitattributes", "new.ps1"])
    sh("git switch -qc next; git commit -qam next; git switch -q main")
    expect((await review(root, "main..next")).error).toBe("Not reviewed: a.js: binary; b.ps1: binary")
  })

  test("what may not be read is withheld and named, under any name that it has had", async () => {
    const names = ["secrets/edited", "secrets/deleted", "secrets/staged", "secrets/moved", "going", "lib/sealed"]
    const { root, sh, write } = useRepo({
      ...Object.fromEntries(names.map((name) => [name, `MARKED ${name}\n`.repeat(9)])),
      "lib/sealed": "a\n",
      "lib/conf": "a file that becomes a folder\n",
    })
    sh(`echo more >> secrets/edited; rm secrets/deleted lib/conf; git mv secrets/staged lib/staged; git mv going secrets/
      echo more >> lib/staged; mv secrets/moved lib/moved; echo b >> lib/sealed
      git config diff.open.textconv 'sed s/^/MARKED/'; echo 'sealed diff=open' > .git/info/attributes`)
    write({ ".env.local": "MARKED\n", "lib/conf/.env": "MARKED\n" })
    sh("git add .env.local lib/conf/.env")
    for (const [args, withheld] of [
      [
        undefined,
        ".env.local lib/conf/.env lib/staged secrets/deleted secrets/edited secrets/going secrets/moved lib/moved",
      ],
      ["lib/", "lib/conf/.env lib/staged lib/moved"],
    ]) {
      const { status, context, files, notReviewed, summary } = await review(root, args)
      expect([status, files, context.includes("MARKED")]).toEqual(["completed", ["lib/conf", "lib/sealed"], false])
      expect(notReviewed.map((line: string) => line.replace(/: withheld.*/, "")).join(" ")).toBe(withheld)
      expect(summary).toContain("Your read rules withheld")
    }
    expect((await review(join(root, "lib"))).files).toEqual(["../lib/conf", "../lib/sealed"])
    expect(await review(root, "secrets/")).toMatchObject({ status: "partial", seen: [] })
  })

  test("an edit in a submodule, or a new commit of it, is named as not reviewed", async () => {
    const { root, sh } = useRepo({ "a.js": "a\n" })
    sh(`git clone -q . ../inner; git -c protocol.file.allow=always submodule -q add ../inner sub; git commit -qm sub
      git config diff.submodule diff; git config submodule.sub.ignore all`)
    for (const change of [
      "touch new.js",
      "rm new.js; echo b > a.js",
      "git -c user.name=T -c user.email=t@t commit -qam b",
    ]) {
      sh(`cd sub; ${change}`)
      expect(await review(root)).toMatchObject({
        status: "partial",
        seen: [],
        error: expect.stringContaining("sub: a submodule"),
      })
    }
  })

  test("only a branch's own commits, where it tracks origin/dev or its base lags", async () => {
    const { base, sh } = useRepo({ "a.js": "a\n" })
    const commit = (name: string) =>
      `echo x > ${name}; git add -A; git -c user.name=T -c user.email=t@t commit -qm ${name}`
    sh(`git clone -q . ../clone; ${commit("on-main")}; git switch -qc dev; ${commit("on-dev")}; git switch -q main
      cd ../clone; git fetch -q; git switch -qc one origin/dev; ${commit("mine")}`)
    const clone = join(base, "clone")
    expect((await review(clone)).files).toEqual(["mine"])
    sh(`cd ../clone; git switch -qc two origin/main; ${commit("mine")}; git push -qu origin two`)
    for (const args of [undefined, { base: "main" }, "main..two"])
      expect((await review(clone, args)).files).toEqual(["mine"])
  })

  test("a place that does not exist is sent back, and then loses its line and is not confirmed", async () => {
    const { root, write, sh } = useRepo({ "add.sh": "a\n", "caller.sh": "a\nb\n", "gone.sh": "a\n" })
    write({ "add.sh": "a\nb\nc\n" })
    const places = [
      ["add.sh", 870],
      ["nowhere.sh", 1],
      ["add.sh", 99],
      ["./caller.sh", 2],
      ["gone.sh", 0],
    ] as const
    function answer(label: string) {
      if (label.startsWith("review")) return { findings: places.map(([file, line]) => ({ ...finding(line), file })) }
      if (label.startsWith("find the lines"))
        return { places: [4, 1, 3].map((line, number) => ({ number, file: places[number]?.[0], line })) }
      return { groups: [], real: true, testable: false, reason: "traced" }
    }
    sh("git switch -qc next; git rm -q gone.sh; git commit -qam next")
    for (const base of ["main", "main..next"]) {
      const { findings, summary } = await review(root, { base, concerns: ["bugs"] }, answer)
      expect(findings.map(({ file, line, confirmed }: Record<string, unknown>) => [file, line, confirmed])).toEqual([
        ["add.sh", 3, true],
        ["caller.sh", 2, true],
        ["gone.sh", 1, true],
        ["add.sh", undefined, false],
        [undefined, undefined, false],
      ])
      expect(summary).toContain("2 findings named no real place")
      sh("git switch -q main")
    }
  })
})

describe("whose code a proof runs", () => {
  const commit = (options = "") => `echo b >> add.sh; git commit -qam change ${options}`
  const THEIRS = `git switch -qc work; ${commit("--author 'Ann <ann@example.com>'")}`
  const FETCHED = `git clone -q . ../other; (cd ../other; git config user.name T; git config user.email test@example.com; ${commit()})
    git fetch -q ../other main:work; git switch -q work`

  test.each([
    ["a colleague's, with nobody there", THEIRS, {}, undefined, /ann@example.com/, false],
    ["a colleague's, after a no", THEIRS, {}, "Do not run it", /ann@example.com/, false],
    ["a colleague's, after a yes", THEIRS, {}, "Run it", /ann@example.com/, true],
    ["a colleague's, with prove: true", THEIRS, { prove: true }, undefined, /^$/, true],
    [
      "a colleague's, under a commit of the user's",
      `${THEIRS}; ${commit()}`,
      { base: "HEAD~1" },
      undefined,
      /ann@/,
      false,
    ],
    ["fetched, in the user's name", FETCHED, {}, undefined, /not made in this clone/, false],
    ["the user's first commit", "true", {}, undefined, /^$/, true],
    [
      "the user's, rebased on a colleague's main",
      `git switch -qc work; ${commit()}; git switch -q main; git commit -q --allow-empty -m m --author 'Ann <ann@example.com>'; git rebase -q main work`,
      {},
      undefined,
      /^$/,
      true,
    ],
  ])("%s", async (_, setUp, args, reply, question, runs) => {
    const repo = useRepo({ "add.sh": "a\n" })
    repo.sh(setUp)
    const [asked, ran]: [string[], string[]] = [[], []]
    const { result } = await simulated("review-changes", {
      args: { ...args, concerns: ["bugs"] },
      sh: (command) => (command.startsWith("git ") ? shellIn(repo.root)(command) : { stdout: `${ran.push(command)}` }),
      ask: (text) => (asked.push(text) ? reply : undefined),
      agent: () => ({
        findings: [finding(1)],
        real: true,
        testable: true,
        reason: "",
        tests: ["suite"],
        one: "suite {file}",
        file: "",
        test: "",
        fix: [],
      }),
    })
    expect([asked.join(), ran]).toEqual([expect.stringMatching(question), runs ? ["suite"] : []])
    expect(Object(result).summary).toMatch(
      runs ? /was run, in copies of the project, by `suite`/ : /No proof was tried.*"prove": true/,
    )
  })
})

test("a dry run shows the reviewers of the real files", async () => {
  const { root } = useBranch()
  const path = resolve("workflows/review-changes.js")
  const script = await parseScript(readFileSync(path, "utf8"), path)
  const { state } = await dryRun(script, undefined, { directory: root, options: parseOptions({}) }, listIn(root))
  const reviewer = [...state.steps.values()].find(({ label }) => label === "review: security")
  expect([state.problems, Object(state.result).summary]).toEqual([[], expect.stringContaining("Reviewed 3 files")])
  expect(reviewer?.files).toEqual(["新 文件.js"])
})

test("a mistyped field is refused, so that it cannot leave proofs on", async () => {
  await expect(simulated("review-changes", { args: { proof: false } })).rejects.toThrow(/proof/)
})

test("duplicates are merged, what is refuted is dropped, and lost steps are owned up to", async () => {
  const sh = shellIn(useBranch().root)
  const answers: Record<string, unknown> = {
    "review: correctness": { findings: [finding(1, "low"), finding(9, "medium"), finding(5, "low")] },
    "review: security": { findings: [finding(2)] },
    "review: design": "No JSON, ever",
    "merge duplicates": { groups: [[2, 0, 77]] },
    "challenge: add.sh:2": { real: true, testable: false, reason: "traced" },
    "challenge: add.sh:9": { real: false, testable: false, reason: "guarded" },
  }
  expect(await simulated("review-changes", { sh, agent: (_, { label = "" }) => answers[label] })).toMatchObject({
    status: "partial",
    result: {
      summary: expect.stringMatching(/2 of 3 findings stand: 1 argued, 1 unchecked.*not complete/),
      findings: [
        { line: 2, proof: "argued", confirmed: true, alsoReportedAs: ["add.sh:1: at 1"] },
        { line: 5, proof: "unchecked", confirmed: false },
      ],
      refuted: [{ file: "add.sh", line: 9, title: "at 9", reason: "guarded" }],
      notReviewed: [expect.stringMatching(/^tests: /), expect.stringMatching(/^design: /)],
    },
  })
  expect((await simulated("review-changes", { sh, agent: () => null })).status).toBe("failed")
})

describe("the proof", { timeout: 180_000 }, () => {
  const FIX = [{ file: "add.sh", find: "$1 - $2", text: "$1 + $2" }]
  const SOUND = { file: "test/new.sh", test: '. ./add.sh; r=$(add 2 3); echo "got $r"; [ $r = 5 ]', fix: FIX }

  const AGREES = {
    isBuildError: false,
    fixTouchesTests: false,
    failedAlikeBefore: false,
    showsFault: true,
    expectsRightly: true,
    reason: "",
  }

  /** Each attempt is for a finding of its own. `read` gives what the reader doubts, from its context. */
  async function prove(
    attempts: object[],
    {
      read = (_seen: Record<string, string>): object => ({}),
      all = "bash test/old.sh",
      one = "bash {file}",
      isPlanning = false,
      mended = undefined as object | undefined,
    } = {},
  ) {
    const repo = useRepo({
      "add.sh": "add() { echo $(($1 + $2)); }\n",
      "hi.sh": "echo hi\n",
      "test/old.sh": ". ./add.sh; [ $(add 1 0) = 1 ]",
    })
    repo.write({ "add.sh": `add() { echo $(($1 - $2)); }${"\n".repeat(7)}`, "lib/two.sh": "echo 3\n" })
    const state = () => [
      repo.gitState(),
      repo.sh("git status -s --ignored; git diff; git worktree list; git branch -a"),
    ]
    const before = state()
    const agent: SimulateOptions["agent"] = (_, { label = "", agentType, tools, context }) => {
      // `plan` may start no other agent.
      if (tools?.length) expect(agentType).toBe("explore")
      const line = Number(/:(\d+)$/.exec(label)?.[1])
      if (label.startsWith("review")) return { findings: attempts.map((_, index) => finding(index + 1)) }
      if (label.startsWith("merge")) return { groups: [] }
      if (label.startsWith("challenge")) return { real: true, testable: true, reason: "traced" }
      if (label.startsWith("find")) return { tests: [], all, one }
      if (label.startsWith("why it fails")) return mended ?? { cause: "command" }
      if (label.startsWith("write")) return attempts[line - 1]
      if (label.startsWith("mend")) return { file: "", test: "", fix: [] }
      return { ...AGREES, ...read(Object(context)) }
    }
    const path = "workflows/review-changes.js"
    const report = await onRealMachine(repo, readFileSync(path, "utf8"), {
      path,
      agent,
      isPlanning,
      args: { concerns: ["bugs"] },
    })
    expect([report.problems, state()]).toEqual([[], before])
    const { findings, summary } = Object(report.result)
    return {
      report,
      findings,
      summary,
      outcomes: findings.map((each: Record<string, string>) => each.notProvedBecause ?? each.proof),
    }
  }

  test("a real fault is proved, and a test that fails for another reason is not", async () => {
    const { findings, outcomes } = await prove([
      SOUND,
      { ...SOUND, test: "exit 1" },
      { ...SOUND, test: "if then" },
      { ...SOUND, test: "true" },
      { ...SOUND, file: "add.sh" },
      { ...SOUND, test: ". ./add.sh; [ $(add 2 3) = 6 ]", fix: [{ ...FIX[0], text: "$1 * $2" }] },
      SOUND,
    ])
    expect(findings[0]).toMatchObject({
      proof: "proved",
      test: SOUND.test,
      testOutput: "got -1",
      beforeTheChanges: "The test passes.",
    })
    expect(findings.slice(1).map(({ proof }: { proof: string }) => proof)).toEqual(Array(6).fill("argued"))
    expect(findings[3]).toMatchObject({ title: "Disputed: at 4", confirmed: false })
    expect(outcomes.slice(1)).toEqual([
      "the test still fails with the fix",
      "the test still fails with the fix",
      "the test passes on the code as it is",
      "the fix must change the source, and no test",
      "the fix breaks the project's own tests",
      "one run tries 6 proofs",
    ])
  })

  slow(
    "nor is one that the reader doubts, that is a build error, whose fix touches a test, or that writes over a file",
    async () => {
      const printing = (words: string) => ({ ...SOUND, test: `echo ${words}; ${SOUND.test}` })
      const bending = { ...SOUND, fix: [...FIX, { file: "test/old.sh", find: "1 0", text: "0 1" }] }
      const attempts = [
        printing("odd"),
        printing("unbuilt"),
        bending,
        { ...SOUND, file: "test/old.sh" },
        printing("ImportError"),
      ]
      const { outcomes, findings } = await prove(attempts, {
        read: ({ output, fix }) => ({
          expectsRightly: !output?.includes("odd"),
          isBuildError: output?.includes("unbuilt"),
          fixTouchesTests: JSON.stringify(fix).includes("old.sh"),
        }),
      })
      expect(outcomes).toEqual(
        [/is disputed/, /did not load/, /and no test/, /did not load/, /^proved$/].map((why) =>
          expect.stringMatching(why),
        ),
      )
      expect(findings[0].confirmed).toBe(false)
    },
  )

  slow("a red suite is narrowed, and a claim about old or tested behaviour is still stopped", async () => {
    const attempt = (file: string, find: string, text: string) => ({
      file: "new folder/new[1].sh",
      test: `r=$(bash ${file}); echo "got $r"; [ "$r" = ${text} ]`,
      fix: [{ file, find, text }],
    })
    const breaking = { ...SOUND, test: ". ./add.sh; [ $(add 2 3) = 6 ]", fix: [{ ...FIX[0], text: "$1 * $2" }] }
    const { outcomes, summary } = await prove(
      [attempt("hi.sh", "hi", "Hi"), breaking, attempt("lib/two.sh", "3", "2")],
      {
        all: "bash test/old.sh && false",
        mended: { cause: "unrelated", command: "bash test/old.sh", leftOut: ["other"] },
        read: ({ output, outputBeforeTheChanges }) => ({ failedAlikeBefore: output === outputBeforeTheChanges }),
      },
    )
    expect(outcomes).toEqual([
      "the test fails in the same way before these changes",
      "the fix breaks the project's own tests",
      "proved",
    ])
    expect(summary).toContain("Left out when fixes were checked: other")
  })

  slow("commands that cannot run are sent back, and nothing is proved without the project's tests", async () => {
    // The harness sees to it that no try leaves this file in the user's tree.
    const wrong = { all: "touch ran && no-such-runner", one: "no-such-runner {file}" }
    const mended = { cause: "command", command: "bash test/old.sh", one: "bash {file}" }
    expect((await prove([SOUND], { ...wrong, mended })).outcomes).toEqual(["proved"])
    expect(await prove([SOUND], wrong)).toMatchObject({
      outcomes: ["argued"],
      summary: expect.stringMatching(/No proof was tried.*no-such-runner.*missing/),
    })
  })

  test("a caller that may not edit is asked nothing, and gets a whole review with no proof", async () => {
    const { report, outcomes, summary } = await prove([SOUND], { isPlanning: true })
    expect([report.status, outcomes, summary]).toEqual([
      "completed",
      ["argued"],
      expect.stringContaining("editing is not allowed"),
    ])
    expect(report.steps.filter(({ kind }) => kind === "agent")).toHaveLength(2)
  })
})
