import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { useRepo } from "../git/use.ts"
import { filesIn, shellIn, simulated } from "./harness.ts"

async function audit(root: string, args: unknown) {
  const steps: Record<string, unknown> = {}
  const report = await simulated("audit", {
    args,
    sh: shellIn(root),
    fileInfo: filesIn(root, ["secrets/*"]),
    agent(prompt, options) {
      const [file = ""] = options.files ?? []
      steps[file] = { prompt, ...options }
      const findings = file.includes("中") ? [{ line: 1, severity: "high", title: "SQL", detail: "…" }] : []
      const examinedAll = !file.includes("minified") && !(file.includes("hasty") && options.cache)
      const undecided = file.includes("unsure") ? "It depends on its caller" : "None."
      return file.includes("lost") ? null : { findings, undecided, examinedAll }
    },
  })
  return { ...report, steps }
}

test("every file is audited or named", async () => {
  const files = {
    "lib/lost.js": "x",
    "lib/unsure.js": "x",
    "lib/a.png": "\0",
    "lib/big.js": "x\n".repeat(150_000),
    "other.js": "x",
  }
  const repo = useRepo({ ...files, "lib/.env": "x", "lib/kept.js": "x" })
  repo.write({ "lib/中 文.js": "x", "lib/龙.js": "x", ".gitignore": "kept.js\nbuilt.js", "lib/built.js": "x" })
  expect(await audit(repo.root, { question: "SQL?", path: "lib", max_files: 4 })).toMatchObject({
    status: "partial",
    result: {
      summary: "Audited 3 of 8 files under `lib`: 1 finding. 1 undecided. 5 files not audited.",
      findings: [{ file: "lib/中 文.js", line: 1 }],
      undecided: ["lib/unsure.js: It depends on its caller"],
      notAudited: [
        /lost.js: its step failed/,
        /.env: withheld/,
        /a.png: binary/,
        /big.js: too large/,
        /龙.js: past max_files/,
      ].map((line) => expect.stringMatching(line)),
    },
  })
})

test("a file's step is the same whatever the other files are, and however the folder is named", async () => {
  const repo = useRepo({ "lib/m.js": "x", "z.js": "x" })
  const { steps } = await audit(repo.root, "lib/ Any SQL")
  expect(steps).toEqual({ "lib/m.js": expect.objectContaining({ cache: true, tools: ["read"] }) })
  repo.write({ "lib/a.js": "x" })
  for (const args of ["Any SQL in lib/", "Any SQL"]) expect((await audit(repo.root, args)).steps).toMatchObject(steps)
  expect(Object.keys((await audit(repo.root, "Any SQL in lib?")).steps)).toEqual(["lib/a.js", "lib/m.js"])
  expect(await audit(repo.root, "Any SQL in lbi/")).toMatchObject({
    status: "failed",
    problems: [{ message: 'There are no such files under "lbi/", apart from any that git ignores.' }],
  })
})

test.each(["on lib/", "nowhere/ Any SQL", "lib/ Any SQL"])(
  "%s is no clean audit when nothing is read",
  async (args) => {
    expect((await audit(useRepo({ "lib/lost.js": "x" }).root, args)).status).toBe("failed")
  },
)

test("an audit completes only if what it left out has no code to read", async () => {
  const { root } = useRepo({
    "fine/a.js": `${"文".repeat(28)}\n\n`.repeat(3000),
    "fine/a.png": "\0",
    "fine/empty.js": "",
    "large/a.js": "x",
    "large/b.js": `${"文".repeat(28)}\n\n`.repeat(3100),
    "utf16/a.js": "x",
    "utf16/b.ps1": "x\0",
  })
  const statuses = []
  for (const given of [
    { path: "fine" },
    { path: "fine/a.png" },
    { path: "large" },
    { path: "utf16" },
    { include: ["a.js"], max_files: 2 },
  ]) {
    statuses.push((await audit(root, { question: "SQL?", ...given })).status)
  }
  expect(statuses).toEqual(["completed", "partial", "partial", "partial", "partial"])
})

test("a file that was examined in part is tried again with no cache, and is not audited if that fails too", async () => {
  expect(await audit(useRepo({ "hasty.js": "x", "minified.js": "x" }).root, "SQL?")).toMatchObject({
    status: "partial",
    result: {
      summary: "Audited 1 of 2 files under `.`: 0 findings. 1 file not audited.",
      notAudited: ["minified.js: its worker did not examine all of it"],
    },
  })
})

test("a denied file is withheld and named, also once it has been moved", async () => {
  const { root, sh } = useRepo({ "a.js": "x", "secrets/a": "1", "secrets/b": "2", "secrets/c": "3" })
  sh("git mv secrets/b b; mv secrets/c c")
  const { status, steps, result } = await audit(root, "SQL?")
  expect([status, Object.keys(steps)]).toEqual(["completed", ["a.js"]])
  expect(Object(result).notAudited).toEqual(
    ["b", "c", "secrets/a", "secrets/c"].map((name) => expect.stringMatching(`^${name}: withheld`)),
  )
})

test.each([
  ["UTF-8", Buffer.from("a\r\n\r\n文\r\n")],
  ["GBK", Buffer.from("a\n\xd6\xd0\n// \xce\xc4\n", "latin1")],
  ["Latin-1", Buffer.from("a\ncaf\xe9\ncaf\xe9", "latin1")],
  ["UTF-16", Buffer.from("\ufeffa\r\n上\r\n文\r\n", "utf16le")],
])("in three lines of %s, line 3 is taken, and line 4 is sent back and then not confirmed", async (_, bytes) => {
  const { root } = useRepo({ "a.js": "" })
  writeFileSync(join(root, "a.js"), bytes)
  const findings = [3, 4, 5].map((line) => ({ line, severity: "low", title: "SQL", detail: "…" }))
  const agent = () => ({ findings, undecided: "", examinedAll: true, places: [{ number: 2, file: "a.js", line: 2 }] })
  const { result } = await simulated("audit", { args: "SQL?", sh: shellIn(root), fileInfo: filesIn(root), agent })
  expect(Object(result).findings.map(({ line, notPlaced }: Record<string, unknown>) => line ?? notPlaced)).toEqual([
    3,
    "a.js has 3 lines, and no line 4",
    2,
  ])
})
