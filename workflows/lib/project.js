// Finds a project's checks. No job is in these prompts, so the cache gives every workflow the same answer until the manifests change.
import { command, list, orNull, READER, record, texts } from './common.js'

export const MANIFESTS = ['package.json', 'deno.json', 'pyproject.toml', 'tox.ini', 'Cargo.toml', 'go.mod', 'composer.json', 'mix.exs', 'Rakefile', 'Makefile', 'justfile', 'CMakeLists.txt']
/** Git ignores them, and they decide how a command starts. */
const ENVIRONMENTS = ['.venv', 'venv']
const MAX_LISTED = 80

export const HOW_CHECKS_RUN = "A command runs from this folder, once, with the project's own package manager or virtual environment. A check never watches, installs or rewrites files."
// All but `tests` are hints. They have no type and no limit, so that no answer is refused for one: code takes what it can use.
const CHECKS = record(
  { tests: list(command('One shell command'), { description: "The command that runs all the project's tests. Empty if there is none" }) },
  {
    others: { description: "List: the commands of the project's type check, linter and format check, if it has them" },
    setup: { description: "The command that installs the project's packages, if it has one" },
  },
)

/** Nothing where git cannot list them, or may not. */
export async function listFiles() {
  const listed = await sh('git ls-files --cached --others --exclude-standard -z', { label: 'list the files', ifAllowed: true }).catch(() => null)
  return listed?.ok ? listed.stdout.split('\0').filter(Boolean) : undefined
}

/** The files nearest the top, which say most about a project. */
export function topOf(files) {
  const top = files.map((path) => ({ path, depth: path.split('/').length })).sort((a, b) => a.depth - b.depth).slice(0, MAX_LISTED)
  return `${files.length > MAX_LISTED ? 'Some' : 'All'} of the project's files:\n${top.map(({ path }) => path).join('\n')}`
}

/** Beside a manifest the top folder says enough, and daily work leaves that as it is. */
async function layoutOf(files) {
  const present = (await fileInfo(ENVIRONMENTS, { label: 'look for a virtual environment' })) ?? []
  const environments = present.filter(({ type }) => type === 'folder').map(({ path }) => `${path}/`)
  const hasManifest = files.some((path) => MANIFESTS.includes(path))
  return topOf([...new Set([...environments, ...files.map((path) => (hasManifest ? path.replace(/\/.*/s, '/') : path))])].sort())
}

/** `worker` is for a step that goes on from this one. Gives null if the step is lost. */
export async function askForChecks(label, task, { reader = READER, ...options }) {
  const prompt = `${task}\n${HOW_CHECKS_RUN}\nFor example, "tests" could be ["uv run pytest"].`
  const found = await orNull(agent(prompt, { label, optionalFiles: MANIFESTS, tools: [], ...options, schema: CHECKS }))
  if (!found) return null
  const tests = texts(found.tests, 3)
  return { tests, others: texts(found.others, 4).filter((each) => !tests.includes(each)), setup: texts(found.setup)[0], worker: { ...reader, from: label } }
}

/**
 * Gives the project's `tests`, its `others` (linters and the like) and its `setup`, none of which has been run.
 * `files` is from `listFiles`. `given`: the user's own commands, which are then the only checks.
 */
export async function findChecks(files, { given = [], reader = READER, looksFurther = true } = {}) {
  const task = 'Someone else will carry out work in this project. Find the checks by which it is judged'
  const real = 'Give only commands that it really has: a placeholder that only prints or fails is no test.'
  const options = { reader, cache: true, context: files && (await layoutOf(files)) }
  // The manifests nearly always show the checks. Tools would treble the request, and a weak model gets lost in them.
  const found = await askForChecks('find the checks', `${task}, going by the attached files. ${real}`, options)
  if (given.length > 0) return { tests: given, others: [], setup: found?.setup, worker: found?.worker ?? reader }
  if (found?.tests.length > 0) return found
  const further = looksFurther && (await askForChecks('look further', `${task}, as in its CI configuration or README. Read only as much as you need. ${real}`, { ...options, ...reader }))
  return further || found || { tests: [], others: [], worker: reader }
}
