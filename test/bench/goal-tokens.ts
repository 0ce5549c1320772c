// One real bug, mended with the same moves by a plain chat and by /goal.

import { execFileSync } from "node:child_process"
import { cpSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { OLD_CODE } from "../../src/git/worktree/throwaway.ts"
import {
  Bed,
  bash,
  call,
  edit,
  type ModelRequest,
  type ModelScript,
  type Project,
  type Reply,
  together,
  type Version,
  verdict,
} from "../bed/index.ts"

const RELEASE = "3.1.4"
const WISH = `The template {{ "1e10000"|int }} raises OverflowError. It should give the filter's default, like any other value that is no integer.`
const [SOURCE, TESTS] = ["src/jinja2/filters.py", "tests/test_filters.py"]
const PYTHON = "PYTHONPATH=src .venv/bin/python"
const SUITE = `${PYTHON} -m pytest -q`
const NEW_TESTS = `${SUITE} ${TESTS} -k test_int`
const DONE =
  "The int filter now catches OverflowError and gives its default. I added the case to test_int, which passes."
const REASON =
  "The example and its variants give the default now, and raised before. Other values give the same on both."

const folderOf = ({ system }: ModelRequest) => /Working directory: (.*)/.exec(system)?.[1] ?? "."

function mend(request: ModelRequest): Reply | undefined {
  const at = (path: string) => join(folderOf(request), path)
  const tail = ":\n            return default\n\n\ndef do_float"
  const row = '            ("12345678901234567890", "12345678901234567890"),\n'
  return [
    call("grep", { pattern: "def do_int|def test_int\\(" }),
    together(
      call("read", { filePath: at(SOURCE), offset: 965, limit: 40 }),
      call("read", { filePath: at(TESTS), offset: 185, limit: 40 }),
    ),
    together(
      edit(at(SOURCE), `ValueError)${tail}`, `ValueError, OverflowError)${tail}`),
      edit(at(TESTS), row, `${row}            ("1e10000", "0"),\n`),
    ),
    bash(NEW_TESTS),
  ][request.turn]
}

const tryOut = (file: string, templates: string[]) =>
  bash(`cat > ${file} <<'END'
from jinja2 import Template
for text in ${JSON.stringify(templates)}:
    try: print(text, Template("{{ %s }}" % text).render())
    except Exception as error: print(text, repr(error))
END
${PYTHON} ${file}; . ${OLD_CODE}; ${PYTHON} ${file}`)
const TRIALS = [
  tryOut("asked.py", ["'1e10000'|int", "'-1e10000'|int", "'1e10000'|int(7)", "'inf'|int"]),
  tryOut("before.py", ["'42'|int", "'42.9'|int", "'nan'|int", "'ff'|int(base=16)", "none|int"]),
]

const PLAIN: ModelScript = { main: (request) => mend(request) ?? DONE }
const GOAL: ModelScript = {
  main: () => `It passed. ${DONE}`,
  worker(request) {
    if (request.prompt.includes("This is round")) return mend(request) ?? `${DONE} <new-tests>${NEW_TESTS}</new-tests>`
    if (!request.prompt.includes("Goal: ")) return JSON.stringify({ tests: [SUITE] })
    const acceptance = ['"1e10000"|int gives 0, or the default that is passed', "Other values convert as before"]
    return JSON.stringify({ acceptance, changesBehaviour: true, readFirst: [SOURCE, TESTS], tests: [] })
  },
  judge: ({ turn }) => TRIALS[turn] ?? verdict("yes", REASON),
}

/** Jinja's source release from PyPI, with a virtual environment for its tests. */
function fetchJinja(folder: string): string {
  const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: folder, stdio: "pipe" })
  const root = join(folder, `jinja2-${RELEASE}`)
  run("python3", "-m", "venv", ".venv")
  run(".venv/bin/pip", "install", "pytest", "markupsafe")
  run(".venv/bin/pip", "download", "--no-deps", "--no-binary", "jinja2", `jinja2==${RELEASE}`)
  run("tar", "xf", `jinja2-${RELEASE}.tar.gz`)
  run("mv", ".venv", root)
  return root
}

function partOf({ role, prompt }: ModelRequest): string {
  if (role === "worker" && prompt.includes("This is round")) return "worker"
  if (role === "worker") return prompt.includes("Goal: ") ? "terms" : "checks"
  if (role === "main" || role === "title") return "chat"
  return role === "judge" ? "reviewer" : role
}

const tokensOf = (requests: ModelRequest[]) =>
  Math.round(requests.reduce((sum, { bytesIn, bytesOut }) => sum + bytesIn + bytesOut, 0) / 4)

/** Throws unless the bug is mended, and every command that the model gave has really run. */
function requireMended(project: Project, isGoal: boolean): void {
  const outputs = project.model.requests.flatMap(({ results }) => results.map(({ output }) => output)).join("\n")
  const wanted = [/\d+ passed/, ...(isGoal ? [/int\(7\) 7.*int\(7\) OverflowError/s, /16\) 255.*16\) 255/s] : [])]
  if (!project.read(SOURCE)?.includes("ValueError, OverflowError") || !wanted.every((each) => each.test(outputs)))
    throw new Error(`The bug was not mended as planned:\n${outputs}\n${project.model.requests.at(-1)?.latest}`)
}

export async function benchGoalTokens(version: Version): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "jinja-"))
  const bed = await new Bed(version).open()
  try {
    const jinja = fetchJinja(folder)
    async function open(model: ModelScript, plugin?: false) {
      const project = await bed.project({
        model,
        plugin,
        files: { ".gitignore": ".venv\n.opencode\n__pycache__\n.pytest_cache\n" },
      })
      cpSync(jinja, project.directory, { recursive: true, verbatimSymlinks: true })
      project.git("add", "--all")
      project.git("commit", "--message", "Add jinja")
      return project
    }
    const plain = await open(PLAIN, false)
    await plain.send(WISH)
    requireMended(plain, false)
    const base = tokensOf(plain.model.requests)
    console.log(`\nOpenCode ${version}, tokens for one bug of jinja ${RELEASE}\n  a plain chat: ${base}`)
    const project = await open(GOAL)
    for (const name of ["a project's first goal", "a later goal"]) {
      project.git("checkout", ".")
      project.model.play(GOAL)
      await (await project.chat()).command("goal", WISH)
      requireMended(project, true)
      const { requests } = project.model
      const parts = [...new Set(requests.map(partOf))].map(
        (part) => `${part} ${tokensOf(requests.filter((each) => partOf(each) === part))}`,
      )
      console.log(
        `  ${name}: ${tokensOf(requests)}, ${(tokensOf(requests) / base).toFixed(2)} times (${parts.join(", ")})`,
      )
    }
  } finally {
    await bed.close()
    rmSync(folder, { recursive: true, force: true })
  }
}
