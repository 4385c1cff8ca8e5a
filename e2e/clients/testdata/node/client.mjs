// Does with @clickhouse/client what each line of standard input asks. See script_test.go.
import { createInterface } from "node:readline";
import { createClient, ClickHouseLogLevel } from "@clickhouse/client";

const [address, database] = process.argv.slice(2);
const client = createClient({
  url: `http://${address}`,
  database,
  compression: { request: true, response: true },
  log: { level: ClickHouseLogLevel.OFF },
});
let running;

const actions = {
  async query({ sql, text }) {
    const query_params = text === undefined ? {} : { text };
    const result = await client.query({ query: sql, query_params, format: "JSONCompactEachRow" });
    return (await result.json()).map((row) => row.map(String));
  },
  async insert({ table, id, text }) {
    await client.insert({ table, values: [{ id, text }], format: "JSONEachRow" });
  },
  async start({ sql, query_id }) {
    running = new AbortController();
    client.query({ query: sql, query_id, abort_signal: running.signal }).catch(() => {});
  },
  async cancel() {
    running.abort();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = await actions[request.action](request).then(
    (rows) => ({ rows }),
    (error) => ({ error: `Code: ${error.code}. ${error.message}` }),
  );
  console.log(JSON.stringify(reply));
}
await client.close();
