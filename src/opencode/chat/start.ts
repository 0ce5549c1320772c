import type { Host } from "../../engine/host.ts"
import type { Run } from "../../engine/run.ts"
import { costText } from "../../runs/cost-text.ts"
import { checkSteps, resumeRun, startRun } from "../../runs/launch.ts"
import { RunStore } from "../../runs/store.ts"
import { formatDiagnostic } from "../../script/diagnostics/diagnostic.ts"
import { findScript } from "../../script/find/find.ts"
import { loadScript } from "../../script/load.ts"
import { loadOneOff } from "../../script/one-off.ts"
import type { Script } from "../../script/script.ts"
import { tree } from "../../script/views/tree.ts"
import { UserError } from "../../util/errors.ts"
import { cutMiddle } from "../../util/text.ts"
import type { ChatAdapter } from "./adapter.ts"
import { isSaved } from "./manage.ts"
import { type Chat, ownOneOff } from "./own-runs.ts"
import { limitsOf, type Request, runOf } from "./request.ts"

const MAX_PLAN_CHARS = 12_000

export interface Starting {
  adapter: ChatAdapter
  chatId: string
  /** `model`: the one that the user named for the run. */
  hostFor(model: string | undefined): Promise<Host>
}

/** Starts or resumes the run that a chat asks for. For a check, it gives the text to show. Throws a `UserError`. */
export async function start(request: Request, { adapter, chatId, hostFor }: Starting): Promise<Run | string> {
  const { directory } = adapter
  const options = { ...adapter.options, waitMinutes: request.wait ?? adapter.options.waitMinutes }
  const { script: name, oneOff, args, resume, from, hint } = request
  const place = {
    fresh: request.fresh,
    directory,
    options,
    chatId,
    limits: limitsOf(request, options.limits),
    areLimitsRelayed: !request.isTyped,
    starting: request.starting,
  }
  const mended = oneOff && (await loadOneOff(oneOff, directory))
  if (resume) {
    if (request.check)
      throw new UserError("Only a script can be checked. `opencode-workflow resume --dry-run` previews a resume.")
    const store = new RunStore(directory)
    const { runId, model: earlier } = store.read(await store.find(runOf(resume, name))).state.start
    const model = request.model ?? earlier
    const setting = { ...place, model, host: await hostFor(model) }
    return resumeRun({ runId, args, hint, from: from ? [from] : [], script: mended }, setting)
  }
  const script = mended ?? (await scriptNamed(name ?? "", { directory, chatId }))
  const { model } = request
  const host = await hostFor(model)
  return request.check ? checked(script, host, directory) : startRun(script, args, { ...place, model, host })
}

async function scriptNamed(name: string, chat: Chat): Promise<Script> {
  const { directory } = chat
  const oneOff = !isSaved(name, directory) && !/[\\/.]/.test(name) && (await ownOneOff(name, chat))
  return oneOff ? loadOneOff(oneOff, directory) : loadScript(findScript(name, directory), directory)
}

function checked(script: Script, host: Host, directory: string): string {
  checkSteps(script, host)
  const remarks = script.warnings.map((each) => formatDiagnostic(each, [script.entry, ...script.modules]))
  const what = script.oneOff === undefined ? `${script.meta.name} (${script.entry.path})` : "The script"
  const head = `${what} has no errors. Nothing was run. Its plan:`
  return [
    `${head}\n${cutMiddle(tree(script.plan, script.entry.path), MAX_PLAN_CHARS)}`,
    costText(script, directory),
    ...remarks,
  ].join("\n\n")
}
