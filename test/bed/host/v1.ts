import type * as Sdk from "@opencode-ai/sdk/v2"
import type { Api, Http, Message } from "./api.ts"

type Stored = { info: Sdk.Message; parts: Sdk.Part[] }

export function apiOfVersion1(http: Http): Api {
  return {
    createSession: async () => (await http<Sdk.Session>("POST", "/session", {})).id,
    send: (id, agent, text) => http("POST", `/session/${id}/message`, { agent, parts: [{ type: "text", text }] }),
    command: (id, agent, command, text, files) => {
      const parts = files.map(({ name, mime, url }) => ({ type: "file", filename: name, mime, url }))
      return http("POST", `/session/${id}/command`, { agent, command, arguments: text, parts })
    },
    interrupt: (id) => http("POST", `/session/${id}/abort`),
    async children(id) {
      const sessions = await http<Sdk.Session[]>("GET", `/session/${id}/children`)
      return sessions.sort((a, b) => a.time.created - b.time.created)
    },
    messages: async (id) => (await http<Stored[]>("GET", `/session/${id}/message`)).map(toMessage),
    busy: async () => Object.keys(await http<object>("GET", "/session/status")),
    commands: async () => (await http<Sdk.Command[]>("GET", "/command")).map((command) => command.name),
    async permissions() {
      return (await http<Sdk.PermissionRequest[]>("GET", "/permission")).map((request) => ({
        sessionId: request.sessionID,
        permission: request.permission,
        patterns: request.patterns,
        reply: (reply) => http("POST", `/permission/${request.id}/reply`, { reply }),
      }))
    },
    async questions() {
      return (await http<Sdk.QuestionRequest[]>("GET", "/question")).map(({ id, sessionID, questions: [first] }) => ({
        sessionId: sessionID,
        text: first?.question ?? "",
        choices: first?.options.map((option) => option.label) ?? [],
        answer: (text) => http("POST", `/question/${id}/reply`, { answers: [[text]] }),
        dismiss: () => http("POST", `/question/${id}/reject`),
      }))
    },
  }
}

function toMessage({ info, parts }: Stored): Message {
  const calls = parts
    .filter((part) => part.type === "tool")
    .map(({ tool, state }) => {
      const output = state.status === "completed" ? state.output : state.status === "error" ? state.error : ""
      return { tool, args: state.input, status: state.status, output }
    })
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
  const error = info.role === "assistant" && info.error ? JSON.stringify(info.error) : undefined
  const shown = parts.flatMap((part) => (part.type === "text" && part.ignored ? part.text : []))[0]
  return { role: info.role, agent: info.agent, text, shown, calls, error }
}
