import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { simulate } from "../src/testing.ts"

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

describe("review-changes", () => {
  const finding = (line: number, severity: string) => ({
    file: "a.js",
    line,
    severity,
    title: `at ${line}`,
    detail: "…",
  })

  it("merges duplicates into the most severe, and drops what is refuted", async () => {
    const found: Record<string, unknown[]> = {
      "review: correctness": [finding(1, "low"), finding(9, "medium")],
      "review: security": [finding(2, "high")],
    }
    const report = await simulate(bundled("review-changes"), {
      sh: (command) => (command.includes("diff") ? "diff --git a/a.js b/a.js" : ""),
      agent(_, { label = "" }) {
        if (label.startsWith("review")) return { findings: found[label] ?? [] }
        if (label === "merge duplicates") return { groups: [[2, 0, 77]] }
        return { real: label.endsWith(":2"), reason: "traced" }
      },
    })
    expect(report).toMatchObject({
      status: "completed",
      result: {
        findings: [{ line: 2, confirmed: true }],
        refuted: [{ title: "at 9" }],
        summary: "1 of 2 findings stand.",
      },
    })
  })

  it("starts no worker when nothing has changed", async () => {
    const report = await simulate(bundled("review-changes"), { args: "main" })
    expect(report.steps.map((step) => step.kind)).toEqual(["sh", "sh"])
    expect(report.result).toMatchObject({ summary: "Nothing has changed since main." })
  })
})
