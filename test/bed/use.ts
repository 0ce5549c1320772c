import { afterAll, beforeAll } from "vitest"
import { Bed } from "./bed.ts"
import type { Version } from "./host/api.ts"

/** One bed for the enclosing `describe`. Apart from index.ts, so that the demo and the benchmark need no vitest. */
export function useBed(version: Version): Bed {
  const bed = new Bed(version)
  beforeAll(async () => void (await bed.open()))
  afterAll(() => bed.close())
  return bed
}
