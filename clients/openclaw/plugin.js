// Written by ccp, which restores this file if it is changed.
import { execFile } from "node:child_process";

const [program, ...args] = CCP_ARGV;

// These only find and forward to other tools. The hook fires again for the real one.
const wrappers = new Set(["tool_call", "tool_search", "tool_describe"]);

// The event names no folder, and each of OpenClaw's agents has its own.
function folder(api, agentId) {
  const agents = api.config?.agents;
  return (
    agents?.entries?.[agentId]?.cwd ??
    agents?.defaults?.cwd ??
    api.runtime?.agent?.resolveAgentWorkspaceDir?.(api.config, agentId)
  );
}

function ask(api, event, ctx) {
  if (wrappers.has(event.toolName)) return undefined;
  const input = JSON.stringify({ event, ctx: { sessionId: ctx?.sessionId, cwd: folder(api, ctx?.agentId) } });
  return new Promise((resolve) => {
    const fail = (cause) =>
      resolve({ block: true, blockReason: `ccp's hook could not run (${cause}). Run 'ccp pull' or 'ccp doctor --fix' in a terminal.` });
    // The launcher is in this plugin's folder, which differs between the homes that share it.
    const argv = program === "/bin/sh" ? [...args, api.rootDir ?? import.meta.dirname] : args;
    const child = execFile(program, argv, { timeout: CCP_TIMEOUT_MS, windowsHide: true }, (error, stdout) => {
      if (error) return fail(error.code ?? error.signal);
      try {
        resolve(stdout.trim() === "" ? undefined : JSON.parse(stdout));
      } catch {
        fail("its answer was cut short");
      }
    });
    child.stdin.on("error", () => {}); // the callback reports it
    child.stdin.end(input);
  });
}

export default {
  id: "ccp",
  register(api) {
    api.on("before_tool_call", (event, ctx) => ask(api, event, ctx));
  },
};
