export const Hardwon = async ({ directory }) => {
  const parents = new Map();
  // What was said after compaction waits for the next message or step, since that event can add nothing.
  const waiting = new Map();
  let ending;

  const send = async (event, session, fields = {}) => {
    const parent = parents.get(session);
    const ids = parent ? { session_id: parent, agent_id: session } : { session_id: session };
    return hook(event, { ...ids, cwd: directory, ...fields });
  };
  const ask = async (event, session, fields) => {
    const earlier = waiting.get(session);
    waiting.delete(session);
    return [await earlier, await send(event, session, fields)].filter(Boolean).join("\n");
  };

  return {
    config: async (config) => {
      config.mcp = { hardwon: SERVER, ...config.mcp };
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typed.length) return;
      const text = await ask("UserPromptSubmit", sessionID, { prompt: typed.map((part) => part.text).join("\n") });
      // Parts are ordered by id, so this one follows the user's last.
      const id = `${parts.at(-1).id}h`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      if (typeof result?.output !== "string") return;
      const code = result.metadata?.exit;
      const text = await ask("PostToolUse", sessionID, {
        tool_name: tool,
        tool_input: args,
        tool_use_id: callID,
        tool_response: { output: result.output, exit_code: code, interrupted: code === null },
      });
      if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted") {
        waiting.set(properties.sessionID, send("SessionStart", properties.sessionID, { source: "compact" }));
      } else if (type === "session.idle") {
        ending = send("Stop", properties.sessionID);
      }
    },
    // OpenCode waits for this before it exits, but not for an event.
    dispose: async () => void (await ending),
  };
};
