/** The files of `src` that bundles start from, relative to the package. */
export const SOURCES = {
  plugin: "src/index.ts",
  requestsPlugin: "src/opencode/server/plugin.ts",
  cli: "src/cli/main.ts",
  testing: "src/testing.ts",
  guest: "src/engine/guest/install.ts",
  thread: "src/engine/sandbox/thread.ts",
  /** The one module that asks where it is. */
  packageRoot: "src/package-root.ts",
}
