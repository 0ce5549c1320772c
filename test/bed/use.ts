import { afterAll, beforeAll } from "vitest"
import { Bed, type ProjectSpec } from "./bed.ts"
import type { Version } from "./host/api.ts"
import type { Project } from "./project.ts"

/** One bed for the enclosing `describe`. Apart from index.ts, so that the demo and the benchmark need no vitest. */
export function useBed(version: Version): Bed {
  const bed = new Bed(version)
  beforeAll(async () => void (await bed.open()))
  afterAll(() => bed.close())
  return bed
}

/** One project for several tests, made when the first of them needs it. */
export function sharedProject(bed: Bed, spec?: ProjectSpec): () => Promise<Project> {
  let project: Promise<Project> | undefined
  return () => (project ??= bed.project(spec))
}
