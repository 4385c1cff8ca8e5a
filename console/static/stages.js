import { svg, duration, size } from "./dom.js";

const width = 176, height = 122, columnGap = 78, rowGap = 16, pad = 10, barsTop = 87, barsHeight = 28;

const sum = (runs, field) => runs.reduce((total, run) => total + run[field], 0);
const end = (runs) => Math.max(0, ...runs.map((run) => run.start + run.seconds));
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// place puts each stage one column left of its first consumer, and level with it where there is room.
function place(stages) {
  const places = new Map(), taken = new Set();
  for (const { id } of stages.toReversed()) {
    const consumers = stages.filter((s) => s.inputs?.some((input) => input.from === id)).map((s) => places.get(s.id));
    const depth = Math.max(-1, ...consumers.map((c) => c.depth)) + 1;
    // A line that skips columns runs along this stage's row, so those cells must be free too.
    const nearest = Math.min(depth, ...consumers.map((c) => c.depth + 1));
    const cells = (row) => Array.from({ length: depth - nearest + 1 }, (_, i) => `${nearest + i},${row}`);
    let row = consumers[0]?.row ?? 0;
    while (cells(row).some((cell) => taken.has(cell))) row++;
    for (const cell of cells(row)) taken.add(cell);
    places.set(id, { depth, row });
  }
  const deepest = Math.max(...[...places.values()].map((p) => p.depth));
  for (const p of places.values()) [p.x, p.y] = [(deepest - p.depth) * (width + columnGap), p.row * (height + rowGap)];
  return places;
}

function edge(from, to, mode, slot) {
  const [x1, y1, x2, y2] = [from.x + width, from.y + height / 2, to.x, to.y + height * slot];
  const bend = x2 - columnGap / 2;
  return svg("g", { class: `edge ${mode}` },
    svg("path", { class: "line", d: `M${x1} ${y1}H${x2 - columnGap}C${bend} ${y1} ${bend} ${y2} ${x2 - 7} ${y2}` }),
    svg("path", { d: `M${x2} ${y2}l-8 -4v8z` }),
    svg("text", { x: x1 + 5, y: y1 + (y2 < y1 - 12 ? 15 : -7) }, mode));
}

// Each bar is one node's run, on a time axis that spans the whole query.
function bars(runs, total) {
  const pitch = Math.min(barsHeight / runs.length, 8), span = width - 2 * pad;
  return runs.map((run, i) => [
    svg("rect", { class: "track", x: pad, y: barsTop + i * pitch, width: span, height: pitch * 0.7 }),
    svg("rect", { class: "bar", x: pad + (span * run.start) / total, y: barsTop + i * pitch, width: Math.max((span * run.seconds) / total, 1), height: pitch * 0.7 }),
  ]);
}

function box(stage, at, total, href, chosen) {
  const runs = stage.runs ?? [], source = [...new Set(stage.tables ?? [])].join(", ") || "earlier stages only";
  const took = end(runs) - Math.min(...runs.map((run) => run.start));
  return svg("a", { href, class: chosen ? "stage chosen" : "stage", "aria-label": `Stage ${stage.id}` },
    svg("g", { transform: `translate(${at.x} ${at.y})` },
      svg("title", {}, source),
      svg("rect", { class: "box", width, height, rx: 7 }),
      svg("text", { class: "name", x: pad, y: 20 }, `Stage ${stage.id}`),
      svg("text", { class: "dim", x: width - pad, y: 20, "text-anchor": "end" }, stage.site),
      svg("text", { class: "dim", x: pad, y: 39 }, clip(source, 26)),
      svg("text", { x: pad, y: 58 }, runs.length ? size({ rows: sum(runs, "rows"), bytes: sum(runs, "bytes") }) : "not run on a node"),
      runs.length && svg("text", { x: pad, y: 77 }, duration(took)),
      bars(runs, total)));
}

// drawStages draws the graph from left to right. linkTo gives the address that chooses a stage.
export function drawStages(stages, chosen, linkTo) {
  const places = place(stages), all = [...places.values()];
  const total = end(stages.flatMap((stage) => stage.runs ?? [])) || 1;
  const [right, bottom] = [Math.max(...all.map((p) => p.x)) + width + 4, Math.max(...all.map((p) => p.y)) + height + 4];
  const edges = stages.map((stage) => (stage.inputs ?? [])
    .toSorted((a, b) => places.get(a.from).y - places.get(b.from).y)
    .map((input, i, inputs) => edge(places.get(input.from), places.get(stage.id), input.mode, (i + 1) / (inputs.length + 1))));
  return svg("svg", { width: right, height: bottom, viewBox: `-2 -2 ${right} ${bottom}`, "aria-label": "The query's stages" },
    edges, stages.map((stage) => box(stage, places.get(stage.id), total, linkTo(stage.id), stage === chosen)));
}
