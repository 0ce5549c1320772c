import type { Plugin } from "@opencode/plugin/tui"
import { ACTIONS } from "./actions.ts"
import { Panel } from "./panel.ts"
import type { Screen } from "./screen.ts"

const FEEDBACK = { good: "success", busy: "info", warning: "warning", bad: "error" } as const

export function setup(context: Plugin.Context): Plugin.Cleanup {
  const panel = new Panel(screenOf(context))
  context.ui.slot({ append: "sidebar.content", render: () => panel.sidebar() })
  context.ui.slot({ append: "session.composer.top", render: () => panel.strip() })
  context.keymap.layer(() => ({
    mode: "global",
    commands: ACTIONS.map((action) => ({
      id: `workflow.${action.name}`,
      title: action.title,
      group: "Workflow",
      palette: true,
      run: () => void panel.perform(action),
    })),
  }))
  return () => panel.close()
}

function screenOf(context: Plugin.Context): Screen {
  const { ui, data, renderer } = context
  const session = () => {
    const route = ui.router.current()
    return route.type === "session" ? route.sessionID : undefined
  }
  return {
    // One TUI can hold sessions of several projects, and a worker may be in a worktree.
    directory() {
      const id = session()
      return ((id && data.session.get(data.session.root(id))?.location) || data.location.default()).directory
    },
    session,
    parentOf: (sessionId) => data.session.get(sessionId)?.parentID,
    size: () => ({ columns: renderer.width, rows: renderer.height }),
    colour(tone) {
      const { text } = context.theme
      if (tone === "muted") return text.muted
      return tone === "text" || tone === "strong" ? text.base : text.feedback[FEEDBACK[tone]].base
    },
    open: (sessionID) => ui.router.navigate({ type: "session", sessionID }),
    choose: (title, options) => ui.dialog.select({ title, options }),
    confirm: (title, message) => ui.dialog.confirm({ title, message }),
    toast: (message) => ui.toast.show({ message, variant: "info" }),
  }
}
