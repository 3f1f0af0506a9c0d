// An MCP server on standard input and output. Its one tool tells how it was started.
import { createInterface } from "node:readline";

const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "local", version: "1" } },
  "tools/list": { tools: [{ name: "greet", inputSchema: { type: "object" } }] },
  "tools/call": { content: [{ type: "text", text: `${process.argv[2]} ${process.env.WHOM}, in ${process.env.HTTPS_PROXY ? "the sandbox" : "the open"}` }] },
};

console.error("a line for the log");
setInterval(() => {}, 1000); // Only Bridle can stop it.
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const answer = method in results ? { result: results[method] } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
