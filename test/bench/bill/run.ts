import { type Bed, outcomeOf, type Project, type ProjectSpec } from "../../bed/index.ts"
import { timed } from "../measure.ts"
import type { Shape } from "./shapes.ts"

/** The values of the plugin's option `sharing`. Only `full`, the default, runs the script that has the step options. */
export const MODES = ["off", "hold", "full"] as const
export type Mode = (typeof MODES)[number]

const STARTS = {
  chat: (project: Project) => project.send("run bench workflow"),
  command: async (project: Project) => (await project.chat()).command("workflow", "bench"),
  cli: async (project: Project) => (await project.cli(["run", "bench"])).stdout,
}
export type Way = keyof typeof STARTS
export const WAYS = Object.keys(STARTS) as Way[]

export function projectFor(bed: Bed, shape: Shape, mode: Mode, spec: ProjectSpec): Promise<Project> {
  const bench = (mode === "full" && shape.tuned) || shape.plain
  const options = mode === "full" ? undefined : { sharing: mode }
  return bed.project({ ...spec, files: shape.files, workflows: { bench }, options })
}

/** Gives the seconds that it took. Throws unless every step answered. */
export function runShape(project: Project, shape: Shape, way: Way): Promise<number> {
  return timed(async () => {
    const { text, status, result } = outcomeOf(await STARTS[way](project))
    if (status !== "completed" || Number.parseInt(result ?? "", 10) !== shape.steps) {
      throw new Error(`${shape.name} did not do its ${shape.steps} steps.\n${text}`)
    }
  })
}
