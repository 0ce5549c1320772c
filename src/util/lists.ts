/** The first few of some names, for a message. */
export function listed(names: string[], max = 5): string {
  const shown = names.slice(0, max).join(", ")
  return names.length > max ? `${shown} and ${names.length - max} more` : shown
}

export function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key)
  if (list) list.push(item)
  else lists.set(key, [item])
}

/** Drops the entries that were added first. */
export function keepLatest<Key>(entries: Map<Key, unknown> | Set<Key>, max: number): void {
  for (const key of [...entries.keys()].slice(0, -max)) entries.delete(key)
}
