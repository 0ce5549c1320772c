import { createRequire } from "node:module"
import { basename } from "node:path"
import { compileFunction } from "node:vm"
import { bundle } from "./bundle.js"

/**
 * Bundles a source file, runs it from memory, and gives its exports. It does so once in a process, though OpenCode 2
 * reads this file again for each project: projects share locks and classes, and must run one version of the code.
 * @template Exports
 * @param {string} entry Relative to the package.
 * @returns {Promise<Exports>}
 */
export function load(entry) {
  const key = Symbol.for(`${new URL("..", import.meta.url)}${entry}`)
  if (!Reflect.has(globalThis, key)) Reflect.set(globalThis, key, run(entry))
  return Reflect.get(globalThis, key)
}

/** @param {string} entry */
async function run(entry) {
  const texts = await bundle(entry)
  const builtIn = createRequire(import.meta.url)
  /** @type {Map<string, { exports: unknown }>} */
  const modules = new Map()

  /** @param {string} specifier */
  function require(specifier) {
    if (!specifier.startsWith("./")) return builtIn(specifier)
    const name = basename(specifier, ".js")
    if (!modules.has(name)) {
      const module = { exports: {} }
      modules.set(name, module)
      const filename = `opencode-workflow:${name}`
      compileFunction(texts[name] ?? "", ["module", "require"], { filename })(module, require)
    }
    return modules.get(name)?.exports
  }
  return require("./main.js")
}
