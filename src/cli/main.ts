import { Command, CommanderError, Option } from "commander"
import { packageVersion } from "../package-root.ts"
import { amount, count, FORMATS, json, minutes, whole } from "./flags.ts"
import { EXIT, exit, guardStreams, print, printError, printJson } from "./output.ts"

// Each command loads its own code, so that `check` and `list` pay for nothing else.
const scripts = () => import("./scripts.ts")
const runs = () => import("./runs.ts")
const work = () => import("./work.ts")
const running = () => import("./run.ts")
const dryRunning = () => import("./dry-run.ts")

const SCRIPT = "a workflow's name, or a script's path"
const RUN_ID = "a run's id or a workflow's name; by default, the project's latest run"
const WORK = "a run's id or a workflow's name; by default, the latest that has work"
const CONTRACT = "a contract's label or number, if the run has several"
const RUNNING = "a run's id or a workflow's name; by default, the latest that is running"

const program = new Command("opencode-workflow")
  .description("Check, run and inspect multi-agent workflows for OpenCode.")
  .version(packageVersion())
  .showHelpAfterError("(add --help for usage)")
  .addHelpText("after", "\nExit codes: 0 completed, 1 failed, 2 bad script or usage, 3 partial, 4 stopped.")
  .addHelpText("after", "For an unexpected error, DEBUG=1 prints the stack. NO_COLOR=1 turns colours off.")
  .exitOverride()

const command = (name: string, description: string) =>
  program.command(name).description(description).option("--json", "print JSON on stdout, errors too")

const formatOption = () =>
  new Option("--format <format>", "print the report as Markdown, as SARIF, or as annotations for GitHub Actions")
    .choices(FORMATS)
    .conflicts(["json", "dryRun", "step"])

const runCommand = (name: string, description: string) =>
  command(name, description)
    .addOption(formatOption())
    .option("--args <json>", "the script's args", json)
    .option("--dry-run", "show the steps and prompts, with no OpenCode or model; it runs only commands that list files")
    .option("--attach <url>", "use a running OpenCode server rather than start one")
    .option("--auto", "allow whatever the permission rules would ask about")
    .option("--fresh", "run the steps that have cache: true again, in place of reusing their answers")
    .option("--model <provider/model>", "the model for steps that name none")
    .option("--agent <name>", "the agent whose permission rules the run is held to")
    .option("--concurrency <count>", "steps at once", count)
    .option("--wait <minutes>", "wait this long for a spent quota or an outage to end", minutes)
    .option("--max-steps <count>", "stop at this many steps", count)
    .option("--max-tokens <count>", "stop at this many tokens", count)
    .option("--max-cost <dollars>", "stop at this cost", amount)
    .option("--max-minutes <minutes>", "stop after this long", amount)
    .option("--budget <count>", "the script's budget, in output tokens", count)

command("list", "list the workflows that this folder can run").action(async (flags) => (await scripts()).list(flags))

command("check", "find a script's mistakes without running it")
  .argument("[script...]", `${SCRIPT}; by default, all that \`list\` shows`)
  .action(async (names, flags) => (await scripts()).check(names, flags))

command("plan", "show a script's plan")
  .argument("<script>", SCRIPT)
  .addOption(new Option("--mermaid", "print a Mermaid flowchart").conflicts("json"))
  .action(async (name, flags) => (await scripts()).plan(name, flags))

runCommand("run", "run a workflow")
  .argument("<script>", `${SCRIPT}; or - for a one-off script or contract on stdin`)
  .argument("[words...]", "its args, as after /workflow NAME: text, or a JSON object or array")
  .option("--attempts <count>", "for goal: how many workers attempt it at once, or their models with commas between")
  .option("--first <model>", "for goal: a cheap model for round 1")
  .option("--rounds <count>", "for goal: the most rounds")
  .option("--test <command>", "for goal: the check")
  .option("--commit", "for goal: commit the work once it passes")
  .option("--confirm", "for goal: approve or change the terms before any work")
  .action(async (name, words: string[], flags, command: Command) => {
    if (words.length > 0 && flags.args) command.error("error: give the args either after the script or with --args")
    if (words.length > 0) flags.args = { value: words.join(" ") }
    if (flags.attempts ?? flags.first ?? flags.rounds ?? flags.test ?? flags.commit ?? flags.confirm) {
      if (name !== "goal")
        command.error("error: --attempts, --first, --rounds, --test, --commit and --confirm are only for goal")
      flags.args = { value: (await import("../script/args.ts")).withGoalFlags(flags.args?.value, flags) }
    }
    await (await (flags.dryRun ? dryRunning() : running())).run(name, flags)
  })

