import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CATALOGUE } from "../../src/script/diagnostics/catalogue.ts"
import { formatDiagnostic } from "../../src/script/diagnostics/diagnostic.ts"
import { loadScript, parseScript } from "../../src/script/load.ts"
import { MAX_BYTES, MAX_DECLARATIONS, MAX_TOKENS } from "../../src/script/parse/limits.ts"
import { simulate } from "../../src/testing.ts"
import { messageOf } from "../../src/util/errors.ts"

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

  test("explains a TypeScript file", async () => {
    const message = await loadScript("/project/typed.ts", "/project").catch(messageOf)
    await expect(`${message}\n`).toMatchFileSnapshot(join(folder, "typescript.txt"))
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

test("the syntax error in a script with types says that workflows are plain JavaScript", async () => {
  await expect(parseScript("function f(name: string) {}")).rejects.toThrow("TypeScript: workflows are plain JavaScript")
})
