// Node cannot run TypeScript under node_modules, and OpenCode cannot install a git URL whose package has a build
// script. So the package ships its source, and bundles it where it runs.
import { join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import * as esbuild from "esbuild"
import { SOURCES } from "./sources.js"

/**
 * Gives a CommonJS module that needs only Node's built-ins, and the files that it was made from. The guest is the
 * exception: it runs in QuickJS, and leaves its exports in `guest`.
 * @param {string} root
 * @param {string} entry
 * @returns {Promise<{ code: string, inputs: string[] }>}
 */
export async function build(root, entry) {
  /** @type {string[]} */
  const inputs = []

  /** @param {esbuild.PluginBuild} bundler */
  function embedSandbox(bundler) {
    bundler.onResolve({ filter: /^#sandbox-code$/ }, ({ path }) => ({ path, namespace: "embedded" }))
    bundler.onLoad({ filter: /./, namespace: "embedded" }, async () => {
      const [guest, thread] = await Promise.all([build(root, SOURCES.guest), build(root, SOURCES.thread)])
      inputs.push(...guest.inputs, ...thread.inputs)
      return { contents: JSON.stringify({ guest: guest.code, thread: thread.code }), loader: "json" }
    })
  }

  /** @type {esbuild.BuildOptions} */
  const target =
    entry === SOURCES.guest
      ? { format: "iife", globalName: "guest", platform: "neutral", target: "es2024" }
      : { format: "cjs", platform: "node", target: "node20", supported: { "dynamic-import": false } }
  const { outputFiles, metafile } = await esbuild.build({
    ...target,
    absWorkingDir: root,
    entryPoints: [join(root, entry)],
    bundle: true,
    write: false,
    metafile: true,
    minifyWhitespace: true,
    logLevel: "silent",
    tsconfigRaw: { compilerOptions: { alwaysStrict: true } },
    define: { "import.meta.url": JSON.stringify(pathToFileURL(join(root, SOURCES.packageRoot)).href) },
    plugins: [{ name: "sandbox", setup: embedSandbox }],
  })
  // Its process would stay as long as the host. Elsewhere it may be serving tsx or vitest too.
  if (entry === SOURCES.plugin) await esbuild.stop()
  const files = Object.keys(metafile.inputs).filter((name) => !name.startsWith("embedded:"))
  return { code: outputFiles[0]?.text ?? "", inputs: [...inputs, ...files.map((file) => resolve(root, file))] }
}
