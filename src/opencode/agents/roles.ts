import type { StepOptions } from "../../engine/host.ts"
import { UserError } from "../../util/errors.ts"
import { closest } from "../../util/text.ts"
import type { AgentInfo, Catalog, ModelRef, Rule } from "../driver.ts"
import { evaluate, narrow, neverAsking, ruleFor } from "../permissions/rules.ts"
import { onlyTools, toolRule } from "../permissions/tool-names.ts"
import { type ClaudeAgent, instructionsOf, readClaudeAgents } from "./claude-agents.ts"
import { findModel, withEffort } from "./models.ts"
import { LEAN_AGENT, WORKFLOW_AGENT } from "./names.ts"

/** The session that started the run. */
export interface Caller {
  agent: string
  /** The session's own, which come after its agent's. */
  rules: Rule[]
  model: ModelRef
}

/** How a step's session is set up. */
export interface Role {
  agent: string
  model: ModelRef
  /** For the session: they take away what the caller, or the step's tool list, does not allow. */
  rules: Rule[]
  /** Set if its shell asks first only because it is to change nothing: all its rules but for that. */
  rulesForReading?: Rule[]
  /**
   * All that bind what the script hands it, by `files` or `from`. They leave out the step's tool list, which says what
   * the worker may call and is not the user's word on what it may see.
   */
  rulesForInputs: Rule[]
  /** What its agent's file sets for a step. */
  options?: ClaudeAgent["options"]
  system?: string
  steps?: number
  /** Set if the caller must be asked before this kind of agent starts. */
  askToStart?: string
  notes: string[]
}

const DEFAULT_AGENT = "general"
const CLAUDE_BUILT_INS = new Map([
  ["general-purpose", DEFAULT_AGENT],
  ["claude", DEFAULT_AGENT],
  ["plan", "explore"],
])

/** A worker starts no workers, and asks no question that nobody would see. */
const NEVER = ["task", "question", "todowrite"].map((permission) => ruleFor(permission, "deny"))

/** Allowed by name, since an alias can be anything. */
const READING_GIT = "status diff log show blame grep ls-files ls-tree rev-parse describe check-ignore".split(" ")
const RUNNERS = "env command xargs sudo timeout time nice nohup exec eval find".split(" ")
const GIT_FORMS = [
  ...["git *", "*/bin/git *", "GIT_* git *"],
  ...RUNNERS.flatMap((runner) => [`${runner} git *`, `${runner} * git *`]),
  ...["sh", "bash"].flatMap((shell) => [`${shell} -c ?git *`, `${shell} -c * git *`]),
]
const ONLY_READING_GIT = [
  ...GIT_FORMS.map((pattern) => toolRule(`bash(${pattern})`, "deny")),
  ...[...READING_GIT, "--no-pager diff", "--no-pager log", "--no-pager show", "branch --show-current"].map((name) =>
    toolRule(`bash(git ${name} *)`, "allow"),
  ),
]

/** Decides who does each step, so that no step can do more than the caller. */
export class Roles {
  /** All that bind the caller. */
  readonly callerRules: Rule[]
  /** The caller is held back from changing files by its prompt, which neither a worker nor `sh()` gets. */
  readonly isPlanning: boolean
  readonly #catalog: Catalog
  readonly #caller: Caller
  readonly #directory: string
  readonly #aliases: Record<string, string>
  readonly #known = new Map<string, Role>()
  #claudeAgents: ClaudeAgent[] | undefined

  constructor(catalog: Catalog, caller: Caller, directory: string, aliases: Record<string, string>) {
    const agent = catalog.agents.find(({ name }) => name === caller.agent)
    if (!agent)
      throw unknownAgent(
        caller.agent,
        catalog.agents.filter(({ hidden }) => !hidden).map(({ name }) => name),
      )
    // A user's own `edit: allow` lifts plan's denial. Plan is then held back by a reminder, which workers do not get.
    this.isPlanning = agent.name === "plan"
    const planning = this.isPlanning ? [ruleFor("edit", "deny")] : []
    this.callerRules = [...agent.rules, ...caller.rules, ...planning]
    this.#catalog = catalog
    this.#caller = caller
    this.#directory = directory
    this.#aliases = aliases
  }

  /** Throws a `UserError` of two lines: the cause, and the way out. */
  of({ agentType, model, effort, tools, onlyReadsGit, staysInFolder }: StepOptions): Role {
    const key = JSON.stringify([agentType, model, effort, tools, onlyReadsGit, staysInFolder])
    const role = this.#known.get(key) ?? this.#decide({ agentType, model, effort, tools, onlyReadsGit, staysInFolder })
    this.#known.set(key, role)
    return role
  }

