import { isAbsolute, posix, resolve } from "node:path"
import picomatch from "picomatch"
import { foldersOf, ignoresCase, pathFrom } from "../../git/files.ts"
import type { Repository } from "../../git/repository.ts"
import type { ContractSpec } from "../../script/contracts/spec.ts"
import { isInside } from "../../script/find/files.ts"

/** A contract's `allow_paths` and `block_paths`. They start from its folder; the paths asked about, from the root. */
export class PathRules {
  readonly #prefix: string
  readonly #allowed: string[] | undefined
  readonly #isAllowed: (path: string) => boolean
  readonly isBlocked: (path: string) => boolean

  /** `folder` is the contract's `repo` as the user spells it, which absolute patterns start with. */
  constructor(spec: Pick<ContractSpec, "allow_paths" | "block_paths">, { root, prefix }: Repository, folder: string) {
    const fromRoot = (written: string) => {
      const pattern = written.normalize().replaceAll("\\", "/")
      const base = isAbsolute(pattern) && [folder, resolve(root, prefix)].find((start) => isInside(start, pattern))
      return posix.join(prefix, base ? pathFrom(base, pattern) : `./${pattern}`).replace(/\/$/, "")
    }
    // A bare name is blocked at any depth, as in .gitignore. A bare name that is allowed means just that one.
    const spread = (patterns: string[], isBare: RegExp) =>
      patterns.flatMap((pattern) => [fromRoot(pattern), ...(isBare.test(pattern) ? [fromRoot(`**/${pattern}`)] : [])])
    this.#prefix = prefix
    this.#allowed = spec.allow_paths && spread(spec.allow_paths, /^\*[^/]*$/)
    this.#isAllowed = this.#allowed ? matcher(this.#allowed, ignoresCase(root)) : () => true
    this.isBlocked = matcher(spread(spec.block_paths, /^[^/]+\/?$/), ignoresCase(root))
  }

  violation(path: string): "blocked" | "not-allowed" | undefined {
    return this.isBlocked(path) ? "blocked" : this.#isAllowed(path) ? undefined : "not-allowed"
  }

  /** Whether `allow_paths` spells out this very file. */
  names(path: string): boolean {
    return !!this.#allowed?.includes(path.normalize())
  }

  fromShown(shown: string): string {
    return posix.join(this.#prefix, shown)
  }

  /** The path as the contract would write it. */
  show(path: string): string {
    return posix.relative(`/${this.#prefix}`, `/${path}`)
  }
}

/** A pattern covers what is below it, and is also tried as a plain name: `app/[id]/page.tsx` is one. */
function matcher(patterns: string[], anyCase: boolean): (path: string) => boolean {
  if (patterns.includes(".")) return () => true
  const fold = (path: string) => (anyCase ? path.toLowerCase() : path)
  const names = new Set(patterns.map(fold))
  const globs = patterns.map((pattern) => new RegExp(picomatch.makeRe(pattern, { dot: true }), anyCase ? "si" : "s"))
  const matches = (path: string) => names.has(fold(path)) || globs.some((glob) => glob.test(path))
  return (path) => [...foldersOf(path.normalize()), path.normalize()].some(matches)
}
