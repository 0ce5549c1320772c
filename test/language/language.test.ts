import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { parseScript } from "../../src/script/load.ts"
import type { PlanNode } from "../../src/script/plan/plan.ts"
import { mermaid } from "../../src/script/views/mermaid.ts"
import { outline } from "../../src/script/views/outline.ts"
import { tree } from "../../src/script/views/tree.ts"
import { runEngine } from "./engine.ts"
import { runPlain } from "./plain.ts"
import { randomScript } from "./random-script.ts"
import { SCRIPTS } from "./scripts.ts"

const flatten = (nodes: PlanNode[]): PlanNode[] => nodes.flatMap((node) => [node, ...flatten(node.children ?? [])])

async function expectEveryCallSite(source: string) {
  const { plan, warnings } = await parseScript(source)
  const sites = source
    .split("\n")
    .flatMap((line, index) => [...line.matchAll(/\bagent\(/g)].map((match) => `${index + 1}:${match.index + 1}`))
  const planned = flatten(plan.nodes).filter(({ type }) => type === "agent")
  expect(planned.map(({ position }) => `${position.line}:${position.column}`).sort()).toEqual(sites.sort())
  expect(plan.steps).toHaveLength(sites.length)
  expect(warnings).toEqual([])
  expect(tree(plan).match(/─ agent /g) ?? []).toHaveLength(sites.length)
  expect(mermaid(plan).match(/\["agent /g) ?? []).toHaveLength(sites.length)
  expect(Buffer.byteLength(outline(plan))).toBeLessThan(1250)
}

describe.each(SCRIPTS)("$name", ({ source }) => {
  test("sends the same prompts and returns the same value as plain JavaScript", async () => {
    const expected = await runPlain(source)
    expect(expected.prompts.length).toBeGreaterThan(3)
    expect(await runEngine(source)).toEqual(expected)
  })

  test("has every call site in its plan, and no warning", () => expectEveryCallSite(source))
})

describe("a random script", () => {
  test("sends the same prompts and returns the same value as plain JavaScript", async () => {
    const agree = async (source: string) => expect(await runEngine(source)).toEqual(await runPlain(source))
    await fc.assert(
      fc.asyncProperty(randomScript, async (source) => void (await agree(source))),
      { seed: 1, numRuns: 100 },
    )
  })

  test("has every call site in its plan, and no warning", async () => {
    await fc.assert(fc.asyncProperty(randomScript, expectEveryCallSite), { seed: 2, numRuns: 400 })
  })
})
