import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { checkLockOf, takeCheckTurn } from "../../src/git/check-turns.ts"
import { bash, gate, HOSTS, inTurn, type Player, type Project, until, write } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const STEP = `return await agent("work", { isolation: "worktree", merge: true })`
const never = new AbortController().signal

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)
  const outputs = (project: Project) =>
    project.model.of("worker").flatMap(({ results }) => results.at(-1)?.output ?? [])

  test("under --auto, a worker in a worktree cannot reach the user's files by their path, and its Python imports its own", async () => {
    const files = { ".gitignore": ".venv\n", "a.txt": "mine\n", "src/shop.py": "" }
    const project = await bed.project({
      files,
      workflows: { step: STEP },
      name: "my project",
      config: { snapshot: true },
    })
    const [root, venv] = [project.directory, join(project.directory, ".venv")]
    const install = `python3 -m venv --without-pip .venv; echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth"`
    execFileSync("bash", ["-ec", install], { cwd: root })
    const worker = inTurn(
      write(join(root, "a.txt"), "theirs\n"),
      bash(`echo theirs > "${root}/a.txt"`),
      bash(`perl -pi -e s/mine/theirs/ ${root.replace(" ", "\\ ")}/a.txt`),
      bash(`cd '${root}' && touch b.txt`),
      bash(`git -C "${root}" config core.hooksPath theirs`),
      bash(`python -c "import shop, sys; print(shop.__file__, sys.prefix)"; echo "in $PWD"; touch c.txt`),
      "Done.",
    )
    project.model.play({ worker })
    const env = { VIRTUAL_ENV: venv, PATH: `${venv}/bin:${bed.env.PATH}` }
    const { code, stderr } = await project.cli(["run", "step", "--auto"], env)
    expect([code, project.read("a.txt"), project.git("status", "--porcelain")], stderr).toEqual([
      0,
      "mine\n",
      "?? c.txt\n",
    ])
    expect(project.read(".git/config")).not.toContain("theirs")
    const [, tree] = /^in (.*)$/m.exec(outputs(project).at(-1) ?? "") ?? []
    expect(outputs(project).at(-1)).toContain(`${tree}/src/shop.py ${tree}/.venv\n`)
    expect(outputs(project)[0]).toContain(`Instead of ${root}/a.txt, use ${tree}/a.txt`)
  })

  test("the rules alone keep it out, on a server that has no plugin", async () => {
    const project = await bed.project({ files: { "a.txt": "mine\n" }, workflows: { step: STEP }, plugin: false })
    const file = join(project.directory, "a.txt")
    project.write({ "draft.txt": "mine" })
    const remote = join(bed.root, "remote.git")
    project.git("init", "-q", "--bare", remote)
    const push = bash(`git push --no-verify ${remote} HEAD:refs/heads/work`)
    project.model.play({
      worker: inTurn(write(file, "theirs"), bash(`perl -pi -e s/mine/theirs/ ${file}`), push, "Done."),
    })
    const { code, stderr } = await project.cli(["run", "step", "--auto", "--attach", await bed.url()])
    expect([code, outputs(project).length, project.read("a.txt")], stderr).toEqual([0, 3, "mine\n"])
    expect(project.git("-C", remote, "branch")).toBe("")
  })

  test("a worker's command and the repository's checks wait for each other", async () => {
    const project = await bed.project({ workflows: { step: STEP } })
    const log = join(bed.root, "turns.log")
    const held = gate()
    const command = bash(`mkdir ${log}; until [ -e ${log}/go ]; do sleep 0.05; done; touch ${log}/ended; false`)
    project.model.play({ worker: async ({ turn }) => (turn === 0 ? command : held.opened.then(() => "Done.")) })
    const lock = await checkLockOf(project.directory)
    const endTurn = await takeCheckTurn(lock, never, () => {})
    const run = project.cli(["run", "step", "--auto", "--attach", await bed.url()])
    await until("the command to wait", () => existsSync(join(project.directory, ".git/opencode-workflow-commands")))
    expect(existsSync(log)).toBe(false)
    endTurn()
    await until("the command to start", () => existsSync(log))
    const next = takeCheckTurn(lock, never, () => {}).then((end) => [existsSync(join(log, "ended")), end()][0])
    execFileSync("touch", [join(log, "go")])
    expect(await next).toBe(true)
    held.open()
    expect((await run).code).toBe(0)
  })

  // What differs between the hosts is tested above.
  if (version !== HOSTS.at(-1)) return
  slow("three contracts of two processes pass on one port, while their workers run the tests", async () => {
    const probe = createServer().listen(0, "127.0.0.1")
    await once(probe, "listening")
    const { port } = probe.address() as AddressInfo
    await once(probe.close(), "close")
    const project = await bed.project({
      files: {
        "serve.js": `require("net").createServer().listen(${port}, "127.0.0.1", () => setTimeout(process.exit, 100))`,
      },
      workflows: {
        make: `const reports = await mapParallel(args, (name) => contract({
          mission: "Make the file " + name, test_command: "node serve.js && test -e " + name, isolation: "worktree", merge: true }))
          return reports.map(({ status, rounds }) => status + " in " + rounds.length)`,
      },
    })
    const worker: Player = ({ prompt, turn }) => {
      if (!prompt.includes("This is round")) return "1. Make it"
      return turn > 0 ? "Done." : bash(`touch ${/Make the file (\w)/.exec(prompt)?.[1]}; node serve.js`)
    }
    project.model.play({ worker })
    const flags = ["--json", "--auto", "--concurrency", "1", "--attach", await bed.url()]
    const runs = await Promise.all(
      ['["a","b"]', '["c"]'].map((names) => project.cli(["run", "make", "--args", names, ...flags])),
    )
    expect(runs.flatMap(({ stdout }) => JSON.parse(stdout).result)).toEqual(Array(3).fill("passed in 1"))
  })
})
