import { basename, extname } from "node:path"

const isMarkdown = (path: string) => /\.md$/i.test(path)

const KEY = /^\s*["']?(mission|test[_ -]?commands?)["']?\s*[:：]/im
const GOAL = /^\s*(#+|\*\*)[\s\d.、]*(goal|mission|objective|目标|目標|任务目标)/im
const ACCEPTANCE = /^\s*(#+|\*\*)[\s\d.、]*(acceptance|验收|驗收)/im

/** Text copied from a web page brings no-break spaces, and often the fence or the copy button of its code block. */
const asTyped = (text: string) =>
  text
    .replaceAll("\u00a0", " ")
    .replace(/^\s*(yaml|markdown)复制(代码)?/, "")
    .replace(/^\s*```\w*(\n[\s\S]*\n)```\s*$/, "$1")

/** Tells a contract, even a faulty one, from the other YAML and Markdown files of a workflows folder. */
export function looksLikeContract(text: string, path: string): boolean {
  if (!isMarkdown(path)) return KEY.test(asTyped(text))
  const outsideCode = asTyped(text).replace(/^(```|~~~)[\s\S]*?^\1/gm, "")
  return KEY.test(outsideCode) || (GOAL.test(outsideCode) && ACCEPTANCE.test(outsideCode))
}

/** The script that runs a contract file, whose text is clean already. Throws a `UserError` if the contract has faults. */
export async function contractSource(text: string, path: string): Promise<string> {
  const [{ parseContract }, { readYaml }, { readMarkdown }, { unenforced }] = await Promise.all([
    import("./spec.ts"),
    import("./yaml.ts"),
    import("./markdown.ts"),
    import("./paths.ts"),
  ])

  const { name, description, ...given } = (isMarkdown(path) ? readMarkdown : readYaml)(asTyped(text), path)
  const spec = parseContract(given, `The contract ${path}`)
  const meta = {
    name: String(name || basename(path, extname(path))),
    description: String(description || spec.mission.split("\n")[0]),
  }
  const logs = (isMarkdown(path) ? unenforced(spec) : []).map((line) => {
    const text = `No code enforces the constraint "${line}". To have it enforced, list its paths after "Only modify:" or "Do not modify:".`
    return `log(${JSON.stringify(text)})\n`
  })
  return `export const meta = ${JSON.stringify(meta)}\n\n${logs.join("")}return await contract(${JSON.stringify(spec, null, 2)})\n`
}
