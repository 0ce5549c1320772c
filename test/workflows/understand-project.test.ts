import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { simulate } from "../../src/testing.ts"

const bundled = (name: string) => readFileSync(`workflows/${name}.js`, "utf8")

describe("understand-project", () => {
  it("studies each sub-project, and writes its report from all the notes, owning up to a lost one", async () => {
    const report = await simulate(bundled("understand-project"), {
      args: "the build",
      agent(prompt, { label }) {
        if (label === "sub-projects")
          return { subprojects: ["api", "web"].map((name) => ({ name, path: `apps/${name}` })) }
        return label === "report" ? prompt : label === "study: web" ? null : `notes on ${label}`
      },
    })
    expect(report.steps.map((step) => step.label)).toEqual([
      "layout",
      "sub-projects",
      "docs",
      "study: api",
      "study: web",
      "report",
    ])
    expect(report.status).toBe("partial")
    expect(report.result).toMatch(
      /the build.*notes on layout.*notes on docs.*notes on study: api.*apps\/web\)\nThis could not be read/s,
    )
  })
})
