import { diffWordsWithSpace, parsePatch, type StructuredPatch, type StructuredPatchHunk } from "jsdiff"
import type { FileStat } from "../../engine/contract-events.ts"
import { block, bullets, type Content, folded, html } from "./markup.ts"

/** The files of a diff with more lines than this start closed, so that all their names can be seen. */
const OPEN_LINES = 200
/** In longer lines, and in lines with more changes, no words are marked. */
const MARKED = { length: 1000, edits: 12 }
const LINE_STYLES: Record<string, string> = { "+": "added", "-": "removed", "\\": "muted" }

/** A git patch, file by file. Those of `files` that it does not hold are named. */
export function diffByFile(diff: string, files: FileStat[]): Content {
  const parts = diff.split(/(?<=^|\n)(?=diff --git )/).filter((part) => part.startsWith("diff --git "))
  const left = new Set(files)
  const isOpen = diff.split("\n").length <= OPEN_LINES
  const shown = parts.map((text) => {
    const { patch, isWhole } = parsed(text)
    const path = (patch?.isDelete ? patch.oldFileName : patch?.newFileName)?.slice("b/".length) ?? ""
    // A patch's paths start from the repository's top, and the list's from the contract's folder. Both have one order.
    const file = [...left].find((file) => !file.withheld && `/${path}`.endsWith(`/${file.path.replaceAll("../", "")}`))
    if (file) left.delete(file)
    const lines = patch?.hunks.flatMap((hunk) => hunk.lines) ?? []
    const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length
    const stat = { added: count("+"), removed: count("-"), test: false, ...file, path }
    const body = isWhole ? patch?.hunks.map(hunkLines) : block(text)
    return folded([statLine(stat), remarkOn(patch, isWhole)], body, isOpen, "file")
  })
  const unshown = [...left].map((file) => [
    statLine(file),
    badge(file.withheld ? "withheld by read rules" : "not shown"),
  ])
  return [shown, bullets(unshown)]
}

/** A run of an earlier version has only a diff whose middle was cut. */
function parsed(text: string): { patch?: StructuredPatch; isWhole: boolean } {
  for (const part of [text, text.slice(0, text.indexOf("\n") + 1)]) {
    try {
      const [patch, ...more] = parsePatch(part)
      if (more.length === 0) return { patch, isWhole: part === text }
    } catch {
      // Its first line may still name it.
    }
  }
  return { isWhole: false }
}

const badge = (text: string) => html` <span class="badge muted">${text}</span>`

function statLine({ path, added, removed, test }: FileStat): Content {
  const counts = html`<span class="good">+${added}</span>&nbsp;<span class="bad">−${removed}</span>`
  return html`<code>${path}</code> ${counts}${test && badge("test")}`
}

function remarkOn(patch: StructuredPatch | undefined, isWhole: boolean): Content {
  const { isCreate, isDelete, isBinary, oldMode, newMode } = patch ?? {}
  const words = [
    isCreate && "new",
    isDelete && "deleted",
    isBinary && "binary",
    oldMode && newMode && `mode ${oldMode} → ${newMode}`,
    !isWhole && "cut when it was stored",
  ]
  return words.map((word) => word && badge(word))
}

function hunkLines({ oldStart, newStart, lines }: StructuredPatchHunk): Content {
  let [before, after] = [oldStart, newStart]
  const texts = withMarkedWords(lines)
  const rows = lines.map((line, at) => {
    const sign = line.charAt(0)
    const numbers = html`<i>${"- ".includes(sign) && before++}</i><i>${"+ ".includes(sign) && after++}</i>`
    return html`<div class="${LINE_STYLES[sign]}">${numbers}<i>${sign}</i><span>${texts[at]}</span></div>`
  })
  return html`<div class="hunk">${rows}</div>`
}

/** Where some lines gave way to as many others, each is compared with the one that took its place. */
function withMarkedWords(lines: string[]): Content[] {
  const bare = lines.map((line) => line.slice(1).replace(/\r$/, ""))
  const texts: Content[] = [...bare]
  const signs = lines.map((line) => line.charAt(0)).join("")
  for (const { index, 1: removed = "", 2: added = "" } of signs.matchAll(/(-+)(\+*)/g)) {
    for (let old = index; removed.length === added.length && old < index + removed.length; old++) {
      const now = old + removed.length
      const [was = "", is = ""] = [bare[old], bare[now]]
      const isShort = was.length + is.length <= MARKED.length
      const words = isShort && diffWordsWithSpace(was, is, { maxEditLength: MARKED.edits })
      if (!words) continue
      const side = (other: "added" | "removed") =>
        words.map(
          (word) => !word[other] && (word.added || word.removed ? html`<mark>${word.value}</mark>` : word.value),
        )
      const ending = (at: number) => was === is && lines[at]?.endsWith("\r") && html`<mark>\\r</mark>`
      texts[old] = [side("added"), ending(old)]
      texts[now] = [side("removed"), ending(now)]
    }
  }
  return texts
}
