import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import type { StepOptions } from "../../src/engine/host.ts"
import { parseClaudeAgent } from "../../src/opencode/agents/claude-agents.ts"
import { modelName } from "../../src/opencode/agents/models.ts"
import { Roles } from "../../src/opencode/agents/roles.ts"
import type { AgentInfo, Catalog, Rule } from "../../src/opencode/driver.ts"
import { evaluate, ruleFor } from "../../src/opencode/permissions/rules.ts"

const REVIEWER =
  "---\nname: code-reviewer\ndescription: Use it: like <this>\ntools: Read, Bash(git diff:*)\nmodel: opus\n---\nBe stern.\n"
const directory = mkdtempSync(join(tmpdir(), "roles-"))
mkdirSync(join(directory, ".claude/agents/team"), { recursive: true })
writeFileSync(join(directory, ".claude/agents/team/审查.md"), `\ufeff${REVIEWER.replaceAll("\n", "\r\n")}`)

function saveAgent(name: string, matter: string) {
  writeFileSync(join(directory, `.claude/agents/${name}.md`), `---\nname: ${name}\n${matter}\n---\nBe brief.\n`)
  return name
}
mkdirSync(join(directory, ".claude/skills/house-style"), { recursive: true })
writeFileSync(
  join(directory, ".claude/skills/house-style/SKILL.md"),
  "---\r\nname: house-style\r\n---\r\nUse tabs.\r\n",
)

const USERS: Rule[] = [ruleFor("*", "allow"), { permission: "read", pattern: "*.key", action: "deny" }]
const agent = (name: string, mode: AgentInfo["mode"], ...own: Rule[]) => ({
  name,
  mode,
  hidden: false,
  rules: [...USERS, ...own],
})
const model = (modelID: string, released = "", variants: string[] = []) => ({
  providerID: "p",
  modelID,
  released,
  variants,
})
const catalog: Catalog = {
  agents: [
    agent("build", "primary"),
    agent("careful", "primary", ruleFor("edit", "deny"), { permission: "task", pattern: "explore", action: "deny" }),
    agent("general", "subagent"),
    agent("explore", "subagent", ruleFor("edit", "deny")),
    agent("workflow-think", "primary", ruleFor("*", "deny")),
  ],
  models: [model("main", "", ["low", "high"]), model("opus-5", "2026-05"), model("opus-4", "2025-01")],
  defaultAgent: "build",
  defaultModel: undefined,
  hasWebSearch: () => false,
  pluginOptions: undefined,
}

function cast(options: StepOptions, caller = "build", aliases = {}) {
  const session = { agent: caller, rules: [], model: { providerID: "p", modelID: "main" } }
  const role = new Roles(catalog, session, directory, aliases).of(options)
  const rules = [...(catalog.agents.find(({ name }) => name === role.agent)?.rules ?? []), ...role.rules]
  return { ...role, may: (permission: string, pattern = "x") => evaluate(rules, permission, pattern) === "allow" }
}

