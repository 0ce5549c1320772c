import { join } from "node:path"
import { textOf } from "../../src/git/files.ts"
import { Bed, type Player, type Version, write } from "../bed/index.ts"

/** Plays `/goal Add NAME`: the terms, one round that adds a function with its test, and a yes. */
export const addsFunction =
  (suite: string): Player =>
  ({ prompt, turn }) => {
    if (prompt.includes("Someone else will carry out")) return JSON.stringify({ tests: [suite] })
    const name = /## Mission\nAdd (\w+)/.exec(prompt)?.[1]
    const moves = [
      write(`src/${name}.js`, "module.exports = 1\n"),
      write(`test/${name}.test.js`, `require("../src/${name}.js")\n`),
    ]
    return moves[turn] ?? `Added it. <new-tests>node test/${name}.test.js</new-tests>`
  }

/** How often the plugin runs the whole suite, in each of two goals that follow one another. */
export async function suiteRunsOf(bed: Bed): Promise<number[]> {
  const count = join(bed.root, "suite-runs")
  const project = await bed.project({
    files: { "suite.sh": `printf x >> ${count}; node --test`, "test/old.test.js": "" },
    model: { worker: addsFunction("sh suite.sh") },
  })
  const runs: number[] = []
  for (const name of ["one", "two"]) {
    const before = textOf(count).length
    const { stdout, stderr } = await project.cli(["run", "goal", `Add ${name}`, "--json"])
    if (JSON.parse(stdout).result?.evidence !== "failed-before")
      throw new Error(`The goal went wrong: ${stdout}${stderr}`)
    runs.push(textOf(count).length - before)
  }
  return runs
}

export async function benchGoal(version: Version): Promise<void> {
  const bed = await new Bed(version).open()
  const [first, second] = await suiteRunsOf(bed).finally(() => bed.close())
  console.log(
    `\nOpenCode ${version}: a one-round goal runs the suite ${first} times, and the next goal ${second} times`,
  )
}
