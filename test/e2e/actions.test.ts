import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { parse } from "yaml"
import { sampleFor } from "../../src/script/schema/sample.ts"
import { CLI, HOSTS } from "../bed/index.ts"
import type { Player } from "../bed/model/reply.ts"
import { useBed } from "../bed/use.ts"
import { dealt } from "../matrix.ts"

const recipe = parse(/^```yml\n(.*?)^```$/ms.exec(readFileSync("docs/ci.md", "utf8"))?.[1] ?? "")
const step: { env: Record<string, string>; run: string } = recipe.jobs.review.steps.at(-1)

const FINDING = { file: "cart.js", line: 1, severity: "high", title: "It subtracts", detail: "So.\n::error::forged" }

/** Reports the finding wherever a schema has room for one, and agrees with whatever else it is asked. */
const worker: Player = ({ prompt }) => {
  const schema = JSON.parse(/\n(.*)\n<\/answer-format>/.exec(prompt)?.[1] ?? "{}")
  const sample = sampleFor(schema) as { findings?: object[]; real?: boolean }
  if (sample.findings) sample.findings = [{ ...sample.findings[0], ...FINDING }]
  if ("real" in sample) sample.real = true
  return JSON.stringify(sample)
}

describe.each(dealt(HOSTS, 0, 2))("the recipe for GitHub Actions on OpenCode %i", (version) => {
  const bed = useBed(version)

  test("reviews a pull request, and uses none of the config, plugins and workflows that it brings", async () => {
    const project = await bed.project({ plugin: false, files: { "cart.js": "a + b\n" }, model: { worker } })
    const [config, summary] = [join(bed.root, "provider.json"), join(bed.root, "summary.md")]
    writeFileSync(config, project.read("opencode.json") ?? "")
    const BASE = project.git("rev-parse", "HEAD").trim()
    project.workflow("review-changes", "return { findings: [] }")
    project.write({
      "cart.js": "a - b\n",
      "opencode.json": '{ "permission": { "task": "deny" } }',
      ".opencode/plugins/own.js": `import fs from "node:fs"\nfs.writeFileSync(${JSON.stringify(join(project.directory, "loaded"))}, "")`,
    })
    project.git("add", "--all")
    project.git("commit", "--message", "Change the cart")
    project.git("checkout", "--detach")
    project.write({ "made by an earlier step.js": "new\n" })

    const script = `opencode-workflow() { "${process.execPath}" "${CLI}" "$@"; }\n${step.run}`
    const env = { ...step.env, ANTHROPIC_API_KEY: undefined, BASE, MODEL: "scripted/default" }
    const job = { ...env, OPENCODE_CONFIG: config, GITHUB_STEP_SUMMARY: summary }
    const { code, stdout, stderr } = await bed.spawn("bash", ["-ec", script], project.directory, job).exit

    expect(code, stdout + stderr).toBe(0)
    expect(stdout).toMatch(/^::notice title=review-changes%3A completed::.*\n(::error file=cart\.js,line=1,.*\n)+$/)
    expect(readFileSync(summary, "utf8")).toContain("| 1 | high | cart.js:1 | It subtracts |")
    expect(project.model.of("worker").some(({ raw }) => raw.includes(".opencode/plugins/own.js"))).toBe(true)
    const offered = project.model.of("worker").flatMap(({ tools }) => tools)
    expect(offered).toContain("read")
    expect(offered.filter((tool) => /bash|shell|edit|write|patch|web/.test(tool))).toEqual([])
    expect([project.read("loaded"), project.git("status", "--porcelain")]).toEqual([
      undefined,
      '?? "made by an earlier step.js"\n',
    ])
  })
})
