import { execFileSync } from "node:child_process"

/** For a bed's environment. OpenCode's own installer needs a package's dependencies, so it may reach npm's registry, and only that. */
export function registryAccess(): NodeJS.ProcessEnv {
  const { cache, registry } = JSON.parse(execFileSync("npm", ["config", "list", "--json"], { encoding: "utf8" }))
  return {
    npm_config_cache: cache,
    npm_config_registry: registry,
    npm_config_offline: "false",
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    NO_PROXY: `127.0.0.1,${new URL(registry).hostname}`,
    NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
  }
}
