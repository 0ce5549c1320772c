import { resolve } from "node:path"
import { tryCheck } from "../contract/baseline.ts"
import { performContract } from "../contract/run.ts"
import type { Host } from "../engine/host.ts"
import { Pacer } from "../engine/limits/pacer.ts"
import { combineLimits } from "../engine/limits/spending.ts"
import type { Machine } from "../engine/machine.ts"
import { Sessions } from "../engine/replay/sessions.ts"
import { Run } from "../engine/run.ts"
import { CommitFiles } from "../git/commit-files.ts"
import { statOf } from "../git/files.ts"
import { RunFiles } from "../git/snapshots/run-files.ts"
import { environmentIn } from "../git/worktree/environment.ts"
import { isolate } from "../git/worktree/isolate.ts"
import { runInCopy } from "../git/worktree/run-in-copy.ts"
import { warmCopy } from "../git/worktree/warm.ts"
import { type Diagnostic, ScriptError } from "../script/diagnostics/diagnostic.ts"
import { isInside } from "../script/find/files.ts"
import type { Script } from "../script/script.ts"
import { realClock } from "../util/clock.ts"
import { UserError } from "../util/errors.ts"
import { logged } from "../util/log.ts"
import { RUN_VARIABLE } from "../util/marks.ts"
import { earlierRuns } from "./earlier.ts"
import { lastFindings, pastReview } from "./last-review.ts"
import { picturesIn } from "./pictures.ts"
import { type Place, type Prepared, prepareResume, prepareRun, type Resume } from "./prepare.ts"
import { Processes } from "./processes.ts"
import { type RunRequest, serveRequests } from "./requests.ts"
import { runShell } from "./shell.ts"
import type { Starting } from "./starting.ts"
import { type OwnedRun, RunStore } from "./store.ts"

export type { Resume }

export interface Setting extends Place {
  host: Host
  /** A model has passed on `limits`. They hold, but only the user's own take the place of `askAbove`. */
  areLimitsRelayed?: boolean
  /** What has stood for the run since it was asked for. */
  starting?: Starting
  /** The host is OpenCode 1 without the plugin, so nothing tells whose a worker's processes are. */
  hasUnmarkedShells?: boolean
}

/** One for each provider, shared by all the runs of this process. */
const pacers = new Map<string, Pacer>()

/** Throws a `UserError`, before anything is spent, if the run cannot start. */
export async function startRun(script: Script, args: unknown, setting: Setting): Promise<Run> {
  const prepared = await prepareRun(script, args, setting)
  checkSteps(script, setting.host)
  const owned = new RunStore(setting.directory).create()
  const run = launch(prepared, owned, setting)
  if (script.plan.preparesContract) {
    const ended = new AbortController()
    void run.done.then(() => ended.abort())
    void warmCopy(setting.directory, owned.folder, ended.signal)
  }
  return run
}

export async function resumeRun(request: Resume, setting: Setting): Promise<Run> {
  const store = new RunStore(setting.directory)
  const owned = store.reopen(await store.find(request.runId))
  try {
    // First, or they could still change the files that are about to be looked at.
    await setting.host.stopWorkers?.(new Sessions(owned.events).unfinished)
    const prepared = await prepareResume(owned.events, request, setting)
    checkSteps(prepared.script, setting.host)
    return launch(prepared, owned, setting)
  } catch (error) {
    owned.journal.close()
    throw error
  }
}

/** Refuses a script whose plan shows an agent or a model that the host does not have, or does not allow. */
export function checkSteps(script: Script, host: Host): void {
  const diagnostics: Diagnostic[] = []
  for (const { agentType, model, position } of script.plan.steps) {
    try {
      // Options that are only known at run time could make the default agent unnecessary, so it is not checked here.
      host.assign({ agentType, model, tools: agentType ? undefined : [] })
    } catch (error) {
      if (!(error instanceof UserError)) throw error
      const [message = "", ...fix] = error.message.split("\n")
      diagnostics.push({ severity: "error", code: "unavailable", message, fix: fix.join(" "), position })
    }
  }
  if (diagnostics.length > 0) throw new ScriptError(diagnostics, [script.entry, ...script.modules])
}

function launch(prepared: Prepared, { runId, folder, journal, events }: OwnedRun, setting: Setting): Run {
  const { host, options, directory } = setting
  const stopServing = serveRequests(folder, (request) => serve(run, request))
  const processes = new Processes(runId, !setting.hasUnmarkedShells)
  const files = new RunFiles(prepared.start.directory, folder)
  const commits = new CommitFiles(prepared.start.directory, folder)
  const run: Run = new Run({
    ...prepared,
    start: { ...prepared.start, runId },
    host,
    isCommitTyped: !setting.areLimitsRelayed && !prepared.resume && Object(prepared.start.args).commit === true,
    cost: {
      askAbove: options.askAbove,
      limits: combineLimits(options.limits, setting.areLimitsRelayed ? {} : setting.limits),
      earlier: () => [events, ...earlierRuns(prepared.script, directory, runId).map((run) => run.events)],
      sizeOfFile(path) {
        const file = resolve(directory, path)
        const stats = isInside(directory, file) ? statOf(file) : undefined
        return stats?.isFile() ? stats.size : 0
      },
    },
    machine: realMachine(prepared.start, folder, runId, files, commits),
    async cleanUp() {
      await commits.remove().catch(logged("The files of a commit could not be removed"))
      await files.end()
      return processes.end(run.state)
    },
    journal,
    clock: realClock,
    pacerFor(provider) {
      const pacer = pacers.get(provider) ?? new Pacer(realClock)
      pacers.set(provider, pacer)
      return pacer
    },
  })
  void run.done.then(stopServing)
  run.subscribe((event) => event.type === "step.started" && processes.own(event.sessionId))
  const wish = setting.starting?.end() ?? "go"
  if (wish !== "go") serve(run, { type: wish })
  return run
}

export function serve(run: Run, request: RunRequest): void {
  if (request.type === "skip") run.skip(request.stepId)
  if (request.type === "also") run.wish(request.text, request.mission)
  if (request.type === "stop") run.stop("Stopped by the user.")
  if (request.type === "pause") run.hold({ kind: "pause", reason: "by you. /workflow resume goes on." })
  if (request.type === "go") run.goOn()
}

function realMachine(
  start: Prepared["start"],
  runFolder: string,
  runId: string,
  files: RunFiles,
  commits: CommitFiles,
): Machine {
  const { directory } = start
  return {
    lastFindings: (mayShow) => lastFindings(start, mayShow),
    pastReview: (run, mayShow) => pastReview(start, run, mayShow),
    pictures: picturesIn(runFolder),
    shell(command, { inCopyWith: edits, isCheck, commit, ...options }, signal) {
      const run = (cwd: string, script = command) =>
        runShell(
          script,
          { ...options, cwd, env: { ...(options.env ?? environmentIn(cwd)), [RUN_VARIABLE]: runId } },
          signal,
        )
      if (isCheck) return tryCheck(command, { cwd: options.cwd, runFolder }, run, signal)
      return edits ? runInCopy({ cwd: options.cwd, runFolder, edits, commit }, run, signal) : run(options.cwd)
    },
    files,
    filesAt: (...wanted) => commits.of(...wanted),
    isolate: (id, label, signal) => isolate({ directory, runFolder, id, label, signal }),
    contract: (spec, context) => performContract(spec, context, { directory, runFolder }),
  }
}
