import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    // Two for each of two cores, since many tests wait on a model or a time-out.
    maxWorkers: 4,
    globalSetup: "test/temp-root.ts",
    projects: [
      { test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/e2e/**"], testTimeout: 60_000 } },
      {
        test: { name: "e2e", include: ["test/e2e/**/*.test.ts"], testTimeout: 120_000, hookTimeout: 120_000 },
      },
    ],
  },
})
