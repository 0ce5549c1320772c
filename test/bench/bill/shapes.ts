/** How big the shapes are, in bytes. */
export interface Sizes {
  /** The steps of a fan-out whose steps all share one text. */
  width: number
  diff: number
  file: number
}

export interface Shape {
  name: string
  title: string
  files: Record<string, string>
  /** The script with none of the options. Both scripts give the number of steps that answered. */
  plain: string
  /** The script with them, if it differs. */
  tuned?: string
  steps: number
  /** What every step must have been shown by the time it answers, beside the files that its prompt names. */
  shared?: string
  /** If given, the bill is that of a second run, after these files have changed. */
  changes?: Record<string, string>
}

const WORDS = "order price total user cart item stock limit retry queue batch token".split(" ")

/** Source code in lines of about 70 bytes. No two texts have the same last line. */
function code(name: string, bytes: number, margin = ""): string {
  let text = ""
  for (let line = 0; text.length < bytes - 70; line++) {
    const word = (step: number) => WORDS[(line * step + name.length) % WORDS.length]
    text += `${margin}export const ${word(1)}${line} = (${word(5)}) => check(${word(5)}, "${word(7)}", LIMITS.${word(11)})\n`
  }
  return `${text}${margin}// The end of ${name}\n`
}

const paths = (stem: string, count: number) => Array.from({ length: count }, (_, n) => `src/${stem}${n}.js`)
const fanOut = (items: unknown[], step: string) =>
  `const answers = await parallel(${JSON.stringify(items)}.map((item, n) => () => ${step}))
return answers.filter(Boolean).length`

export function shapesOf({ width, diff: diffBytes, file }: Sizes): Shape[] {
  const filesOf = (names: string[]) => Object.fromEntries(names.map((name) => [name, code(name, file)]))
  const own = paths("own", width)
  const core = paths("core", 6)

  const diff = code("the diff", diffBytes, "+")
  const withDiff = `const diff = ${JSON.stringify(diff)}\n`
  const question = "'Question ' + n + ': does the change break a caller? Study ' + item + '.'"
  const reviewers = {
    files: filesOf(own),
    plain: withDiff + fanOut(own, `agent('Review this diff.\\n\\n' + diff + '\\n' + ${question})`),
    steps: width,
    shared: diff,
  }

  const withCore = `const core = ${JSON.stringify(core)}\n`
  const port = "'Does it use the core correctly? Study ' + [...core, item].join(', ') + '.'"
  const porters = {
    files: filesOf([...core, ...own]),
    plain: withCore + fanOut(own, `agent(${port})`),
    steps: width,
  }

  const rubric = code("the rubric", 2000, "Rule: ")
  const withRubric = `const rubric = ${JSON.stringify(rubric)}\n`
  const claims = paths("part", 20).flatMap((path) => [path, path, path])
  const claim = "'Is finding ' + n + ' real? Study ' + item + '.'"

  const audited = paths("unit", 100)
  const audit = "'Audit this file for unchecked input. Study ' + item + '.'"

  const trails = ["a", "b", "c", "d"].map((letter) => paths(letter, 14))
  return [
    { ...reviewers, name: "reviewers", title: `${width} reviewers of one diff, script unchanged` },
    {
      ...reviewers,
      name: "context",
      title: "The same, with `context`",
      tuned: withDiff + fanOut(own, `agent('Review this diff. ' + ${question}, { context: diff })`),
    },
    {
      ...porters,
      name: "files",
      title: `${width} workers that need the same six files, with \`files\``,
      tuned: withCore + fanOut(own, `agent(${port}, { files: [...core, item] })`),
    },
    {
      ...porters,
      name: "from",
      title: "The same, with `from`",
      tuned: `${withCore}await agent('Learn the core. Study ' + core.join(', ') + '.', { label: 'core' })
${fanOut(own, `agent(${port}, { from: 'core' })`)}`,
    },
    {
      name: "verifiers",
      title: "60 verifiers over 20 files, with `context` and `files`",
      files: filesOf(claims),
      plain: withRubric + fanOut(claims, `agent(rubric + '\\n' + ${claim})`),
      tuned: withRubric + fanOut(claims, `agent(${claim}, { context: rubric, files: [item] })`),
      steps: claims.length,
      shared: rubric,
    },
    {
      name: "audit",
      title: "An audit of 100 files, again after 3 changed, with `cache`",
      files: filesOf(audited),
      plain: fanOut(audited, `agent(${audit})`),
      tuned: fanOut(audited, `agent(${audit}, { cache: true })`),
      steps: audited.length,
      changes: Object.fromEntries(audited.slice(50, 53).map((path) => [path, code(`${path}, changed`, file)])),
    },
    {
      name: "unshared",
      title: "4 workers of 15 turns that share nothing",
      files: filesOf(trails.flat()),
      plain: fanOut(trails, "agent('Follow the calls, one file at a time. Study ' + item.join(', ') + '.')"),
      steps: trails.length,
    },
  ]
}
