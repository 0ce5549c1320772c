import type { Loaded } from "../sandbox/protocol.ts"
import type { Core } from "./core.ts"
import type { Lineage } from "./lineage.ts"

/** The globals that do work, and those that tell of it. */
export function stepGlobals(core: Core, lineage: Lineage) {
  const MAX_LOG = 4000
  const MAX_PROBLEMS = 100
  let problems = 0

  function text(value: unknown, what: string, example: string): string {
    if (value instanceof Promise) throw core.missingAwait()
    if (typeof value === "string" && value.trim()) return value
    const got = typeof value === "string" ? "empty text" : Array.isArray(value) ? "a list" : (value ?? String(value))
    throw new TypeError(`${what} as text, as in ${example}, but got ${typeof got === "string" ? got : typeof got}`)
  }

  function word(value: unknown): string {
    if (value === undefined || value === null) throw new TypeError(`A value in this sh\`…\` command is ${value}`)
    return String(value)
  }

  /** A log line is never worth an exception. */
  function show(value: unknown): string {
    try {
      return typeof value !== "object" || value instanceof Error ? String(value) : core.json(value)
    } catch {
      return Object.prototype.toString.call(value)
    }
  }

  function log(...values: unknown[]) {
    core.send({ type: "log", text: values.map(show).join(" ").slice(0, MAX_LOG) })
  }

  function workflow(script: string | { scriptPath?: string; name?: string } | undefined, args?: unknown) {
    const named = typeof script === "object" ? (script?.scriptPath ?? script?.name) : script
    const target = text(named, "workflow() needs a name or a scriptPath", "workflow('review-changes')")
    const place = lineage.current().scope.inPhase ?? core
    const { phase } = place
    return core
      .call<Loaded>({ kind: "load", target, args, chain: lineage.current().scope.chain })
      .then(core.run)
      .finally(() => {
        place.phase = phase
      })
  }

  return {
    agent(prompt: unknown, options?: unknown) {
      return core.call({
        kind: "agent",
        prompt: text(prompt, "agent() needs its prompt", "agent('Review src/', { label: 'review' })"),
        options: options ?? {},
        briefings: lineage.current().scope.briefings,
      })
    },

    sh(command: unknown, ...rest: unknown[]) {
      if (!Array.isArray(command) || !("raw" in command)) {
        const pieces = [text(command, "sh() needs its command", "sh('npm test')")]
        return core.call({ kind: "sh", pieces, values: [], options: rest[0] ?? {} })
      }
      // Backslashes are the shell's, except the two that JavaScript needs in a template.
      const pieces = (command.raw as string[]).map((piece) => piece.replace(/\\(`|\$\{)/g, "$1"))
      const values = rest.map((value) => (Array.isArray(value) ? value.map(word) : [word(value)]))
      return core.call({ kind: "sh", pieces, values, options: {} })
    },

    fileInfo(given: unknown, options?: unknown) {
      if (given instanceof Promise) throw core.missingAwait()
      const example = "fileInfo(['src/a.js'])"
      if (!Array.isArray(given)) throw new TypeError(`fileInfo() needs a list of paths, as in ${example}`)
      const paths = given.map((path) =>
        typeof path === "string" && path ? path : text(path, "fileInfo() needs each path", example),
      )
      return paths.length === 0 ? Promise.resolve([]) : core.call({ kind: "files", paths, options: options ?? {} })
    },

    chat: () => core.call({ kind: "chat" }),

    pastReview: (run?: unknown) => core.call({ kind: "chat", review: String(run ?? "") }),

    ask(asked: unknown, options?: unknown) {
      const question = text(asked, "ask() needs its question", "ask('Deploy now?')")
      return core.call({ kind: "ask", question, options: options ?? {} })
    },

    contract: (spec?: { attempts?: unknown }) =>
      spec?.attempts ? workflow("attempts", spec) : core.call({ kind: "contract", spec: spec ?? {} }),

    workflow,

    phase(title: unknown, ...rest: unknown[]) {
      const { isWork } = core
      const [body, ...more] = rest.filter(isWork)
      const holdsWork = (value: unknown) => typeof value === "object" && Object.values(value ?? {}).some(isWork)
      if (isWork(title) || more.length > 0 || rest.some(holdsWork)) {
        throw new TypeError(
          "phase() takes a title and at most one function, as in phase('Review', () => parallel([…]))",
        )
      }
      const phase = String(title)
      core.send({ type: "phase", title: phase })
      Object.assign(lineage.current().scope.inPhase ?? core, { phase })
      return typeof body === "function" ? lineage.within({ inPhase: { phase } }, () => body()) : body
    },

    problem(message: unknown) {
      const said = text(message, "problem() needs its message", "problem('Two files were not read')")
      if (problems++ < MAX_PROBLEMS) core.send({ type: "problem", kind: "reported", message: said.slice(0, MAX_LOG) })
    },

    log,
    console: { log, info: log, warn: log, error: log, debug: log, table: log, dir: log, group: log, groupEnd() {} },

    budget: {
      get total() {
        return core.budget
      },
      spent: () => core.moment.spent,
      remaining: () => Math.max(0, (core.budget ?? Number.POSITIVE_INFINITY) - core.moment.spent),
    },
  }
}
