/** In seconds. */
export async function timed(work: () => unknown): Promise<number> {
  const began = performance.now()
  await work()
  return (performance.now() - began) / 1000
}

export const median = (values: number[]) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN

/** Takes the samples in turns, so that a busy moment of the machine falls on all alike. Gives each one's median. */
export async function medians(times: number, ...samplers: (() => number | Promise<number>)[]): Promise<number[]> {
  const samples = samplers.map((): number[] => [])
  for (let round = 0; round < times; round++) {
    for (const [index, sample] of samplers.entries()) samples[index]?.push(await sample())
  }
  return samples.map(median)
}

export const seconds = (value = Number.NaN) => `${value.toFixed(value < 10 ? 2 : 1)} s`
export const milliseconds = (value = Number.NaN) => `${(value * 1000).toFixed(value < 0.01 ? 2 : 0)} ms`
export const percent = (share?: number) => (share === undefined ? "–" : `${(share * 100).toFixed(1)}%`)
export const count = (value = Number.NaN) => Math.round(value).toLocaleString("en")

/** Prints a Markdown table, a row at a time. */
export function table(title: string, ...heads: string[]): (...cells: string[]) => void {
  const row = (...cells: string[]) => console.log(`| ${cells.join(" | ")} |`)
  console.log(`\n### ${title}\n`)
  row(...heads)
  row(...heads.map(() => "---"))
  return row
}

/** The choices that an environment variable lists, with commas, or `all`. */
export function chosen<Name extends string>(variable: string, all: readonly Name[], usual = all): readonly Name[] {
  const asked = process.env[variable]?.split(",")
  if (!asked) return usual
  if (asked.includes("all")) return all
  const unknown = asked.find((name) => !all.some((known) => known === name))
  if (unknown !== undefined) throw new Error(`${variable} cannot be "${unknown}". It takes: all, ${all.join(", ")}.`)
  return all.filter((name) => asked.includes(name))
}
