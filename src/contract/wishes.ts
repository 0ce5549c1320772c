// What the user adds to a contract with `also`.

import type { ContractContext } from "../engine/machine.ts"
import type { History } from "./history.ts"

type Wished = { context: Pick<ContractContext, "wishes">; history: History }

/** Those that no worker has had. */
export function newWishes({ context, history }: Wished) {
  const had = history.all("wished").map(({ number }) => number)
  return context.wishes().filter(({ number }) => !had.includes(number))
}

export const hasNewWish = (contract: Wished) => newWishes(contract).length > 0

/** Makes them part of the terms, as a worker is about to be told of them. */
export async function takeWishes(contract: Wished): Promise<string[]> {
  const wishes = newWishes(contract)
  await Promise.all(wishes.map((wish) => contract.history.record({ type: "wished", ...wish })))
  return wishes.map(({ text }) => text)
}