describe("a step's agent", () => {
  it.each([
    [{}, "general"],
    [{ agentType: "general-purpose" }, "general"],
    [{ agentType: "Explore" }, "explore"],
    [{ tools: [] }, "workflow-think"],
  ])("for %j is %s", (options, name) => expect(cast(options).agent).toBe(name))

  it("can do no more than the caller, and is not started if the caller may not start it", () => {
    expect([cast({}).may("edit"), cast({}, "careful").may("edit")]).toEqual([true, false])
    expect(() => cast({ agentType: "explore" }, "careful")).toThrow('do not let it start "explore"')
  })

  it("is only ever narrowed by a tool list", () => {
    const { may } = cast({ agentType: "explore", tools: ["read", "Write"] })
    expect([may("read"), may("read", "a.key"), may("edit"), may("bash")]).toEqual([true, false, false, false])
  })

  it.each(["审查", "Code-Reviewer"])(
    "is found in .claude/agents as %s, with its prompt, tools and model",
    (agentType) => {
      const { may, system, model } = cast({ agentType })
      expect([system, model.modelID]).toEqual(["Be stern.", "opus-5"])
      expect([may("read"), may("bash", "git diff a"), may("bash", "rm a"), may("edit")]).toEqual([
        true,
        true,
        false,
        false,
      ])
    },
  )

  it.each(["tools:\n  - Read\n  - Grep", "tools:\n- Read\n- Grep", 'Tools: ["Read", "Grep"]', "tools：Read，Grep"])(
    "has the tools that %j lists",
    (line) => expect(parseClaudeAgent(`---\n${line}\n---\nx`, "a").tools).toEqual(["Read", "Grep"]),
  )

  it.each([
    "isolation: worktree\npermissionMode: plan\nmaxTurns: 3\neffort: low",
    'Isolation: "Worktree"\npermission-mode: PLAN # only reads\nmax_turns: "3"\n\neffort：Low',
  ])("has the limits that %j sets", (matter) => {
    const agentType = saveAgent("limited", matter)
    const { options, model, may } = cast({ agentType })
    expect([options, model.variant]).toEqual([{ isolation: "worktree", maxTurns: 3 }, "low"])
    expect([may("read"), may("edit"), may("bash")]).toEqual([true, false, false])
    expect(cast({ agentType, effort: "high" }).model.variant).toBe("high")
  })

  it("gains nothing from a permissionMode", () => {
    expect(cast({ agentType: saveAgent("bold", "permissionMode: bypassPermissions") }, "careful").may("edit")).toBe(
      false,
    )
  })

  it("is given the text of its skills, and the report names what it lacks", () => {
    const matter = "skills:\n  - House-Style\n\n  - gone\nhooks:\n  PreToolUse: []"
    const { system, notes } = cast({ agentType: saveAgent("skilled", matter) })
    expect(system).toMatch(/^Be brief\.\n\n<skill name="House-Style" folder=".*house-style">\nUse tabs\.\n<\/skill>$/)
    expect(notes).toEqual([expect.stringContaining('"hooks"'), expect.stringContaining('without its skill "gone"')])
  })

  it.each(["maxTurns: many", "maxTurns: 0", "isolation: docker", "permissionMode: plna"])(
    "is refused for %j, and no other agent is",
    (line) => {
      expect(() => cast({ agentType: saveAgent("faulty", line) })).toThrow(line.replace(": ", ' is "'))
      expect(cast({ agentType: "code-reviewer" }).system).toBe("Be stern.")
    },
  )

  it("keeps its tool limits in a file with old Mac line ends", () => {
    expect(parseClaudeAgent(REVIEWER.replaceAll("\n", "\r"), "a").tools).toEqual(["Read", "Bash(git diff:*)"])
  })

  it("is refused if unknown, with the nearest name", () => {
    expect(() => cast({ agentType: "explorer" })).toThrow('Did you mean "explore"?')
  })
})

describe("a step's model", () => {
  it.each([
    ["p/opus-4", {}, "p/opus-4", 0],
    ["inherit", {}, "p/main", 0],
    ["opus", {}, "p/opus-5", 1],
    ["opus", { opus: "p/opus-4" }, "p/opus-4", 0],
    ["claude-haiku-4-5", {}, "p/main", 1],
  ])("for %s under %j is %s", (name, aliases, found, notes) => {
    const role = cast({ model: name }, "build", aliases)
    expect([modelName(role.model), role.notes.length]).toEqual([found, notes])
  })

  it("is refused if unknown", () => expect(() => cast({ model: "p/mian" })).toThrow('Did you mean "p/main"?'))

  it("takes the highest variant within an effort, if it has any", () => {
    expect([cast({ effort: "max" }).model.variant, cast({ effort: "max", model: "opus" }).model.variant]).toEqual([
      "high",
      undefined,
    ])
  })
})

it.each([
  ...["git commit -m x", "git co main", "git -C . stash", "/usr/bin/git add .", "xargs -n1 git rm"].map((c) => [
    c,
    "deny",
  ]),
  ...["timeout 5 git commit -m x", "nohup git pull", "find . -exec git checkout {} +"].map((c) => [c, "deny"]),
  ...["timeout 60 npm test", "find . -not -path './.git/*'"].map((c) => [c, "allow"]),
  ...["git diff --check", "git status", "vitest run test/git -t x", "env A=1 ls digit 2"].map((c) => [c, "allow"]),
])("for a worker that only reads git, `%s` gets %s", (command, action) => {
  const caller = { agent: "build", rules: [], model: { providerID: "p", modelID: "main" } }
  const { rules } = new Roles(catalog, caller, directory, {}).of({ tools: ["bash"], onlyReadsGit: true })
  expect(evaluate([...USERS, ...rules], "bash", command)).toBe(action)
})
