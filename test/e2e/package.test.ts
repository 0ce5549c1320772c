import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { parse } from "yaml"
import { writeFiles } from "../bed/host/home.ts"
import { registryAccess } from "../bed/host/npm.ts"
import { CHECKOUT, HOSTS, outcomeOf, run } from "../bed/index.ts"
import { useBed } from "../bed/use.ts"
import { SAMPLE_FILES, sampleWorker } from "../demo/sample.ts"
import { IS_FULL, slow, takeTurns } from "../matrix.ts"

const NAME = "opencode-workflow-plugin"
const root = mkdtempSync(join(tmpdir(), "package-"))
const repository = join(root, "repository")
const sources = { tarball: "", git: `git+file://${repository}` }
const installed = (source: keyof typeof sources) => join(root, source, "node_modules", NAME)

async function output(cwd: string, command: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(command, args, { cwd })).stdout.trim()
}

const examplesIn = (page: string, language: string) =>
  [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`{3}${language}\n(.*?)^\`{3}$`, "gms"))].map(
    ([, text = ""]) => text,
  )

/** A repository of the working tree as it is now, uncommitted files included. */
async function commitWorkingTree() {
  const listed = await output(CHECKOUT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
  for (const file of listed.split("\0").filter((file) => file && existsSync(join(CHECKOUT, file)))) {
    cpSync(join(CHECKOUT, file), join(repository, file))
  }
  const git = (...args: string[]) => output(repository, "git", ...args)
  await git("init")
  await git("add", "--all")
  await git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "--no-gpg-sign", "-m", "All")
}

beforeAll(async () => {
  await commitWorkingTree()
  sources.tarball = join(root, await output(repository, "npm", "pack", "--silent", "--pack-destination", root))
  for (const [name, source] of Object.entries(IS_FULL ? sources : { tarball: sources.tarball })) {
    writeFiles(root, { [`${name}/package.json`]: "{}" })
    const flags = ["--prefer-offline", "--no-audit", "--no-fund", "--allow-git=root"]
    await output(join(root, name), "npm", "install", ...flags, source)
  }
})
afterAll(() => rmSync(root, { recursive: true, force: true }))

takeTurns()

describe.each(HOSTS)("the package, outside the checkout, on OpenCode %i", (version) => {
  const bed = useBed(version)
  beforeAll(() => void Object.assign(bed.env, registryAccess()))
  // With OpenCode's snapshots on, as a user has them.
  const sample = { files: SAMPLE_FILES, model: { worker: sampleWorker }, config: { snapshot: true } }

  slow.each([
    { how: "installed by npm from a tarball", plugin: () => installed("tarball") },
    { how: "installed by npm from a git URL", plugin: () => installed("git") },
    { how: "as a tarball named in opencode.json", plugin: () => `${NAME}@file:${sources.tarball}` },
  ])("$how, it runs a bundled workflow", async ({ plugin }) => {
    const project = await bed.project({ ...sample, plugin: plugin() })
    const outcome = outcomeOf(await project.send("run understand-project workflow"))
    expect(outcome).toMatchObject({
      status: "completed",
      result: expect.stringContaining("exports books and findBook"),
    })
  })

  test("its command runs a bundled workflow", async () => {
    const { directory } = await bed.project({ ...sample, plugin: false })
    const command = join(root, "tarball/node_modules/.bin/opencode-workflow")
    const { code, stdout, stderr } = await bed.spawn(command, ["run", "understand-project", "--json"], directory).exit
    expect(code, stderr).toBe(0)
    expect(JSON.parse(stdout).result).toContain("exports books and findBook")
  })

  slow(
    "the host's own command installs it, with its panel, and options then work as the manual gives them",
    async () => {
      const project = await bed.project({ ...sample, plugin: false })
      const command = version === 1 ? ["plugin", "--global"] : ["plugin", "add"]
      const spec = `${NAME}@${sources.git}`
      const { code, stdout, stderr } = await bed.spawn("opencode", [...command, spec], project.directory).exit
      expect(code, stdout + stderr).toBe(0)
      await bed.kill()
      const chat = await project.chat()
      const tui = await project.tui(chat, { columns: 160, rows: 45 })
      expect(outcomeOf(await chat.send("run understand-project workflow")).status).toBe("completed")
      await tui.waitFor("✓ Explore the structure")

      const file = join(bed.root, "home/.config/opencode/opencode.json")
      const config = JSON.parse(readFileSync(file, "utf8"))
      const key = version === 1 ? "plugin" : "plugins"
      expect(config[key]).toContain(spec)
      const [entry] = examplesIn("docs/reference.md", "json")
        .map((text) =>
          text.replace("SOURCE", spec).replace('"concurrency": 8', '"models": { "mine": "scripted/other" }'),
        )
        .flatMap((text) => JSON.parse(text)[key] ?? [])
      const replaced = { [key]: config[key].map((each: unknown) => (each === spec ? entry : each)) }
      const added = { plugin: [[spec, { models: { mine: "scripted/other" } }]] }
      for (const change of version === 1 ? [replaced] : [replaced, added]) {
        await bed.kill()
        writeFileSync(file, JSON.stringify({ ...config, ...change }))
        const { status } = await run(project, `return await agent("${crypto.randomUUID()}", { model: "mine" })`)
        expect([status, project.model.of("worker")[0]?.model]).toEqual(["completed", "other"])
      }
    },
  )
})

