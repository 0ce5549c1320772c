import { resolve } from "node:path"
import { parseFileInfoOptions } from "../../script/step-options.ts"
import { listed } from "../../util/lists.ts"
import { labelFor, type MakeStep } from "./step.ts"

/** `fileInfo()`. */
export const fileInfoStep: MakeStep<"files"> = ({ kind, paths, options }, { setup, record }) => {
  const { host, start } = setup
  const { label, agentType } = parseFileInfoOptions(options)
  const withheld = paths.filter((path) => !host.mayShow(resolve(start.directory, path), start.directory, agentType))
  return {
    kind,
    label: labelFor(label, `look at ${listed(paths, 3)}`),
    prompt: paths.join("\n"),
    // A resume under other rules looks again.
    identity: [paths, agentType, withheld],
    async perform(id) {
      record.emit({ type: "step.started", id })
      return { outcome: { status: "done", value: await host.fileInfo(paths, agentType) } }
    },
  }
}
