import fc from "fast-check"

/** `@` stands for a number that is new each time, and `§` for the innermost variable. */
const STEP = fc.oneof(
  { weight: 5, arbitrary: fc.constant(`agent(\`s@ \${show(§)}\`)`) },
  { weight: 2, arbitrary: fc.constant("agent('s@ ' + show(§), { label: 'l@', schema: SHAPE })") },
  { weight: 1, arbitrary: fc.constant("agent('s@ [down] ' + show(§))") },
)

const LIST = fc.constantFrom("[]", "[§]", "['a', 'b']", "[1, §, 'c']")
const TEST = fc.constantFrom("true", "false", "odd(§)", "!odd(§)")

/** Each gives a promise. `A` and `B` are such expressions too, `LIST` is a list and `TEST` a boolean. */
const FORMS = [
  "parallel([() => A, () => B])",
  "parallel([A, B])",
  "parallel([() => A, () => { throw new Error('lane') }])",
  "parallel(LIST.map((v) => () => A))",
  "parallel(LIST.map((v) => A))",
  "mapParallel(LIST, (v) => A)",
  "Promise.all(LIST.map(async (v) => [await A, v]))",
  "Promise.allSettled([A, B])",
  "pipeline(LIST, (v) => A, (v, item, index) => B.then((last) => [last, item, index]))",
  "when(TEST, () => A, () => B)",
  "when(async () => odd(await A), () => B)",
  "when('it is fine', () => A, () => B)",
  "when('it is never fine', () => A, () => B)",
  "loop((v) => odd(v), ({ iteration, previous }) => ((v) => A)([iteration, previous]), { maxIterations: 2 })",
  "loop('it never ends', ({ iteration: v }) => A, { maxIterations: 2 })",
  "A.then((v) => B)",
  "A.then((v) => { throw new Error(show(v)) }).catch(({ message: v }) => B)",
  "(TEST ? A : B)",
  "twice((v) => A)",
  "(async () => (await A) ?? (await B))()",
  "(async () => { const first = A; const second = await B; return [await first, second] })()",
  "(async () => { const all = []; for (const item of LIST) { const v = item; all.push(await A) }; return all })()",
  "(async () => { const jobs = []; for (const item of LIST) { const v = item; jobs.push(() => A) }; return parallel(jobs) })()",
  "(async () => { let v = 0; while (v < 2) { if (odd(await A)) break; v++ } return v })()",
  "(async () => { if (TEST) return A; phase('p@'); return B })()",
  "(async () => { switch (TEST) { case true: return A; default: return B } })()",
  "(async () => { try { if (odd(await A)) throw 'odd' } catch (v) { return await B } finally { log('l@') } })()",
  "(async () => { async function down(v) { return v ? [await A, await down(v - 1)] : [] } return down(2) })()",
  "(async () => { const tools = { go: (v) => A }; const unused = () => B; return tools.go(1) })()",
  "new Promise((done) => setTimeout(done, 1)).then(() => A)",
  "(async (agent) => agent/**/(§))(show)",
]

const PRELUDE = `export const meta = { name: 'random', description: 'A generated script' }
const SHAPE = { type: 'object', properties: { ok: { type: 'boolean' }, words: { type: 'array', items: { type: 'string' } } } }
const show = (value) => String(JSON.stringify(value))
const odd = (value) => [...show(value)].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 2 === 1
async function twice(work) { return work(await work(0)) }
let v = 'start'
`

function expression(depth: number): fc.Arbitrary<string> {
  if (depth === 0) return STEP
  const inner = expression(depth - 1)
  const parts = fc.record({ A: inner, B: inner, LIST, TEST })
  const compound = fc
    .tuple(fc.constantFrom(...FORMS), parts)
    .map(([form, given]) => form.replace(/\b(A|B|LIST|TEST)\b/g, (name) => given[name as keyof typeof given]))
  return fc.oneof({ weight: 1, arbitrary: STEP }, { weight: 4, arbitrary: compound })
}

/**
 * The source of a script made of the primitives and JavaScript's own control flow, to be answered by answer.ts.
 * Neither its prompts nor its result depend on the order in which steps finish. Each `agent(` is a call site.
 */
export const randomScript: fc.Arbitrary<string> = fc
  .array(expression(3), { minLength: 1, maxLength: 3 })
  .map((expressions) => {
    let count = 0
    const body = expressions.map((each, index) => `const r${index} = await ${each}\nv = show(r${index}).slice(0, 40)`)
    const source = `${body.join("\n")}\nreturn [${expressions.map((_, index) => `r${index}`).join(", ")}]\n`
    return PRELUDE + source.replaceAll("§", "v").replaceAll("@", () => String(++count))
  })
