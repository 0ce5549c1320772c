import { symlinkSync } from "node:fs"
import { join, relative } from "node:path"
import { afterEach, expect, test, vi } from "vitest"
import { packageRoot } from "../../src/package-root.ts"
import { listScriptFiles } from "../../src/script/find/files.ts"
import { findScript, listScripts, projectRoot } from "../../src/script/find/find.ts"
import { loadScript } from "../../src/script/load.ts"
import { folderWith } from "./helpers.ts"

const named = (name: string) => `export const meta = { name: '${name}', description: 'About ${name}' }`
const W = "repo/.opencode/workflows"

function setUp(files: Record<string, string>) {
  const root = folderWith({ "repo/.git/HEAD": "", "repo/app/.keep": "", ...files })
  vi.stubEnv("HOME", join(root, "home"))
  vi.stubEnv("XDG_CONFIG_HOME", "")
  vi.stubEnv("OPENCODE_CONFIG_DIR", "")
  const directory = join(root, "repo/app")
  return {
    root,
    directory,
    find: (name: string) => relative(root, findScript(name, directory)),
    list: () => listScripts(directory).filter(({ origin }) => origin !== "bundled"),
  }
}

afterEach(() => void vi.unstubAllEnvs())

const ORDER = [
  "repo/app/.opencode/workflows",
  "repo/app/.claude/workflows",
  W,
  "repo/.claude/workflows",
  "home/.config/opencode/workflows",
  "home/.claude/workflows",
]

test.each(ORDER)("%s hides the folders after it", (folder) => {
  const files = ORDER.slice(ORDER.indexOf(folder)).map((each) => [`${each}/understand-project.js`, ""])
  const { root, directory, find, list } = setUp(Object.fromEntries(files))
  const path = join(root, folder, "understand-project.js")
  expect(find("understand-project")).toBe(relative(root, path))
  expect(list().map((script) => script.path)).toEqual([path])
  expect(listScriptFiles(directory).filter((each) => each.includes("understand"))).toEqual([path])
})

test("finds bundled workflows, and none above the project's root", () => {
  const { directory, list } = setUp({ ".opencode/workflows/above.js": "" })
  expect(findScript("understand-project", directory)).toBe(join(packageRoot, "workflows/understand-project.js"))
  expect(list()).toEqual([])
})

test("honours XDG_CONFIG_HOME and OPENCODE_CONFIG_DIR", () => {
  const { root, find } = setUp({ "xdg/opencode/workflows/a.js": "", "custom/workflows/b.js": "" })
  vi.stubEnv("XDG_CONFIG_HOME", join(root, "xdg"))
  vi.stubEnv("OPENCODE_CONFIG_DIR", join(root, "custom"))
  expect([find("a"), find("b")]).toEqual(["xdg/opencode/workflows/a.js", "custom/workflows/b.js"])
})

test.each([
  "代码 Review",
  "代码 review",
  " 代码 REVIEW.mjs ",
  "审查",
  `../.opencode/workflows/代码 Review.mjs`,
  ".opencode/workflows/代码 Review.mjs",
])("finds a script as %j", (name) =>
  expect(setUp({ [`${W}/代码 Review.mjs`]: named("审查") }).find(name)).toBe(`${W}/代码 Review.mjs`),
)

test("finds a path that starts with ~, and a name with decomposed accents", () => {
  const { find } = setUp({ "home/my scripts/a.js": "", [`${W}/cafe\u0301.js`]: "" })
  expect([find("~/my scripts/a.js"), find("caf\u00e9")]).toEqual(["home/my scripts/a.js", `${W}/cafe\u0301.js`])
})

test("each listed name finds the script that it is listed for", () => {
  const { root, find, list } = setUp({
    [`${W}/a copy.js`]: named("a"),
    [`${W}/a.js`]: named("a"),
    [`${W}/b.js`]: named("near"),
    "repo/.claude/workflows/near.js": named("far"),
  })
  expect(list().map(({ name }) => name)).toEqual(["a copy", "a", "near", "far"])
  for (const { name, path } of list()) expect(join(root, find(name))).toBe(path)
})

test("lists a broken script with its error, and passes over helpers, tests, notes and dead links", () => {
  const { root, list } = setUp({
    [`${W}/broken.js`]: "export const meta = {",
    [`${W}/good.js`]: named("good"),
    [`${W}/good.test.js`]: "",
    [`${W}/helpers.js`]: "export const twice = (x) => x * 2",
    [`${W}/README.md`]: "# Our workflows",
    [`${W}/folder.js/x`]: "",
  })
  symlinkSync("nowhere", join(root, W, "dead.js"))
  expect(list()).toMatchObject([
    { name: "broken", error: expect.stringContaining("Syntax error") },
    { name: "good", description: "About good", origin: "project" },
  ])
})

test("lists, finds and loads a contract file", async () => {
  const { root, directory, find, list } = setUp({
    [`${W}/paging.yaml`]: "mission: Add paging\ntest_command: npm test\n",
  })
  expect(list().map(({ name }) => name)).toEqual(["paging"])
  expect((await loadScript(join(root, find("paging")), directory)).plan.needsDirect).toContain("a contract")
})

test("an unknown name gets the nearest and the known ones", () => {
  const { find } = setUp({ [`${W}/deploy.js`]: "" })
  expect(() => find("depoly")).toThrow(
    /no workflow "depoly". Did you mean "deploy"\? Known workflows: deploy, .*understand-project/,
  )
})

test("a TypeScript file is told apart from a missing one", async () => {
  const { root, directory, find } = setUp({ [`${W}/typed.ts`]: "" })
  await expect(loadScript(join(root, find("typed")), directory)).rejects.toThrow("is TypeScript")
})

test("outside git, the project's root is the nearest folder with workflows", () => {
  const root = folderWith({ "plain/.claude/workflows/a.js": "", "plain/deep/er/x": "", "bare/x": "" })
  expect(projectRoot(join(root, "plain/deep/er"))).toBe(join(root, "plain"))
  expect(projectRoot(join(root, "bare"))).toBe(join(root, "bare"))
})
