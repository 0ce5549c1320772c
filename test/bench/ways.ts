import { setTimeout as sleep } from "node:timers/promises"
import { connect } from "../../src/opencode/connect.ts"
import { Gate } from "../../src/util/gate.ts"
import { Bed, type ModelScript, PASSWORD, type Project, task, together, type Version } from "../bed/index.ts"
import { timed } from "./measure.ts"
import { PROMPT, type Scenario } from "./scenarios.ts"

const RETYPER = "You carry out a plan with subagents."

/** The depth lets `task()` carry steps on either version. The retyper is an ordinary subagent, with no plugin behind it. */
const NESTING = {
  subagent_depth: 2,
  experimental: { subagent_depth: 2 },
  agent: {
    retyper: { mode: "subagent", description: "-", prompt: RETYPER, permission: { "*": "deny", task: "allow" } },
  },
}

export async function withBed<T>(version: Version, use: (bed: Bed) => Promise<T>): Promise<T> {
  const bed = await new Bed(version).open()
  try {
    return await use(bed)
  } finally {
    await bed.close()
  }
}

/** A project whose host has served a run already, so that no figure includes its start. */
export async function warmProject(bed: Bed, spec: { files?: number; options?: object; nesting?: boolean } = {}) {
  const names = Array.from({ length: spec.files ?? 0 }, (_, n) => `src/${n % 200}/${n}.js`)
  const project = await bed.project({
    files: Object.fromEntries(names.map((name) => [name, `export default "${name}"\n`])),
    workflows: { warm: "return agent('warm', { schema: { type: 'string' } })" },
    options: spec.options,
    config: spec.nesting ? NESTING : {},
  })
  // Writing the files held up the event loop, which has yet to see that the host closed its idle connection.
  await sleep(100)
  await project.send("run warm workflow")
  await project.cli(["check", "warm"])
  return project
}

/** Plays a scenario in one way, and gives the seconds that it took. Throws if it did not do all the work. */
export type Way = (project: Project, scenario: Scenario) => Promise<number>

function way(
  run: (project: Project, scenario: Scenario) => Promise<string>,
  more?: (of: Scenario) => ModelScript,
): Way {
  return async (project, scenario) => {
    project.git("clean", "--force", "--quiet", "done.txt")
    project.workflow("bench", scenario.source)
    project.model.play({ ...scenario.model, ...more?.(scenario) })
    let said = ""
    const time = await timed(async () => {
      said = await run(project, scenario)
    })
    const answered = project.model.of("worker").filter(({ response, system }) => !response?.error && !isRetyper(system))
    if (!said.includes("completed") || answered.length !== scenario.requests) {
      throw new Error(`${scenario.name} had ${answered.length} of ${scenario.requests} requests answered.\n${said}`)
    }
    return time
  }
}

export const isRetyper = (system: string) => system.startsWith(RETYPER)

export const byChat = way((project) => project.send("run bench workflow"))
export const byCommand = way(async (project) => (await project.chat()).command("workflow", "bench"))
export const byCli = way(async (project) => (await project.cli(["run", "bench"])).stdout)

/** The script as plain JavaScript, where `agent` only makes a session and prompts it, 16 at once. */
export const byBareLoop = way(async (project, { source }) => {
  const attach = (await project.bed.url()).replace("//", `//opencode:${PASSWORD}@`)
  const { driver, close } = await connect({ directory: project.directory, attach })
  const role = { agent: "general", model: { providerID: "scripted", modelID: "default" } }
  const parentId = await driver.createSession({ ...role, title: "bare", rules: [] })
  const slots = new Gate(16)
  const agent = (text: string) =>
    slots.through(new AbortController().signal, async () => {
      const session = await driver.createSession({ ...role, parentId, title: "step", rules: [] })
      const turn = await driver.prompt(session, { ...role, text })
      return turn.kind === "answer" ? turn.text : ""
    })
  await new Function("agent", `return (async () => { ${source} })()`)(agent)
  await close()
  return "completed"
})

/** A flawless model that types each prompt, with the answers that it needs, and at last the result. */
export const byRetyping = way(
  (project) => project.send("Carry out the plan."),
  ({ stages = [], model }) => ({
    main: ({ turn }) => (turn === 0 ? task("retyper", "Carry out the plan.") : "completed"),
    worker(request) {
      if (!isRetyper(request.system)) return model.worker?.(request)
      const answers = request.results.map(({ output }) => output.replace(/<[^>]*>|\n/g, ""))
      const steps = stages[request.turn]
      if (!steps) return answers.length === 1 ? answers.join("") : `${answers.length}`
      return together(
        ...Array.from({ length: steps }, (_, n) => task("general", PROMPT + answers.join(""), `step ${n}`)),
      )
    },
  }),
)
