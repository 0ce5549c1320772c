// OpenCode gives these modules to TUI plugins, so they are not installed. Only what the panel uses is declared.
// They go by these ids because the host fails to map `solid-js` in a path with a colon, as its package cache has.

declare module "opentui:runtime-module:%40opentui%2Fsolid" {
  export interface Element {
    readonly id: string
  }
  export function createElement(tag: "box" | "text"): Element
  export function setProp(element: Element, name: string, value: unknown): void
  export function insert(parent: Element, children: () => string | Element[]): void
}

declare module "opentui:runtime-module:solid-js" {
  export function createSignal<T>(value: T): [() => T, (change: (previous: T) => T) => void]
  export function createMemo<T>(compute: () => T, first: undefined, options: { equals(a: T, b: T): boolean }): () => T
  export function createRenderEffect(effect: () => void): void
  export function indexArray<T, U>(items: () => T[], map: (item: () => T) => U): () => U[]
  export function onCleanup(cleanup: () => void): void
}
