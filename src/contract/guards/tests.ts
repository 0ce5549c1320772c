import { type Edit, isNamed, linesOf, wordsOf } from "./edit.ts"

const TEST_FOLDER = /(^|\/)(tests?|__tests__|specs?|e2e|testdata|__snapshots__)\//i
const TEST_NAME = /(^|\/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$|[._-](tests?|spec)\.\w+$|[a-z](Tests?|Spec)\.\w+$/

const CHECK_NAME = /(^|[/_-])(check|verify|smoke|expected|golden)s?([._-][^/]*)?$/

/** By its place or name, or because it is named like a check and is a script or is in a command. */
export function isTest(path: string, commands: string[]): boolean {
  if (TEST_FOLDER.test(path) || TEST_NAME.test(path)) return true
  return CHECK_NAME.test(path) && (/^(scripts|tools|\.?ci)\//.test(path) || isNamed(path, wordsOf(commands)))
}

/** Whether a command runs the file as a program. It may be the check, or the thing that is checked. */
export function isRun(path: string, commands: string[]): boolean {
  const programs = /(?:(?:^|[;&|(])\s*(?=\.\/)|\b(?:node|python[\d.]*|bash|sh|ruby|perl|php|tsx|bun) +)([^\s;&|)]+)/g
  return isNamed(
    path,
    wordsOf(commands.flatMap((command) => [...command.matchAll(programs)].map(([, file = ""]) => file))),
  )
}

const ASSERTION =
  /(?<![\w])(?:assert\w*!?(?:\.\w+)*\s*\(|assert (?!=)|(?:expect|expectTypeOf|refute\w*|EXPECT_\w+|ASSERT_\w+|(?:deep|not)?(?:[sS]trict)?[eE]qual|ok|raises|throws|rejects)\s*\(|(?:require|Assert|t)\.(?:[A-Z]\w+|is|not|true|false)\(|should[. ])/g
const ALWAYS_TRUE =
  /\b(?:assert(?:True|\.ok)?|ok|expect)[ (](?:true|True|1)[ ]*(?:[,);]|$)|[eE]quals?\((\w+), *\1[,)]|\bassert (\w+) == \2$/gm
const TEST =
  /(?<![\w.])(?:t\.)?[xf]?(?:test|it|specify)(?:\.\w+)*\s*[(`]|^[ \t]*(?:it|test) ""|\bdef test\w*|\bfunc Test\w*|#\[(?:\w+::)?test\b|@Test\b|\[(?:Fact|Theory|Test)\b|\bfunction test\w*|\bTEST(?:_F)?\(/gm
const SKIP =
  /\b(?:test|it|describe|suite|context|t|this|ctx)(?:\.\w+)*\.(?:skip\w*|todo|only|fails|failing|fixme|Skip\w*)(?:\.(?:each|for|concurrent))?\s*\(|\b(?:xit|xtest|xdescribe|fdescribe)\s*\(|"",\s*\{[^{}\n]*\b(?:skip|todo|only)\b(?!\s*:\s*false)[^{}\n]*\},\s*(?:async|function|\(|\w+\s*=>)|\b(?:skip|only)\s*:\s*(?:true|"")|@(?:\w+\.)*(?:skip\w*|xfail|expectedFailure|Disabled|Ignore)\b|\b(?:skipTest|SkipTest|markTestSkipped|collect_ignore\w*)\b|\bpytest\.(?:mark\.)?(?:skip|xfail|importorskip)|#\[ignore|__test__ = False/g

const STRINGS = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/.source
const HASH_SYNTAX = new RegExp(`"""[^]*?"""|'''[^]*?'''|${STRINGS}|#.*`, "g")
const SLASH_SYNTAX = new RegExp(`${STRINGS}|\`[^\`]*\`|(?<!\\\\)//.*|(?<![\\\\\\w])/\\*[^]*?\\*/`, "g")
const CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|scala|cs|php|swift|c|cc|cpp|exs?|sh|bats|lua|dart)$/

/** What is commented out, or inside a string, checks nothing. */
function measure(path: string, text = "") {
  const syntax = /\.(py|rb|sh|bats|exs?)$/.test(path) ? HASH_SYNTAX : SLASH_SYNTAX
  const code = CODE.test(path) ? text.replace(syntax, (piece) => (/^["'`]/.test(piece) ? '""' : "")) : ""
  const body = code.replace(/^[ \t]*(import|from) .*/gm, "")
  const count = (pattern: RegExp) => body.match(pattern)?.length ?? 0
  return { assertions: count(ASSERTION) - count(ALWAYS_TRUE), tests: count(TEST), skips: count(SKIP) }
}

/** How the edit weakens a file that had tests, if it does. Tests that only moved to another of `all` are not lost. */
export function weakening(edit: Edit, all: Edit[], commands: string[]): string | undefined {
  const holdsTests = isTest(edit.path, commands) || (edit.path.endsWith(".rs") && edit.before?.includes("#[test]"))
  if (edit.before === undefined || !holdsTests) return undefined
  const [before, after] = [measure(edit.path, edit.before), measure(edit.path, edit.after)]
  if (after.skips > before.skips) return "a skip was added"
  if (after.tests >= before.tests && after.assertions >= before.assertions) return undefined
  if (
    hasMoved(
      edit,
      all.filter((other) => other !== edit && isTest(other.path, commands)),
    )
  )
    return undefined
  if (edit.after === undefined) return "the test file was deleted"
  if (after.tests < before.tests) return `its tests went from ${before.tests} to ${after.tests}`
  return `its assertions went from ${before.assertions} to ${after.assertions}`
}

function hasMoved(edit: Edit, others: Edit[]): boolean {
  const removed = newLines({ ...edit, before: edit.after, after: edit.before }).filter((line) => {
    const { assertions, tests } = measure(edit.path, line)
    return assertions + tests > 0
  })
  // A name that runners pass over, such as `a.test.js.bak`, is no place to move tests to.
  const homes = others.filter(({ path }) => CODE.test(path) && TEST_NAME.test(path) >= TEST_NAME.test(edit.path))
  const added = new Set(homes.flatMap(newLines))
  return removed.length > 0 && removed.every((line) => added.has(line))
}

export function newLines({ before, after }: Edit): string[] {
  const old = new Set(linesOf(before))
  return linesOf(after).filter((line) => !old.has(line))
}
