// Drives the official TypeScript client, as `tests/belljar/mcp.rs` describes.

import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

// Unlike `import`, this looks in NODE_PATH.
const require = createRequire(import.meta.url);
const config = JSON.parse(process.argv[2]);
const isFirstMajor = config.mode === 'v1';
const { Client, StreamableHTTPClientTransport, StdioClientTransport } = Object.assign({}, ...(isFirstMajor
  ? ['index', 'streamableHttp', 'stdio'].map((name) => require(`@modelcontextprotocol/sdk/client/${name}.js`))
  : [require('@modelcontextprotocol/client'), require('@modelcontextprotocol/client/stdio')]));

const options = { capabilities: { elicitation: {} }, ...(config.mode === 'auto' && { versionNegotiation: { mode: 'auto' } }) };
const client = new Client({ name: 'typescript', version: '1' }, options);
let order, seen;
client.setRequestHandler(isFirstMajor ? require('@modelcontextprotocol/sdk/types.js').ElicitRequestSchema : 'elicitation/create', ({ params }) => {
  seen.asked.push(params.message);
  return order.answer === 'never' ? new Promise(() => {}) : { action: order.answer, ...(order.answer === 'accept' && { content: {} }) };
});

const headers = config.key ? { Authorization: `Bearer ${config.key}` } : {};
const transport = config.url
  ? new StreamableHTTPClientTransport(new URL(config.url), { requestInit: { headers } })
  : new StdioClientTransport({ command: config.command, args: config.args, env: process.env });
await client.connect(transport);
console.log(JSON.stringify({ tools: (await client.listTools()).tools, version: client.getNegotiatedProtocolVersion?.() }));

for await (const line of createInterface({ input: process.stdin })) {
  [order, seen] = [JSON.parse(line), { asked: [], progress: [] }];
  const hangUp = new AbortController();
  const onprogress = ({ progress, message }) => {
    seen.progress.push([progress, message]);
    if (message === order.cancel_at) hangUp.abort();
  };
  const [request, how] = [{ name: order.name, arguments: order.arguments }, { onprogress, signal: hangUp.signal, resetTimeoutOnProgress: true }];
  const result = await (isFirstMajor ? client.callTool(request, undefined, how) : client.callTool(request, how)).catch((error) =>
    hangUp.signal.aborted ? { cancelled: true } : { protocol_error: error.message });
  console.log(JSON.stringify({ ...result, ...seen }));
}
await transport.terminateSession?.();
await client.close();
