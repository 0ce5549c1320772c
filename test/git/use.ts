import { onTestFinished } from "vitest"
import { Repo } from "./repo.ts"

/** A repository that is removed when the test ends. */
export function useRepo(...given: ConstructorParameters<typeof Repo>): Repo {
  const repo = new Repo(...given)
  onTestFinished(repo.remove, 60_000)
  return repo
}