describe.each(HOSTS.filter((version) => version === 1))(
  "the recipe for GitHub Actions, with OpenCode %i",
  (version) => {
    const bed = useBed(version)

    slow.each(["11.21.3", "12.2.3"])("installs both commands under npm %s", async (npm) => {
      const [install] = parse(examplesIn("docs/ci.md", "yml")[0] ?? "").jobs.review.steps
      const tools = join(bed.root, `npm-${npm}`)
      writeFiles(tools, { "package.json": JSON.stringify({ allowScripts: { node: true } }) })
      await output(tools, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "node@24.24.0", `npm@${npm}`)
      const prefix = join(tools, "global")
      const PATH = `${tools}/node_modules/.bin:${process.env.PATH}`
      const env = { ...registryAccess(), PATH, npm_config_prefix: prefix, WORKFLOW_PLUGIN: sources.git }
      const script = `npm --version\n${install.run}\ncd "${prefix}/bin"\n./opencode --version\n./opencode-workflow list`
      const { code, stdout, stderr } = await bed.spawn("bash", ["-ec", script], bed.root, env).exit
      expect(code, stderr).toBe(0)
      expect(stdout).toMatch(new RegExp(`^${npm}\n.*\n1\\.19\\.5\n.*review-changes`, "s"))
    })
  },
)

describe.each(HOSTS.filter((version) => version === 1))("in Node, as in OpenCode %i's Desktop app", (version) => {
  const bed = useBed(version)

  slow("the installed plugin runs a bundled workflow", async () => {
    const project = await bed.project({ files: SAMPLE_FILES, model: { worker: sampleWorker }, plugin: false })
    const program = join(root, "tarball/in-node.mjs")
    cpSync(join(CHECKOUT, "test/e2e/in-node.js"), program)
    const args = [program, await bed.url(), project.directory, (await project.chat()).id, "understand-project"]
    const { code, stderr } = await bed.spawn(process.execPath, args, project.directory).exit
    expect(code, stderr).toBe(0)
    const { status, result } = JSON.parse((await project.cli(["show", "--json"])).stdout)
    expect([status, result]).toEqual(["completed", expect.stringContaining("exports books and findBook")])
  })
})

test.each([
  ["Node", "simulate.mjs", []],
  ["tsx, in a CommonJS project", "simulate.ts", [join(CHECKOUT, "node_modules/tsx/dist/cli.mjs")]],
])("simulate can be imported from the installed package under %s", async (_, file, runner) => {
  const script = `export const meta = { name: "x", description: "x" }\nreturn await agent("hi")`
  const program = `import { simulate } from "${NAME}/testing"
    simulate(${JSON.stringify(script)}, { agent: (prompt) => prompt + "!" }).then(({ result }) => console.log(result))`
  writeFiles(root, { [`tarball/${file}`]: program })
  const options = { cwd: join(root, "tarball"), env: { ...process.env, XDG_CACHE_HOME: join(root, "cache") } }
  expect((await promisify(execFile)(process.execPath, [...runner, file], options)).stdout).toBe("hi!\n")
})
