import type * as Client from "@opencode/client"
import { OUTPUT } from "../../../src/opencode/v2/commands.ts"
import { neutralWord } from "../model/reply.ts"
import type { Api, Http, Message } from "./api.ts"

export function apiOfVersion2(http: Http, directory: string): Api {
  const get = async <Data>(route: string) => (await http<{ data: Data }>("GET", `/api/${route}`)).data
  const post = (id: string, route: string, body = {}) => http("POST", `/api/session/${id}/${route}`, body)
  const turn = async (id: string, route: string, body: object) => {
    await post(id, route, body)
    await http("POST", `/api/experimental/session/${id}/wait`)
  }
  return {
    async createSession(agent) {
      return (await http<{ data: Client.SessionInfo }>("POST", "/api/session", { agent, location: { directory } })).data
        .id
    },
    send: (id, _agent, text) => turn(id, "prompt", { text }),
    command: (id, _agent, name, text, files) =>
      turn(id, "command", { name, text, files: files.map(({ name, url }) => ({ name, uri: url })) }),
    interrupt: (id) => post(id, "interrupt"),
    async children(id) {
      const sessions = await get<Client.SessionInfo[]>(`session?parentID=${id}&limit=10000`)
      return sessions.sort((a, b) => a.time.created - b.time.created).map((session) => ({ title: "", ...session }))
    },
    async messages(id) {
      const inbox = await get<Client.SessionInboxInfo[]>(`session/${id}/inbox`)
      const read = await get<Client.SessionMessageInfo[]>(`session/${id}/context`)
      // A command's output is on the screen while it waits for the chat's next turn.
      const waiting = inbox.flatMap((item): Message[] =>
        item.type === "synthetic" && item.payload.metadata?.[OUTPUT] && !read.some(({ id }) => id === item.id)
          ? [{ role: "user", text: item.payload.description ?? "", calls: [] }]
          : [],
      )
      return [...read.flatMap(toMessage), ...waiting]
    },
    busy: async () => Object.keys(await get<object>("session/active")),
    commands: async () => (await get<{ name: string }[]>("command")).map((command) => command.name),
    async permissions() {
      // The project's list lacks the requests of workers in a copy.
      const working = Object.keys(await get<object>("session/active")).map((id) => `session/${id}/permission`)
      const lists = ["permission/request", ...working].map((route) => get<Client.PermissionRequest[]>(route))
      const byId = new Map((await Promise.all(lists)).flat().map((request) => [request.id, request]))
      return [...byId.values()].map((request) => ({
        sessionId: request.sessionID,
        permission: neutralWord(request.action),
        patterns: request.resources,
        reply: (decision) => post(request.sessionID, `permission/${request.id}/reply`, { decision }),
      }))
    },
    async questions() {
      return (await get<Client.FormInfo[]>("form")).map(({ id, sessionID, title, fields: [field] }) => ({
        sessionId: sessionID,
        text: field.description ?? field.title ?? title,
        choices: ("options" in field && field.options?.map((option) => option.label)) || [],
        answer: (text) => post(sessionID, `form/${id}/reply`, { answer: { [field.key]: text } }),
        dismiss: () => http("DELETE", `/api/session/${sessionID}/form/${id}`),
      }))
    },
  }
}

function toMessage(message: Client.SessionMessageInfo): Message[] {
  if (message.type === "user") return [{ role: "user", text: message.text, calls: [] }]
  if (message.type === "synthetic") return [{ role: "user", text: message.text, shown: message.description, calls: [] }]
  if (message.type !== "assistant") return []
  const calls = message.content
    .filter((part) => part.type === "tool")
    .map(({ name, state }) => {
      const output =
        state.status === "completed" ? textOf(state.content) : state.status === "error" ? state.error.message : ""
      const args = state.status === "streaming" ? {} : state.input
      return { tool: neutralWord(name), args, status: state.status, output }
    })
  const { agent, content, error } = message
  return [{ role: "assistant", agent, text: textOf(content), calls, error: error?.message }]
}

function textOf(parts: readonly { type: string; text?: string }[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
}
