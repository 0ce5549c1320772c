import { isAbsolute, posix, resolve } from "node:path"
import picomatch from "picomatch"
import type { StepOptions } from "../engine/host.ts"
import { foldersOf, ignoresCase, pathFrom } from "../git/files.ts"
import type { Repository } from "../git/repository.ts"
import type { ContractSpec } from "../script/contracts/spec.ts"
import { isInside } from "../script/find/files.ts"
import { filesRunBy } from "./commands.ts"

/** What judges the code, unless `test_paths` says otherwise. The files that the checks run join them. */
const TEST_PATHS =
  `tests test __tests__ __mocks__ __snapshots__ testdata *.test.* *.spec.* test_*.py *_test.py *_test.go
  *_spec.rb conftest.py pytest.ini jest.config.* vitest.config.* .mocharc.*`.split(/\s+/)
/** Stands for those in `test_paths`. */
const DEFAULT = "..."

type Spec = Pick<ContractSpec, "allow_paths" | "block_paths" | "test_paths" | "test_command">

/** A contract's lists of paths. They start from its folder; the paths asked about, from the root. */
export class PathRules {
  /** As the contract would write them. */
  readonly testPaths: string[]
  readonly isBlocked: (path: string) => boolean
  readonly isTest: (path: string) => boolean
  readonly #prefix: string
  readonly #allowed: string[] | undefined
  readonly #blocked: string[]
  readonly #tests: string[]
  readonly #isAllowed: (path: string) => boolean

  /** `folder` is the contract's `repo` as the user spells it, which absolute patterns start with. */
  constructor(spec: Spec, { root, prefix }: Repository, folder: string) {
    const fromRoot = (written: string) => {
      const pattern = written.normalize().replaceAll("\\", "/")
      const base = isAbsolute(pattern) && [folder, resolve(root, prefix)].find((start) => isInside(start, pattern))
      return posix.join(prefix, base ? pathFrom(base, pattern) : `./${pattern}`).replace(/\/$/, "")
    }
    // A bare name counts at any depth, as in .gitignore. A bare name that is allowed means just that one.
    const spread = (patterns: string[], isBare: RegExp) =>
      patterns.flatMap((pattern) => [fromRoot(pattern), ...(isBare.test(pattern) ? [fromRoot(`**/${pattern}`)] : [])])
    this.#prefix = prefix
    this.#allowed = spec.allow_paths && spread(spec.allow_paths, /^\*[^/]*$/)
    this.#isAllowed = this.#allowed ? matcher(this.#allowed, ignoresCase(root)) : () => true
    const usual = [...TEST_PATHS, ...spec.test_command.flatMap(filesRunBy)]
    this.testPaths = [...new Set((spec.test_paths ?? [DEFAULT]).flatMap((path) => (path === DEFAULT ? usual : path)))]
    this.#blocked = spread(spec.block_paths, /^[^/]+\/?$/)
    this.#tests = spread(this.testPaths, /^[^/]+\/?$/)
    this.isBlocked = matcher(this.#blocked, ignoresCase(root))
    this.isTest = matcher(this.#tests, ignoresCase(root))
  }

  mayChange(path: string): boolean {
    return this.#isAllowed(path) && !this.isBlocked(path)
  }

  /** The paths that `allow_paths` spells out. */
  get named(): string[] {
    return (this.#allowed ?? []).filter((path) => !path.startsWith("../") && !this.isBlocked(path))
  }

  /** Whether `allow_paths` spells out this very file. */
  names(path: string): boolean {
    return !!this.#allowed?.includes(path.normalize())
  }

  /** Whether it is a test that a failing check has to pass with as it was. */
  isFixedTest(path: string): boolean {
    return this.isTest(path) && !this.names(path)
  }

  /** For the worker's editing tools. Wildcards say less than globs do, so the files are compared after the round too. */
  editable({ keepsTests }: { keepsTests: boolean }): NonNullable<StepOptions["editable"]> {
    const namesTest = this.named.some(this.isTest)
    const never = [...this.#blocked, ...(keepsTests && !namesTest ? this.#tests : [])]
    return {
      only: this.#allowed?.map((glob) => glob.replace(/[[{(].*/, "*")).flatMap(wildcardsOf),
      never: never.flatMap(wildcardsOf),
    }
  }

  readonly fromShown = (shown: string) => posix.join(this.#prefix, shown)

  /** The path as the contract would write it. */
  show(path: string): string {
    return posix.relative(`/${this.#prefix}`, `/${path}`)
  }
}

/** In a wildcard a star matches slashes too. */
function wildcardsOf(glob: string): string[] {
  const forms = glob === "." ? ["*"] : [glob.replaceAll("**/", ""), glob.replaceAll("**", "*")]
  return [...new Set(forms)].flatMap((form) => [form, `${form}/*`])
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
