export default function (pi) {
  // What was said at a start or after compaction waits for the next message or step.
  let waiting = "";

  const send = (event, { cwd, sessionManager }, fields = {}) =>
    hook(event, {
      session_id: sessionManager.getSessionId(),
      transcript_path: sessionManager.getSessionFile(),
      cwd,
      ...fields,
    });
  const ask = async (event, context, fields) => {
    const earlier = waiting;
    waiting = "";
    return [earlier, await send(event, context, fields)].filter(Boolean).join("\n");
  };

  try {
    pi.registerMcpServer("hardwon", SERVER);
  } catch {
    // The project's copy of this extension has done so, or pi is too old to know MCP. It would refuse to start.
  }
  pi.on("session_start", async ({ reason }, context) => {
    waiting = await send("SessionStart", context, { source: reason });
  });
  pi.on("session_compact", async (_, context) => {
    waiting = await send("SessionStart", context, { source: "compact" });
  });
  pi.on("before_agent_start", async ({ prompt }, context) => {
    const content = await ask("UserPromptSubmit", context, { prompt });
    if (content) return { message: { customType: "hardwon", content, display: false } };
  });
  pi.on("tool_result", async (event, context) => {
    if (event.parentToolCallId) return; // The result goes to a script, not to the model.
    const output = event.content.map((part) => part.text ?? "").join("\n");
    const text = await ask("PostToolUse", context, {
      tool_name: event.toolName,
      tool_input: event.input,
      tool_use_id: event.toolCallId,
      tool_response: { output, isError: event.isError },
    });
    if (text) return { content: [...event.content, { type: "text", text }] };
  });
  pi.on("agent_end", async (_, context) => void (await send("Stop", context)));
  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await send("SessionEnd", context);
  });
}
