import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CATALOGUE } from "../../src/script/diagnostics/catalogue.ts"
import { formatDiagnostic } from "../../src/script/diagnostics/diagnostic.ts"
import { parseScript } from "../../src/script/load.ts"
import { MAX_BYTES, MAX_DECLARATIONS, MAX_TOKENS } from "../../src/script/parse/limits.ts"
import { simulate } from "../../src/testing.ts"
import { messageOf } from "../../src/util/errors.ts"
import { verdictOn } from "./helpers.ts"

const folder = join(import.meta.dirname, "fixtures/diagnostics")
const read = (name: string) => readFileSync(join(folder, name), "utf8")
const named = (extension: string) => readdirSync(folder).filter((name) => name.endsWith(extension))

/** All that a user is told, by the checker and then by a run. */
async function told(source: string): Promise<string> {
  try {
    const { warnings, entry } = await parseScript(source)
    const { problems } = await simulate(source)
    const shown = [
      ...warnings.map((each) => formatDiagnostic(each, [entry])),
      ...problems.map(({ message }) => message),
    ]
    return `${shown.join("\n\n")}\n`
  } catch (error) {
    return `${messageOf(error)}\n`
  }
}

describe("the catalogue", () => {
  test.each(named(".js"))("explains %s", async (name) => {
    await expect(await told(read(name))).toMatchFileSnapshot(join(folder, name.replace(/js$/, "txt")))
  })

  test("explains a script that is too large", async () => {
    await expect(await told(" ".repeat(MAX_BYTES + 1))).toMatchFileSnapshot(join(folder, "too-large.txt"))
  })

  test.each([
    ["tokens", "log();".repeat(MAX_TOKENS / 4 + 1)],
    ["declarations", Array.from({ length: MAX_DECLARATIONS + 1 }, (_, n) => `let a${n}`).join("\n")],
  ])("refuses a script of too many %s", async (_, source) => {
    expect(await told(source)).toContain("[too-large]")
  })

  test.each(Object.keys(CATALOGUE))("has a sample of %s", (code) => {
    expect(read(`${code}.txt`)).toContain(`[${code}]`)
  })
})

describe("a code frame", () => {
  test("spells out terminal escapes", async () => {
    const text = await told("log('\u001b[2J\u202e'); nope")
    expect(text).toContain("> 1 | log('\\u001b[2J\\u202e'); nope\n    |                         ^")
  })

  test("shows only the part of a minified line around the mistake", async () => {
    const lines = (await told(`${"log(1);".repeat(9000)}nope;${"log(2);".repeat(9000)}`)).split("\n")
    expect(lines[0]).toContain("script.js:1:63001")
    expect(lines[1]?.length).toBeLessThan(110)
    expect(lines[1]?.indexOf("nope")).toBe(lines[2]?.indexOf("^"))
  })
})

test.each([
  "interface Finding { line: number }",
  "type Finding = { line: number }",
  "export type Finding = string",
  "enum Level { Low }",
  "import type { A } from './a.js'",
  "function f(name: string) {}",
  "function f(name?: string) {}",
  "function f(a, { b }: Options) {}",
  "async function f(): Promise<void> {}",
  "function f<T>(x) {}",
  "const f = (name: string) => name",
  "const f = async (name): Promise<string> => name",
  "const { a }: Options = args",
  "export const meta: Meta = {}",
  "const a = args as string[]",
  "const a = {} satisfies B",
  "const a = args!.path",
  "const seen = new Set<string>()",
  "const seen = new Map<string, number[]>()",
  "class A { private b = 1 }",
  "try {} catch (error: unknown) {}",
])("knows TypeScript in: %s", async (source) => {
  expect(await verdictOn(source)).toEqual(["error typescript"])
})

test.each(["agent('a', label: 'b')", "const a = { b: 1 c: 2 }", "if (a < b > ) {}"])(
  "does not blame TypeScript for: %s",
  async (source) => expect(await verdictOn(source)).toEqual(["error syntax"]),
)