runCommand("resume", "go on with a run, reusing its finished steps")
  .argument("[runId]", RUN_ID)
  .option("--from <label>", "run this step again; repeatable", (label, labels: string[] = []) => [...labels, label])
  .option("--hint <text>", "feedback for the step named by --from, or advice for a contract that is stuck")
  .action(async (runId, flags) => (await (flags.dryRun ? dryRunning() : running())).resume(runId, flags))

command("runs", "list the project's runs, newest first")
  .option("--limit <count>", "how many", count, 20)
  .action(async (flags) => (await runs()).list(flags))

command("show", "show a run's steps and report")
  .argument("[runId]", RUN_ID)
  .option("--step <label>", "show one step's prompt, tool calls, answer and cost; by label, part of it, or number")
  .addOption(formatOption())
  .option("--html <file>", "write a page with the plan, the timeline, and each prompt and answer")
  .action(async (runId, flags) => (await runs()).show(runId, flags))

command("diff", "print a run's work as a patch, also while it goes on")
  .argument("[runId]", WORK)
  .argument("[contract]", CONTRACT)
  .action(async (runId, label, flags) => (await work()).diff(runId, label, flags))

command("commit", "commit a run's work and nothing else, with one commit for each contract")
  .argument("[runId]", WORK)
  .option("-m, --message <subject>", "the message's first line, in place of the mission")
  .action(async (runId, flags) => (await work()).commit(runId, flags))

command("undo", "take a run's work out of your files, and keep your later edits")
  .argument("[runId]", WORK)
  .argument("[contract]", CONTRACT)
  .option("--anyway", "for work done in place: take it out with whatever you saved during its rounds")
  .action(async (runId, label, flags) => (await work()).undo(runId, label, flags))

command("apply", "bring in work that is still in its copy, was undone, or is another attempt, with no check")
  .argument("[runId]", WORK)
  .argument("[contract]", CONTRACT)
  .action(async (runId, label, flags) => (await work()).apply(runId, label, flags))

runCommand("also", "add a wish to a run's work; if the run has ended, it goes on")
  .argument("<words...>", "the wish, after a run's id if the latest with a contract is not meant")
  .option("--to <contract>", CONTRACT)
  .action(async (words, flags, command: Command) => {
    if (flags.dryRun) command.error("error: also has no --dry-run")
    await (await work()).also(words, flags)
  })

command("save", "keep a one-off script as a workflow of the project")
  .argument("<name>", "its name")
  .argument("[runId]", "a run's id; by default, the latest one-off run")
  .action(async (name, runId, flags) => (await runs()).save(name, runId, flags))

command("pause", "have a run start no more steps until it is resumed")
  .argument("[runId]", RUNNING)
  .action(async (runId, flags) => (await runs()).pause(runId, flags))

command("stop", "stop a run, wherever it was started")
  .argument("[runId]", RUNNING)
  .action(async (runId, flags) => (await runs()).stop(runId, flags))

command("prune", "delete the warm copy and old runs; with no flag, all but the latest 20")
  .option("--keep <count>", "keep this many of the latest", whole)
  .option("--older-than <days>", "delete only those untouched for this long", amount)
  .action(async (flags) => (await runs()).prune(flags))

// The `undo` of a report runs this.
program
  .command("take-out <runFolder> <root> <before> <after>", { hidden: true })
  .action(async (runFolder, root, before, after) => {
    print(await (await import("../git/snapshots/undo.ts")).undo(runFolder, root, before, after))
  })

export async function main(): Promise<void> {
  guardStreams()
  try {
    await program.parseAsync()
  } catch (error) {
    const wantsJson = process.argv.includes("--json")
    if (!(error instanceof CommanderError)) printError(error, wantsJson)
    else if (error.exitCode !== 0) {
      // Commander has said it on stderr.
      if (wantsJson) printJson({ error: error.message.replace(/^error: /, "") })
      process.exitCode = EXIT.usage
    }
  }
  await exit()
}
