// Connects Superset to the proxy, saves a chart, draws it, and checks its numbers. Started by ./run.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const { PROXY_URL, SUPERSET_URL, SUPERSET_PASSWORD, CHROMIUM } = process.env;
const [screenshot] = process.argv.slice(2);
const top = 4;
const sales = `SELECT o.created AS created, u.country AS country, i.qty AS qty
FROM shop.items_all AS i
JOIN shop.orders_all AS o ON i.order_id = o.id
JOIN shop.users_all AS u ON o.user_id = u.id`;

const ask = async (url, sql) => (await fetch(url, { method: "POST", body: sql })).text();

// A shard's own Distributed engine refuses the join, but can be made to answer a simple form of it.
const shard = `http://127.0.0.1:${(await ask(PROXY_URL, "SELECT getServerPort('http_port')")).trim()}`;
const totals = `SELECT country, sum(qty) AS units FROM (${sales}) GROUP BY country ORDER BY units DESC LIMIT ${top}`;
const refusal = await ask(shard, totals);
assert.match(refusal, /DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED/);
const expected = await ask(shard, `${totals} SETTINGS distributed_product_mode = 'global'`);

// Superset's pages link to fonts and a tracking pixel on other hosts, which are not to be fetched.
const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath: CHROMIUM, args });
try {
  const page = await browser.newPage({ baseURL: SUPERSET_URL, viewport: { width: 1500, height: 900 } });
  page.setDefaultTimeout(90_000);
  await page.goto("/login/");
  await page.fill("#username", "admin");
  await page.fill("#password", SUPERSET_PASSWORD);
  await Promise.all([page.waitForURL(/welcome/), page.press("#password", "Enter")]);

  const token = (await (await page.request.get("/api/v1/security/csrf_token/")).json()).result;
  const api = async (path, data) => {
    const response = await page.request.fetch(`/api/v1/${path}`, { method: data ? "POST" : "GET", data, headers: { "X-CSRFToken": token } });
    assert.ok(response.ok(), `${path}: ${await response.text()}`);
    return response.json();
  };
  const database = await api("database/", {
    database_name: "Shardwise",
    sqlalchemy_uri: `clickhousedb://default:@${new URL(PROXY_URL).host}/shop`,
  });
  const tables = await api(`database/${database.id}/tables/?q=(schema_name:shop)`);
  assert.ok(tables.result.some((table) => table.value === "orders_all"));
  const dataset = await api("dataset/", { database: database.id, schema: "shop", table_name: "sales", sql: sales });
  const params = {
    viz_type: "echarts_timeseries_bar",
    datasource: `${dataset.id}__table`,
    x_axis: "created",
    time_grain_sqla: "P1W",
    metrics: [{ expressionType: "SQL", sqlExpression: "sum(qty)", label: "units", hasCustomLabel: true }],
    groupby: ["country"],
    limit: top,
    order_desc: true,
    row_limit: 10000,
    truncate_metric: true,
    show_legend: true,
  };
  const chart = await api("chart/", {
    slice_name: `Units a week in the top ${top} countries`,
    viz_type: params.viz_type,
    datasource_id: dataset.id,
    datasource_type: "table",
    params: JSON.stringify(params),
  });

  const url = `${SUPERSET_URL}/explore/?slice_id=${chart.id}`;
  const [response] = await Promise.all([page.waitForResponse(/chart\/data/), page.goto(url)]);
  assert.ok(response.ok(), await response.text());
  const [{ query, data, colnames }] = (await response.json()).result;
  assert.match(query, /series_limit/);
  const drawn = colnames
    .filter((name) => name !== params.x_axis)
    .map((country) => [country, data.reduce((sum, week) => sum + (week[country] ?? 0), 0)])
    .sort((a, b) => b[1] - a[1]);
  assert.equal(drawn.map((row) => `${row.join("\t")}\n`).join(""), expected);

  await page.waitForSelector(".chart-container canvas");
  await page.waitForTimeout(2000); // the bars grow for a moment
  await page.screenshot({ path: screenshot });
  console.log(`The Distributed engine says:\n${refusal.slice(0, 150)}\n\nSuperset sent:\n${query}`);
  console.log(`The chart adds up to:\n${expected}\nIt is at ${url}, and a picture of it is in ${screenshot}`);
} finally {
  await browser.close();
}
