import type { TuiPluginApi } from "@opencode-ai/plugin/tui"
import { ACTIONS } from "./actions.ts"
import { Panel } from "./panel.ts"
import type { Screen } from "./screen.ts"

/** After the host's Context section, and before its MCP and LSP lists. */
const SIDEBAR_ORDER = 150
const COLOURS = {
  text: "text",
  strong: "text",
  muted: "textMuted",
  good: "success",
  busy: "primary",
  warning: "warning",
  bad: "error",
} as const

export async function tui(api: TuiPluginApi): Promise<void> {
  const panel = new Panel(screenOf(api))
  api.lifecycle.onDispose(() => panel.close())
  api.slots.register({
    order: SIDEBAR_ORDER,
    slots: { sidebar_content: () => panel.sidebar(), app_bottom: () => panel.strip() },
  })
  api.keymap.registerLayer({
    commands: ACTIONS.map((action) => ({
      name: `workflow.${action.name}`,
      title: action.title,
      category: "Workflow",
      namespace: "palette",
      run: () => void panel.perform(action),
    })),
  })
}

function screenOf({ state, route, renderer, theme, ui }: TuiPluginApi): Screen {
  /** The dialog calls `answer`, or is dismissed. */
  const show = <T>(dialog: (answer: (value: T) => void) => unknown) =>
    new Promise<T | undefined>((resolve) => {
      const answer = (value: T) => {
        resolve(value)
        ui.dialog.clear()
      }
      ui.dialog.replace(
        () => dialog(answer),
        () => resolve(undefined),
      )
    })

  return {
    directory: () => state.path.directory || undefined,
    session: () => ("params" in route.current ? route.current.params?.sessionID?.toString() : undefined),
    parentOf: (sessionId) => state.session.get(sessionId)?.parentID,
    size: () => ({ columns: renderer.width, rows: renderer.height }),
    colour: (tone) => theme.current[COLOURS[tone]],
    open: (sessionID) => route.navigate("session", { sessionID }),
    choose: (title, options) =>
      show((answer) => ui.DialogSelect({ title, options, onSelect: ({ value }) => answer(value) })),
    confirm: (title, message) => show((answer) => ui.DialogConfirm({ title, message, onConfirm: () => answer(true) })),
    toast: (message) => ui.toast({ message, variant: "info" }),
  }
}
