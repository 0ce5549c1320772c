// Runs a workflow through the plugin's hooks in Node, as OpenCode Desktop does. Its workers run on a real server.
import { createOpencodeClient } from "@opencode-ai/sdk/client"
import plugin from "opencode-workflow-plugin/server"

const [baseUrl, directory, sessionID, script] = process.argv.slice(2)
const headers = { authorization: `Basic ${btoa(`opencode:${process.env.OPENCODE_SERVER_PASSWORD}`)}` }
const client = createOpencodeClient({ baseUrl, directory, headers })
const hooks = await plugin.server({ client, directory, worktree: directory, serverUrl: new URL(baseUrl) })
await hooks.config({ subagent_depth: 1 })
const { stream } = await client.event.subscribe()
await stream.next()
void (async () => {
  for await (const event of stream) await hooks.event({ event })
})()

await hooks["chat.message"]({ sessionID }, { message: { agent: "workflow" }, parts: [{ type: "text", text: script }] })
await hooks.tool["workflow-parse"].execute({ script }, { sessionID })
process.stdout.write(await hooks.tool["workflow-run"].execute({}, { sessionID }), () => process.exit())
