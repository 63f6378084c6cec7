import { spawn } from "node:child_process";

/** Runs `hardwon hook`, and gives the text that it adds. A broken hardwon must leave the agent as it was. */
function hook(event, fields) {
  return new Promise((resolve) => {
    const child = spawn(HOOK[0], HOOK.slice(1), { stdio: ["pipe", "pipe", "ignore"], timeout: 10_000, windowsHide: true });
    let output = "";
    child.stdout.on("data", (chunk) => (output += chunk));
    child.on("close", () => resolve(output));
    child.on("error", () => resolve(""));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...fields }));
  })
    .then((output) => (output ? JSON.parse(output).hookSpecificOutput.additionalContext : ""))
    .catch(() => "");
}
