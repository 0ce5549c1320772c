import { test } from "vitest"

/** `MATRIX=full` or `PROTOCOL` in the environment brings in the cases that are left out to save time. */
export const IS_FULL = process.env.MATRIX === "full" || Boolean(process.env.PROTOCOL)

/** For a test that takes long, in an area that quicker ones cover. Only a full run has it. */
export const slow = test.runIf(IS_FULL)

/** Of cases that are dealt out in turn among `hands` takers, those of the taker numbered `hand`. All, in a full run. */
export function dealt<Case>(cases: readonly Case[], hand: number, hands: number): Case[] {
  return cases.filter((_, index) => IS_FULL || index % hands === hand % hands)
}
