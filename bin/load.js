import { createRequire } from "node:module"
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
  const module = { exports: {} }
  const start = compileFunction(await bundle(entry), ["module", "require"], { filename: `opencode-workflow:${entry}` })
  start(module, createRequire(import.meta.url))
  return module.exports
}
