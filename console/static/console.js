import { show } from "./dom.js";
import { adviceView, detailView, healthView, kindsOf, listView, note } from "./views.js";

const refreshMilliseconds = 1500;
const $ = (selector) => document.querySelector(selector);

let overview = {};
// An answer to any but the latest refresh is dropped.
let latest = 0;

async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  const response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(10000) });
  return { status: response.status, body: response.status === 204 ? {} : await response.json() };
}

function setSignedIn(signedIn, refusal = "") {
  $("main").hidden = $("#sign-out").hidden = !signedIn;
  $("#sign-in").hidden = signedIn;
  $("#refusal").textContent = refusal;
  if (signedIn) return;
  sessionStorage.removeItem("token");
  overview = {};
  for (const part of ["#health", "#advice", "#queries", "#detail"]) show($(part));
}

const chosen = () => location.hash.slice(1).split("/");

function showQueries() {
  const text = $("#search").value.toLowerCase(), kind = $("#kind").value;
  const matches = (q) => `${q.user} ${q.sql}`.toLowerCase().includes(text) && (!kind || kindsOf(q).includes(kind));
  show($("#queries"), listView((overview.queries ?? []).filter(matches), chosen()[0]));
}

async function refresh(wholePage = true) {
  const turn = ++latest, [seq, stage] = chosen();
  const [all, one] = await Promise.all([wholePage && call("overview"), /^\d+$/.test(seq) && call(`queries/${seq}`)]);
  if (turn !== latest) return;
  const refused = [all, one].find((answer) => answer.status === 401);
  if (refused) return setSignedIn(false, refused.body.error);
  if (all) {
    setSignedIn(true);
    overview = all.body;
    show($("#health"), healthView(overview.clusters ?? []));
    show($("#advice"), adviceView(overview.advice ?? []));
  }
  showQueries();
  show($("#detail"), one.status === 200 ? detailView(one.body, stage) : note(one ? one.body.error : "Choose a query to see its stages."));
}

async function reporting(action) {
  try {
    await action();
    $("#notice").textContent = "";
  } catch (error) {
    $("#notice").textContent = `The proxy does not answer: ${error.message}`;
  }
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const { operator, password } = event.target.elements;
  reporting(async () => {
    const { body } = await call("session", { method: "POST", body: JSON.stringify({ name: operator.value, password: password.value }) });
    password.value = "";
    if (!body.token) return setSignedIn(false, body.error);
    sessionStorage.setItem("token", body.token);
    await refresh();
  });
});

$("#sign-out").addEventListener("click", () => reporting(async () => {
  const ending = call("session", { method: "DELETE" });
  latest++;
  setSignedIn(false);
  await ending;
}));

$("#search").addEventListener("input", showQueries);
$("#kind").addEventListener("change", showQueries);
addEventListener("hashchange", () => $("main").hidden || reporting(() => refresh(false)));

for (let first = true; ; first = false) {
  if (first || ($("#sign-in").hidden && $("#live").checked && !document.hidden)) await reporting(refresh);
  await new Promise((wake) => setTimeout(wake, refreshMilliseconds));
}
