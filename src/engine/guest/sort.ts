/**
 * Where a comparison is inconsistent, as `a > b ? 1 : -1` is on ties, the order depends on the algorithm.
 * Scripts are written against V8, which sorts a short list by finding its first run and inserting the rest.
 */
export function sortGlobals() {
  type Compare = (a: unknown, b: unknown) => number
  const SHORT = 64
  const nativeSort = Array.prototype.sort

  function sort(this: unknown[], compare?: Compare): unknown[] {
    const isShort = Array.isArray(this) && this.length > 1 && this.length < SHORT && !this.includes(undefined)
    if (!isShort || typeof compare !== "function") return nativeSort.call(this, compare)
    const list = [...this]
    const falls = (at: number) => compare(list[at], list[at - 1]) < 0
    const isFalling = falls(1)
    let run = 2
    while (run < list.length && falls(run) === isFalling) run++
    const sorted = isFalling ? list.slice(0, run).reverse() : list.slice(0, run)
    for (const item of list.slice(run)) {
      let low = 0
      for (let high = sorted.length; low < high; ) {
        const middle = (low + high) >> 1
        if (compare(item, sorted[middle]) < 0) high = middle
        else low = middle + 1
      }
      sorted.splice(low, 0, item)
    }
    return Object.assign(this, sorted)
  }

  Object.assign(Array.prototype, {
    sort,
    toSorted(this: unknown[], compare?: Compare) {
      return Array.from(this).sort(compare)
    },
  })
  return {}
}
