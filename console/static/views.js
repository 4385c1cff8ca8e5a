import { html, bytes, count, counted, duration } from "./dom.js";
import { drawStages } from "./stages.js";

export const kindsOf = (q) => [q.running && "running", q.failed && "failed", q.cached && "cached", q.route].filter(Boolean);

const badges = (q) => kindsOf(q).map((kind) => html("span", { class: `badge ${kind}` }, kind));

export const note = (text, tag = "p") => html(tag, { class: "dim" }, text);

function replicaView(r) {
  const facts = r.healthy ? [`v${r.version}`, `${r.running} running`, r.lagSeconds > 0 && `${duration(r.lagSeconds)} behind`] : ["down", r.problem];
  return html("div", { class: r.healthy ? "replica up" : "replica down" }, r.name, " ", note(facts.filter(Boolean).join(" · "), "span"));
}

export const healthView = (clusters) => clusters.map((c) => html("div", {},
  clusters.length > 1 && html("h3", {}, c.name),
  c.problem && html("p", { class: "bad" }, c.problem),
  (c.shards ?? []).map((replicas, i) => html("div", { class: "shard" }, html("b", {}, `${i + 1}`), html("div", {}, replicas.map(replicaView))))));

export const adviceView = (advice) => (advice.length === 0 ? note("Nothing to advise.", "li") : advice.map((a) =>
  html("li", {}, a.query ? html("a", { href: `#${a.query}` }, a.subject) : html("b", {}, a.subject), ": ", a.text)));

export const listView = (queries, chosen) => (queries.length === 0 ? note("No queries.") : queries.map((q) =>
  html("a", { href: `#${q.seq}`, "aria-current": `${q.seq}` === chosen },
    html("code", {}, q.sql),
    html("span", {}, badges(q), note(`${q.user} · ${new Date(q.started).toLocaleTimeString()}`, "span"), html("b", {}, duration(q.seconds))))));

const runColumns = {
  Node: (run) => run.node,
  "Rows read": (run) => count(run.readRows),
  "Rows out": (run) => (counted(run) ? count(run.rows) : "–"),
  "Bytes out": (run) => bytes(run.bytes),
  Start: (run) => duration(run.start),
  Time: (run) => duration(run.seconds),
  Attempts: (run) => `${run.attempts}`,
};

function stageView(stage) {
  return [
    html("h3", {}, `Stage ${stage.id} `, note(`on ${stage.site}${stage.estimated > 0 ? `, estimated rows ${count(stage.estimated)}` : ""}`, "span")),
    stage.runs && html("div", { class: "scroll" }, html("table", {},
      html("tr", {}, Object.keys(runColumns).map((name) => html("th", {}, name))),
      stage.runs.map((run) => html("tr", {}, Object.values(runColumns).map((cell) => html("td", {}, cell(run))))))),
    html("pre", {}, stage.sql),
  ];
}

// The stage that is shown first is the one with the slowest run.
function slowest(stages) {
  const time = (stage) => Math.max(0, ...(stage.runs ?? []).map((run) => run.seconds));
  return stages.reduce((a, b) => (time(b) > time(a) ? b : a));
}

export function detailView(q, stageID) {
  const facts = { user: q.user, over: q.protocol, cluster: q.cluster, database: q.database, node: q.node, id: q.id };
  const chosen = q.stages && (q.stages.find((stage) => `${stage.id}` === stageID) ?? slowest(q.stages));
  return [
    html("h2", {}, `Query ${q.seq} `, badges(q), html("b", {}, duration(q.seconds))),
    note(Object.entries(facts).filter(([, value]) => value).map((fact) => fact.join(" ")).join(" · ")),
    html("pre", {}, q.sql),
    q.error && html("pre", { class: "bad" }, q.error),
    q.reason && html("p", {}, `Not planned: ${q.reason}`),
    chosen && [html("div", { class: "scroll drawing" }, drawStages(q.stages, chosen, (id) => `#${q.seq}/${id}`)), stageView(chosen)],
  ];
}
