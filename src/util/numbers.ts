export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`

export function shortNumber(count: number): string {
  if (count < 1000) return String(count)
  return count < 999_950 ? `${(count / 1000).toFixed(1)}k` : `${(count / 1_000_000).toFixed(2)}M`
}

export const dollars = (cost: number) => `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`
