/** What one step has spent, in dollars or in tokens. */
export interface Sample {
  spent: number
  /** Of that, on its first request. */
  first: number
  /** The tokens that its first request read from the provider's cache. */
  firstRead: number
  /** Of its prompt and files, in characters. */
  size: number
  isOver: boolean
}

interface Estimate {
  /** What the samples that are not over will still spend. */
  underWay: number
  /** What a further step will, and the standard error of that. */
  each: number
  error: number
}

/** A slope counts once it is this many times its standard error. */
const CLEAR_SLOPE = 2.5

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0)
const mean = (values: number[]) => sum(values) / Math.max(1, values.length)

/**
 * What is still to be spent on a fan-out: on the `samples` that are not over, and on further steps of
 * the mean `size`. Every step that has started is a sample, since the first to finish are the cheapest.
 */
export function stillToSpend(samples: Sample[], size: number): Estimate {
  const usual = mean(samples.filter(({ isOver }) => isOver).map(({ spent }) => spent))
  const whole = samples.map((sample) => (sample.isOver ? sample : { ...sample, spent: Math.max(sample.spent, usual) }))
  const underWay = sum(whole.map(({ spent }) => spent)) - sum(samples.map(({ spent }) => spent))
  return { underWay, ...costAt(withoutCacheWrite(whole), size) }
}

/** One sibling pays to write the cache that the others read. Those still to come will not. */
function withoutCacheWrite(samples: Sample[]): Sample[] {
  const [coldest, ...others] = samples.filter(({ first }) => first > 0).sort((a, b) => a.firstRead - b.firstRead)
  if (!coldest || coldest.firstRead >= mean(others.map(({ firstRead }) => firstRead)) / 2) return samples
  const spent = coldest.spent - coldest.first + mean(others.map(({ first }) => first))
  return samples.map((sample) => (sample === coldest ? { ...sample, spent } : sample))
}

/** The mean, moved along the line from size to cost where the samples clearly show one: a list may be sorted by size. */
function costAt(samples: Sample[], size: number): Pick<Estimate, "each" | "error"> {
  const count = samples.length
  const [meanSize, meanCost] = [mean(samples.map((s) => s.size)), mean(samples.map((s) => s.spent))]
  const missesAt = (slope: number) => sum(samples.map((s) => (s.spent - meanCost - slope * (s.size - meanSize)) ** 2))
  const flat = { each: meanCost, error: Math.sqrt(missesAt(0) / Math.max(1, count - 1) / count) }
  const spread = sum(samples.map((s) => (s.size - meanSize) ** 2))
  if (count < 4 || spread === 0) return flat
  const slope = sum(samples.map((s) => (s.size - meanSize) * (s.spent - meanCost))) / spread
  const variance = missesAt(slope) / (count - 2)
  if (slope <= CLEAR_SLOPE * Math.sqrt(variance / spread)) return flat
  // A prompt twice as long never costs more than twice as much.
  const each = meanCost + Math.min(slope, meanCost / meanSize) * (size - meanSize)
  return { each, error: Math.sqrt(variance * (1 / count + (size - meanSize) ** 2 / spread)) }
}
