import { afterAll, afterEach, beforeAll, expect } from "vitest"
import { dealt, IS_FULL } from "../matrix.ts"
import { Bed, HOSTS, type ProjectSpec } from "./bed.ts"
import type { Version } from "./host/api.ts"
import { DEFAULT_PROTOCOL, PROTOCOLS, type ProtocolName } from "./model/protocols/index.ts"
import type { Project } from "./project.ts"
import { ROUTES } from "./runs.ts"

/** For `describe.each`, where a file's tests depend little on the host. Every host, in a full run. */
export function oneHost(usual: Version): Version[] {
  return IS_FULL || !HOSTS.includes(usual) ? HOSTS : [usual]
}

/** One bed for the enclosing `describe`. Apart from index.ts, so that the demo and the benchmark need no vitest. */
export function useBed(version: Version): Bed {
  const bed = new Bed(version, true)
  beforeAll(async () => void (await bed.open()))
  afterAll(() => bed.close())
  return bed
}

/** Hosts with protocols, for `describe.each`, on one bed for each host. To save time, only `chat` meets both. */
export function useProtocols(): { bed: Bed; version: Version; protocol: ProtocolName }[] {
  const protocols = process.env.PROTOCOL ? [DEFAULT_PROTOCOL] : PROTOCOLS
  return HOSTS.flatMap((version) => {
    const bed = useBed(version)
    // A refused worker shows as a lost step. Any other refusal could pass unseen, since a run outlives its dispatcher.
    afterEach(() => expect(bed.refused.filter((why) => !why.startsWith("worker:"))).toEqual([]))
    const own = protocols.filter((protocol) => routesFor(version, protocol).includes("task"))
    return own.map((protocol) => ({ bed, version, protocol }))
  })
}

/** To save time, a protocol other than `chat` takes one route on each host. */
export function routesFor(version: Version, protocol: ProtocolName): (typeof ROUTES)[number][] {
  return protocol === DEFAULT_PROTOCOL ? [...ROUTES] : dealt(ROUTES, version + PROTOCOLS.indexOf(protocol), 2)
}

/** One project for several tests, made when the first of them needs it. */
export function sharedProject(bed: Bed, spec?: ProjectSpec): () => Promise<Project> {
  let project: Promise<Project> | undefined
  return () => (project ??= bed.project(spec))
}
