import type { Hooks } from "@opencode-ai/plugin"
import { SESSION_VARIABLE } from "../../util/marks.ts"
import { restoreUserEnvironment } from "../server/user-environment.ts"

export const shellHook: NonNullable<Hooks["shell.env"]> = async ({ sessionID }, { env }) => {
  restoreUserEnvironment(env)
  if (sessionID) env[SESSION_VARIABLE] = sessionID
}