  #decide({ agentType, model: asked, effort, tools, onlyReadsGit, staysInFolder }: StepOptions): Role {
    const isLean = !agentType && tools?.length === 0
    const { agent, claude } = isLean
      ? { agent: this.#lean(), claude: undefined }
      : this.#find(agentType ?? DEFAULT_AGENT)
    const { models } = this.#catalog
    const name = asked ?? claude?.model
    const { model, note } = name
      ? findModel(name, { models, aliases: this.#aliases, session: this.#caller.model })
      : { model: agent.model ?? this.#caller.model, note: undefined }
    const mayLoad = (skill: string) => evaluate(this.callerRules, "skill", skill) === "allow"
    const instructions = claude && instructionsOf(claude, this.#directory, mayLoad)
    const isPlanning = this.isPlanning || claude?.permissionMode === "plan"
    const bind = (own: Rule[], tools: string[] | undefined) => {
      const limits = [
        isPlanning ? [ruleFor("edit", "deny")] : [],
        this.callerRules,
        ...[tools, claude?.tools].flatMap((list) => (list ? [onlyTools(list)] : [])),
        [...(claude?.disallowedTools ?? []).map((tool) => toolRule(tool, "deny")), ...NEVER],
        onlyReadsGit ? ONLY_READING_GIT : [],
        staysInFolder ? [ruleFor("external_directory", "deny")] : [],
      ]
      const rules: Rule[] = []
      for (const limit of limits) rules.push(...narrow([...own, ...rules], limit))
      const unplanned = [...own, ...rules]
      if (isPlanning) rules.push(...narrow(unplanned, [ruleFor("bash", "ask")]))
      if (claude?.permissionMode === "dontask") rules.push(...neverAsking([...own, ...rules]))
      return { rules, unplanned }
    }
    const { rules, unplanned } = bind(agent.rules, tools)
    // The lean agent stands in for the default one, which the user may have disabled.
    const usual = isLean ? this.#catalog.agents.find(({ name }) => name === DEFAULT_AGENT) : agent
    const usualRules = usual?.rules ?? this.callerRules
    return {
      agent: agent.name,
      model: withEffort(model, effort ?? claude?.effort, models),
      rules,
      rulesForReading: isPlanning ? unplanned : undefined,
      rulesForInputs: [...usualRules, ...bind(usualRules, undefined).rules],
      options: claude?.options,
      system: instructions?.system,
      steps: agent.steps,
      askToStart: isLean ? undefined : this.#mayStart([agent.name, ...(claude && agentType ? [agentType] : [])]),
      notes: [...(note ? [note] : []), ...(instructions?.notes ?? [])],
    }
  }

  /** A server that the CLI attached to may not have the plugin, and so no lean agent. */
  #lean(): AgentInfo {
    return this.#catalog.agents.find(({ name }) => name === LEAN_AGENT.name) ?? this.#find(DEFAULT_AGENT).agent
  }

  #find(type: string): { agent: AgentInfo; claude?: ClaudeAgent } {
    const lower = type.toLowerCase()
    const agents = this.#catalog.agents.filter(({ name }) => name !== WORKFLOW_AGENT)
    const named = (wanted: string | undefined, among = agents) =>
      among.find(({ name }) => name.toLowerCase() === wanted)
    const subagents = agents.filter(({ mode }) => mode !== "primary")
    const own = named(lower, subagents)
    if (own) return { agent: own }
    this.#claudeAgents ??= readClaudeAgents(this.#directory)
    // A Claude Code plugin's agent is called `plugin:agent`.
    const claude = this.#claudeAgents.find(
      ({ names }) => names.includes(lower) || names.includes(lower.replace(/^.*:/, "")),
    )
    const agent = claude ? named(DEFAULT_AGENT) : (named(CLAUDE_BUILT_INS.get(lower)) ?? named(lower))
    if (agent) return { agent, claude }
    const offered = subagents.filter(({ hidden }) => !hidden).map(({ name }) => name)
    throw unknownAgent(type, [...offered, ...this.#claudeAgents.flatMap(({ names }) => names.at(-1) ?? [])])
  }

  #mayStart(names: string[]): string | undefined {
    const actions = names.map((name) => evaluate(this.callerRules, "task", name))
    if (!actions.includes("deny")) return names[actions.lastIndexOf("ask")]
    throw new UserError(
      `The ${this.#caller.agent} agent's permission rules do not let it start "${names[actions.indexOf("deny")]}" subagents.\n` +
        "Run the workflow from an agent that may, such as build, or give the step another agentType, such as explore.",
    )
  }
}

function unknownAgent(name: string, known: string[]): UserError {
  const meant = closest(name, known)
  return new UserError(
    `There is no agent "${name}".\n${meant ? `Did you mean "${meant}"? ` : ""}The agents are: ${known.join(", ")}. ` +
      "Add one in .opencode/agents/ or .claude/agents/.",
  )
}
