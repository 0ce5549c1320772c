// Node cannot run TypeScript under node_modules, and OpenCode cannot install a git URL whose package has a build
// script. So the package ships its source, and bundles it where it runs.
import { basename, join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import * as esbuild from "esbuild"
import { SOURCES } from "./sources.js"

/**
 * CommonJS modules by name, which need only one another and Node's built-ins. `main` is the entry, and the others are
 * what `import()` loads. The guest is the exception: it runs in QuickJS, and leaves its exports in `guest`.
 * @typedef {{ main: string } & Record<string, string>} Bundle
 */

/** @satisfies {esbuild.CommonOptions} */
const COMMON_JS = { format: "cjs", platform: "node", target: "node20", supported: { "dynamic-import": false } }

/** @type {Record<string, esbuild.BuildOptions>} */
const IN_ONE_PIECE = {
  [SOURCES.guest]: { format: "iife", globalName: "guest", platform: "neutral", target: "es2024" },
  [SOURCES.thread]: COMMON_JS,
}

/** What a host loads, and how many of them are being built: it may load both at once. */
const IN_HOST = [SOURCES.plugin, SOURCES.requestsPlugin]
let buildsInHost = 0

/**
 * @param {string} root
 * @param {string} entry
 * @returns {Promise<{ modules: Bundle, inputs: string[] }>} `inputs` are the files that it was made from.
 */
export async function build(root, entry) {
  /** @type {string[]} */
  const inputs = []
  if (IN_HOST.includes(entry)) buildsInHost++

  /** @param {esbuild.PluginBuild} bundler */
  function embedSandbox(bundler) {
    bundler.onResolve({ filter: /^#sandbox-code$/ }, ({ path }) => ({ path, namespace: "embedded" }))
    bundler.onLoad({ filter: /./, namespace: "embedded" }, async () => {
      const [guest, thread] = await Promise.all([build(root, SOURCES.guest), build(root, SOURCES.thread)])
      inputs.push(...guest.inputs, ...thread.inputs)
      return { contents: JSON.stringify({ guest: guest.modules.main, thread: thread.modules.main }), loader: "json" }
    })
  }

  const whole = IN_ONE_PIECE[entry]
  const { outputFiles, metafile } = await esbuild.build({
    ...(whole ?? { format: "esm", splitting: true, platform: "node", target: "node20" }),
    absWorkingDir: root,
    entryPoints: { main: join(root, entry) },
    outdir: "memory",
    bundle: true,
    write: false,
    metafile: true,
    minifyWhitespace: true,
    logLevel: "silent",
    tsconfigRaw: { compilerOptions: { alwaysStrict: true } },
    define: { "import.meta.url": JSON.stringify(pathToFileURL(join(root, SOURCES.packageRoot)).href) },
    plugins: [{ name: "sandbox", setup: embedSandbox }],
  })
  const modules = await Promise.all(
    outputFiles.map(async ({ path, text }) => [basename(path, ".js"), whole ? text : await toCommonJs(text)]),
  )
  // Its process would stay as long as the host. Elsewhere it may be serving tsx or vitest too.
  if (IN_HOST.includes(entry) && --buildsInHost === 0) await esbuild.stop()
  const files = Object.keys(metafile.inputs).filter((name) => !name.startsWith("embedded:"))
  return { modules: Object.fromEntries(modules), inputs: [...inputs, ...files.map((file) => resolve(root, file))] }
}

/**
 * esbuild splits only ES modules, and those cannot import one another from memory.
 * @param {string} text
 */
async function toCommonJs(text) {
  return (await esbuild.transform(text, { ...COMMON_JS, minifyWhitespace: true, banner: '"use strict";' })).code
}
