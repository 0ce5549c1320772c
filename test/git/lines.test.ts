import { expect, test } from "vitest"
import { withoutChange } from "../../src/git/snapshots/lines.ts"
import { Store } from "../../src/git/snapshots/store.ts"
import { useRepo } from "./use.ts"

test.each([
  ["edits the next line", "a b", "A b", "A B", "a B"],
  ["adds a line after an added one", "a", "a w", "a w u", "a u"],
  ["adds a line before a changed one", "a", "A", "u A", "u a"],
  ["rewrites one of two changes", "a b c", "A b C", "A b U", "a b U"],
  ["adds to a file that was reset", "a mine", "a", "a more", "a mine more"],
  ["saves a buffer from before the reset", "a mine", "a", "a mine more", "a mine more"],
  ["adds to a new file", undefined, "w", "w u", "u"],
  ["takes lines out of a new file", undefined, "w x", "w", undefined],
  ["writes a deleted file again", "a b", undefined, "a b u", "a b u"],
  ["deletes the file", "a", "A", undefined, undefined],
  ["edits what is no text", "a \0", "A \0", "A \0 u", "A \0 u"],
])("a change is taken out though someone else %s", async (_, ...texts) => {
  const store = new Store(useRepo({}, "true").runFolder)
  const versions = texts.map((text) =>
    text === undefined ? text : { mode: "100644", id: store.put(`${text.replaceAll(" ", "é\r\n")}é\r\n`) },
  )
  expect(await withoutChange(store, versions.slice(0, 3))).toEqual(versions[3])
})
