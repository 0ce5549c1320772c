/** Settles like `promise`, or rejects as soon as the signal aborts. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason)
    if (signal.aborted) abort()
    signal.addEventListener("abort", abort)
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort))
  })
}

/** A controller that also aborts when `parent` does, until it is released. */
export function childOf(parent: AbortSignal): AbortController & { release(): void } {
  const child = new AbortController()
  const abort = () => child.abort(parent.reason)
  if (parent.aborted) abort()
  parent.addEventListener("abort", abort)
  return Object.assign(child, { release: () => parent.removeEventListener("abort", abort) })
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): PromiseWithResolvers<T> {
  const made = {} as PromiseWithResolvers<T>
  made.promise = new Promise<T>((resolve, reject) => Object.assign(made, { resolve, reject }))
  return made
}
