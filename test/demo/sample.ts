import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { CHECKOUT, type Player, read } from "../bed/index.ts"

const FOLDER = join(CHECKOUT, "test/demo/fixtures/bookshop")
const contents = (path: string) => readFileSync(join(FOLDER, path), "utf8")
const packages = readdirSync(join(FOLDER, "packages")).map((name) => ({ name, path: `packages/${name}` }))

export const SAMPLE_FILES = Object.fromEntries(
  readdirSync(FOLDER, { recursive: true, encoding: "utf8" })
    .filter((path) => statSync(join(FOLDER, path)).isFile())
    .map((path) => [path, contents(path)]),
)

/** Stands in for a model in each step of understand-project, with facts from the sample's files. */
export const sampleWorker: Player = ({ prompt, results: [file] }) => {
  if (prompt.startsWith("Describe this project's layout")) {
    const { name, scripts } = JSON.parse(contents("package.json"))
    return `${name} is an npm workspace of ${packages.length} packages. \`npm start\` runs \`${scripts.start}\`.`
  }
  if (prompt.startsWith("List this project's sub-projects")) return JSON.stringify({ subprojects: packages })
  if (prompt.startsWith("Read this project's README")) return contents("README.md").replace(/^#.*/, "").trim()
  const studied = /^Study the sub-project "[^"]+" in (\S+)\. /.exec(prompt)?.[1]
  if (studied) return file ? study(studied, file.output) : read(`${studied}/index.js`)
  return `# A guide to the bookshop\n\n${prompt.slice(prompt.indexOf("## Layout"))}`
}

function study(path: string, source: string): string {
  const { description, dependencies } = JSON.parse(contents(`${path}/package.json`))
  const exported = source.match(/(?<=export (const|function) )\w+/g) ?? []
  const needs = Object.keys(dependencies).join(" and ") || "nothing"
  return `${description}. ${path}/index.js exports ${exported.join(" and ")}. It depends on ${needs}.`
}
