import type { StepState } from "../engine/state.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { joined } from "./format.ts"

/** A step's `cwd` and `files`. Empty if it has neither. */
export function inputsText({ cwd, files = [] }: StepState): string {
  const names = files.map((file) => oneLine(file, 200))
  return joined([cwd && `in ${oneLine(cwd, 200)}`, names.length > 0 && `with ${listed(names, 20)}`], ", ")
}
