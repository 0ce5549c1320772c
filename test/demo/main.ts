import { Bed, outcomeOf } from "../bed/index.ts"
import { SAMPLE_FILES, sampleWorker } from "./sample.ts"

const REQUEST = "run understand-project workflow"

console.log(`This is real OpenCode with the plugin, on a sample project, offline and with no account.
The model is scripted: its answers are put together from the sample's files, and its tokens and prices are made up.

> ${REQUEST}
`)

const bed = await new Bed(1).open()
try {
  const project = await bed.project({ name: "bookshop", files: SAMPLE_FILES, model: { worker: sampleWorker } })
  const chat = await project.chat()
  const reply = await chat.send(REQUEST)
  const workers = (await chat.workers()).map(({ title }) => `  ${title}`)
  console.log(`${reply}\n\nThe sessions that OpenCode opened under the workflow agent:\n${workers.join("\n")}`)
  if (outcomeOf(reply).status !== "completed") process.exitCode = 1
} finally {
  await bed.close()
}
