import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "vitest"
import { parseOptions } from "../src/options.ts"
import { dryRun } from "../src/runs/preview.ts"
import { contractSource } from "../src/script/contracts/file.ts"
import { parseScript } from "../src/script/load.ts"
import { sampleFor } from "../src/script/schema/sample.ts"

const PAGES = [
  "README.md",
  "README.zh-CN.md",
  "skill/SKILL.md",
  ...readdirSync("docs").map((name) => join("docs", name)),
]

describe.each(PAGES.filter((page) => page.endsWith(".md")))("%s", (page) => {
  const text = readFileSync(page, "utf8")
  const blocks = (language: string) =>
    [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "gms"))].map((block) => block[1] ?? "")

  it("has only examples that check clean and run", async () => {
    const contracts = await Promise.all(blocks("yaml").map((contract) => contractSource(contract, "example.yaml")))
    for (const source of [...blocks("js"), ...contracts]) {
      const script = await parseScript(source)
      const args = script.meta.args && sampleFor(script.meta.args)
      const { state } = await dryRun(script, args, { directory: process.cwd(), options: parseOptions({}) })
      expect([script.warnings, state.problems.filter(({ kind }) => kind === "script")], source).toEqual([[], []])
    }
    for (const config of blocks("json").map((json) => JSON.parse(json))) {
      for (const { options } of config.plugins ?? []) expect(parseOptions(options)).toMatchObject(options)
      for (const entry of config.plugin ?? [])
        if (Array.isArray(entry)) expect(parseOptions(entry[1])).toMatchObject(entry[1])
    }
  })

  it("links only to files and headings that exist", () => {
    const links = [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)]
    const broken = links.filter(([, file, heading]) => {
      const path = file ? join(dirname(page), file) : page
      if (!existsSync(path) || !heading) return !existsSync(path)
      const slugs = readFileSync(path, "utf8").match(/^#+ .*/gm) ?? []
      return !slugs.some(
        (line) =>
          line
            .replace(/^#+ |[^\p{L}\d -]/gu, "")
            .replaceAll(" ", "-")
            .toLowerCase() === heading,
      )
    })
    expect(broken.map(([link]) => link)).toEqual([])
  })
})
