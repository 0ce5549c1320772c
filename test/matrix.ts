import { beforeEach, type RunnerTask, test } from "vitest"

/** `MATRIX=full` or `PROTOCOL` in the environment brings in the cases that are left out to save time. */
export const IS_FULL = process.env.MATRIX === "full" || Boolean(process.env.PROTOCOL)

/** For a test that takes long, in an area that quicker ones cover. Only a full run has it. */
export const slow = test.runIf(IS_FULL)

/** Of cases that are dealt out in turn among `hands` takers, those of the taker numbered `hand`. All, in a full run. */
export function dealt<Case>(cases: readonly Case[], hand: number, hands: number): Case[] {
  return cases.filter((_, index) => IS_FULL || index % hands === hand % hands)
}

/** In this file, a test that several hosts, routes or protocols have is run by one of them, in turn. */
export function takeTurns(): void {
  runOnly((tests) =>
    [...new Set(tests.map(({ name }) => name))].flatMap((name, turn) => {
      const namesakes = tests.filter((each) => each.name === name)
      return namesakes[turn % namesakes.length] ?? []
    }),
  )
}

/** For a file of many long tests. Only a full run has the other half. */
export function everyOtherTest(): void {
  runOnly((tests) => dealt(tests, 0, 2))
}

function runOnly(choose: (tests: RunnerTask[]) => RunnerTask[]): void {
  if (IS_FULL) return
  let chosen: string[] | undefined
  beforeEach(({ task, skip }) => {
    chosen ??= choose(testsIn(task.file).filter(({ mode }) => mode === "run")).map(({ id }) => id)
    skip(!chosen.includes(task.id), "Only MATRIX=full runs this.")
  })
}

function testsIn(task: RunnerTask): RunnerTask[] {
  return task.type === "suite" ? task.tasks.flatMap(testsIn) : [task]
}
