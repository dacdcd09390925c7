// Written by `lorebook init`. Remove this line to keep your own edits when it runs again.
// Passes opencode's events to `lorebook hook`, in the form in which Claude Code sends them.
import { execFile } from "node:child_process"

const FILE_TOOLS = { read: "Read", edit: "Edit", write: "Write", apply_patch: "apply_patch" }

export const Lorebook = async ({ directory }) => {
  const greeted = new Set()

  // Gives the text that the hook adds. A failure, such as a missing program, gives none.
  const hook = (argument, name, session, fields) =>
    new Promise((resolve) => {
      const child = execFile("lorebook", ["hook", argument], { cwd: directory, timeout: 10000 }, (_, output) => {
        try {
          resolve(JSON.parse(output).hookSpecificOutput.additionalContext)
        } catch {
          resolve("")
        }
      })
      child.stdin?.on("error", () => {})
      child.stdin?.end(JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...fields }))
    })

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      const status = greeted.has(sessionID) ? "" : await hook("session-start", "SessionStart", sessionID)
      greeted.add(sessionID)
      const prompt = typed.map((part) => part.text).join("\n")
      const text = [status, await hook("prompt", "UserPromptSubmit", sessionID, { prompt })].filter(Boolean).join("\n\n")
      // Parts are ordered by id, so this one follows the last.
      const id = `${parts.at(-1).id}0`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!Object.hasOwn(FILE_TOOLS, tool)) return
      const input = { file_path: args?.filePath, command: args?.patchText }
      const text = await hook("file", "PreToolUse", sessionID, { tool_name: FILE_TOOLS[tool], tool_input: input })
      if (text) result.output += `\n\n${text}`
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      greeted.delete(sessionID)
      await hook("handover", "PreCompact", sessionID)
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") await hook("handover", "Stop", event.properties.sessionID)
    },
  }
}
