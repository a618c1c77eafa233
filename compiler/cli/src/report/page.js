"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const { operators, tensors, steps, causes } = report;

const ROW = 24; // As in the style sheet.
const LANE = 10;
const MOST_LANES = 16;

// Strings become text nodes, so that names from the model are never read as markup.
function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function svg(tag, attributes, tip) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
  if (tip) element.appendChild(svg("title", {})).textContent = tip;
  return element;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const count = (value) => (value === null ? "?" : compact.format(value).replace("B", "G"));
const colour = (index) => `hsl(${(index * 137.5 + 215) % 360} 55% 58%)`;
const pattern = (dims) => `[${dims.map((dim) => dim ?? "?").join(", ")}]`;
const stepShape = (step) => (step.runs > 1 ? `${step.runs} × ` : "") + pattern(step.dims);
const typed = (tensor) => tensor.type + pattern(tensor.shape ?? tensor.declared_shape);
const named = (tensor) => tensor.name || `tensor ${tensor.index}`;
const position = (operator) => (operator.subgraph ? `${operator.subgraph}:` : "") + operator.index;
const stepName = (step) => [...new Set(step.operators.map((id) => operators[id].name))].join(" + ") || "copy";
const largest = (key) => steps.reduce((best, step, id) => (step[key] > steps[best][key] ? id : best), 0);

function bytes(value) {
  const power = Math.min(3, Math.floor(Math.log2(value || 1) / 10));
  return `${+(value / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function quantized({ quantization }) {
  return quantization ? `scale ${+quantization.scale.toPrecision(7)}, zero point ${quantization.zero_point}` : "";
}

// A graph as a list in the order of execution, with its edges in lanes at the left. Only the rows in sight exist.
class Graph {
  rows = [];
  chosen = new Set();

  constructor(element, choose) {
    Object.assign(this, { element, choose });
    element.onscroll = () => this.draw();
    element.onkeydown = (event) => {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!move) return;
      event.preventDefault();
      const next = this.rows[this.rows.findIndex((row) => this.chosen.has(row.id)) + move];
      if (next) choose(next.id);
    };
  }

  // A row is { id, reads, className, cells }.
  show(rows) {
    const places = new Map(rows.map((row, place) => [row.id, place]));
    this.rows = rows.map((row) => ({ ...row, readers: [] }));
    rows.forEach((row, place) => row.reads.forEach((id) => this.rows[places.get(id)]?.readers.push(place)));
    // A result holds a lane until its last reader. Past the last lane, they share.
    const ends = [];
    this.rows.forEach((row, place) => {
      const free = ends.findIndex((end) => end <= place);
      row.lane = free >= 0 ? free : Math.min(ends.length, MOST_LANES - 1);
      row.end = row.readers.at(-1) ?? place;
      ends[row.lane] = Math.max(ends[row.lane] ?? 0, row.end);
    });
    this.gutter = (ends.length + 1) * LANE;
    this.content = html("div", "");
    this.content.style.height = `${rows.length * ROW}px`;
    this.element.replaceChildren(this.content);
    this.draw();
  }

  mark(ids) {
    this.chosen = new Set(ids);
    const place = this.rows.findIndex((row) => this.chosen.has(row.id));
    const { scrollTop, clientHeight } = this.element;
    if (place >= 0 && (place * ROW < scrollTop || (place + 1) * ROW > scrollTop + clientHeight)) {
      this.element.scrollTop = place * ROW - clientHeight / 2;
    }
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW) - 10);
    const end = Math.min(this.rows.length, first + Math.ceil(this.element.clientHeight / ROW) + 20);
    const x = (place) => (this.rows[place].lane + 1) * LANE;
    const y = (place) => (place - first + 0.5) * ROW;
    const edges = svg("svg", { width: this.gutter, height: Math.max(0, end - first) * ROW });
    edges.style.top = `${first * ROW}px`;
    this.rows.slice(0, end).forEach((row, place) => {
      if (row.end < first || row.end <= place) return;
      const bend = (to) => `M${x(place)} ${y(to) - ROW}Q${x(place)} ${y(to)} ${x(to)} ${y(to)}`;
      const bends = row.readers.filter((to) => to >= first && to <= end).map(bend);
      const d = `M${x(place)} ${y(place)}V${y(row.end - 1)}${bends.join("")}`;
      edges.append(svg("path", { d, stroke: colour(row.lane) }));
    });
    const lines = this.rows.slice(first, end).map((row, offset) => {
      const place = first + offset;
      const cells = ["number", "name", "note", "tag"].map((kind, column) => html("span", kind, row.cells[column]));
      const line = html("div", `row ${row.className} ${this.chosen.has(row.id) ? "chosen" : ""}`, ...cells);
      Object.assign(line.style, { top: `${place * ROW}px`, paddingLeft: `${this.gutter}px` });
      line.onclick = () => this.choose(row.id);
      edges.append(svg("circle", { cx: x(place), cy: y(place), r: 3.5, fill: colour(row.lane) }));
      return line;
    });
    this.content.replaceChildren(...lines, edges);
  }
}

const before = new Graph(byId("before"), chooseOperator);
const after = new Graph(byId("after"), chooseStep);
const writers = new Map(operators.flatMap((operator, id) => operator.outputs.map((tensor) => [tensor, id])));

function showGraphs() {
  const query = byId("search").value.toLowerCase();
  const matches = operators.map(({ name, fate, outputs }) =>
    [name, fate, ...outputs.map((id) => tensors[id].name)].some((text) => text.toLowerCase().includes(query)));
  const operatorRows = operators.map((operator, id) => {
    const result = tensors[operator.outputs[0]];
    const isDynamic = result?.causes.some((cause) => causes[cause].blocks);
    return {
      id,
      reads: operator.inputs.map((tensor) => writers.get(tensor)),
      className: `${operator.fate} ${isDynamic ? "dynamic" : ""}`,
      cells: [position(operator), operator.name, result ? `${typed(result)} ${result.name}` : "", operator.fate],
    };
  });
  const stepRows = steps.map((step, id) => ({
    id,
    reads: step.reads,
    className: "",
    cells: [id, stepName(step), stepShape(step), step.macs ? `${count(step.macs)} MACs` : ""],
  }));
  const hidden = byId("hide-folded").checked && "folded";
  before.show(operatorRows.filter(({ id }) => matches[id] && operators[id].fate !== hidden));
  after.show(stepRows.filter(({ id }) => !query || steps[id].operators.some((operator) => matches[operator])));
  const share = (graph, all) => (graph.rows.length < all.length ? `${graph.rows.length} of ` : "") + all.length;
  byId("before-title").textContent = `In the file: ${share(before, operators)} operators`;
  byId("after-title").textContent = `After optimisation: ${share(after, steps)} steps`;
}

function chooseOperator(id) {
  const operator = operators[id];
  const describe = (role) => (index) => {
    const tensor = tensors[index];
    const reasons = tensor.causes.map((cause) => `\n         open: ${causes[cause].reason}`);
    return `  ${role} ${typed(tensor)} ${named(tensor)} ${quantized(tensor)}${reasons.join("")}`;
  };
  const where = operator.steps.length ? `, in step ${operator.steps.join(", ")}` : "";
  const title = `Operator ${position(operator)}, ${operator.name}: ${operator.fate}${where}. ${count(operator.macs)} MACs`;
  const lines = [...operator.inputs.map(describe("reads ")), ...operator.outputs.map(describe("writes"))];
  choose([id], operator.steps, [title, ...lines]);
}

function chooseStep(id) {
  const step = steps[id];
  choose(step.operators, [id], [
    `Step ${id}, ${stepName(step)}, over ${stepShape(step)}`,
    `  ${count(step.macs)} MACs, ${bytes(step.weight_bytes)} of weights`,
    `  uses ${bytes(step.touched_bytes)} of the arena, while ${bytes(step.live_bytes)} are alive`,
    `  operators: ${step.operators.map((operator) => position(operators[operator])).join(", ") || "none"}`,
    `  reads from steps: ${step.reads.join(", ") || "none"}`,
  ]);
}

let cursor;

function choose(operatorIds, stepIds, lines) {
  before.mark(operatorIds);
  after.mark(stepIds);
  byId("details").textContent = lines.join("\n");
  cursor = stepIds[0];
  showCursor();
}

function showCursor() {
  document.querySelectorAll(".cursor").forEach((old) => old.remove());
  if (cursor === undefined) return;
  const timeline = byId("timeline");
  for (const chart of timeline.children) chart.append(svg("rect", { class: "cursor", x: cursor, width: 1, height: 1 }));
  const left = ((cursor + 0.5) / steps.length) * timeline.scrollWidth;
  if (left < timeline.scrollLeft || left > timeline.scrollLeft + timeline.clientWidth) {
    timeline.scrollLeft = left - timeline.clientWidth / 2;
  }
}

// In both charts a step is one unit wide, and the whole height is one unit.
function showMemory() {
  const chart = byId("memory");
  const box = (x, width, offset, size) =>
    ({ x, width, y: 1 - (offset + size) / report.arena_bytes, height: size / report.arena_bytes });
  const state = box(0, steps.length, 0, report.state_bytes);
  chart.append(svg("rect", { class: "state", ...state }, `state: ${bytes(report.state_bytes)}`));
  report.allocations.forEach(({ first, last, offset, bytes: size }, index) => {
    const tip = `${bytes(size)} at offset ${offset}, from step ${first} (${stepName(steps[first])}) to ${last}`;
    chart.append(svg("rect", { class: "buffer", fill: colour(index), ...box(first, last - first + 1, offset, size) }, tip));
  });
  const peak = largest("live_bytes");
  chart.append(svg("line", { class: "peak", x1: peak + 0.5, x2: peak + 0.5, y2: 1 }));
  byId("peak").textContent = `Peak: ${bytes(steps[peak].live_bytes)} alive at step ${peak}`;
  byId("peak").onclick = () => chooseStep(peak);
  byId("arena-top").textContent = bytes(report.arena_bytes);
}

function showCost() {
  const key = byId("measure").value;
  const [most, format] = [steps[largest(key)][key], key === "macs" ? count : bytes];
  byId("cost").replaceChildren();
  steps.forEach((step, id) => {
    const [height, tip] = [step[key] / (most || 1), `step ${id}, ${stepName(step)}: ${format(step[key])}`];
    byId("cost").append(svg("rect", { class: "bar", x: id + 0.05, width: 0.9, y: 1 - height, height }, tip));
  });
  byId("cost-top").textContent = format(most);
  showCursor();
}

function showPlan() {
  const charts = [...byId("timeline").children];
  for (const chart of charts) {
    chart.setAttribute("viewBox", `0 0 ${steps.length} 1`);
    chart.style.width = "100%";
    chart.onclick = (event) => {
      const { left, width } = chart.getBoundingClientRect();
      chooseStep(Math.max(0, Math.min(steps.length - 1, Math.floor(((event.clientX - left) / width) * steps.length))));
    };
  }
  // From all steps down to 40 across.
  byId("zoom").parentElement.hidden = steps.length <= 40;
  byId("zoom").oninput = ({ target }) => {
    charts.forEach((chart) => (chart.style.width = `${100 * (steps.length / 40) ** target.value}%`));
    showCursor();
  };
  byId("measure").onchange = showCost;
  if (!report.macs) byId("measure").value = "touched_bytes";
  showMemory();
  showCost();
}

function showSummary() {
  document.title = byId("title").textContent = report.title;
  const sizes = { weights: "weight_bytes", arena: "arena_bytes", "its lower bound": "arena_lower_bound_bytes" };
  const figures = [
    ["compiles", report.compiles ? "yes" : "no"],
    ["MACs", count(report.macs)],
    ...Object.entries(report.compiles ? sizes : {}).map(([label, key]) => [label, bytes(report[key])]),
    ["state", !report.has_state ? "none" : report.compiles ? bytes(report.state_bytes) : "yes"],
  ];
  byId("figures").append(...figures.map(([label, value]) => html("div", "", html("b", "", value), label)));
  Object.assign(byId("error"), { textContent: report.error, hidden: report.compiles });
  for (const signature of report.signatures) {
    for (const role of ["input", "output"]) {
      for (const port of signature[`${role}s`]) {
        const cells = [`${signature.name} ${role}`, port.name, typed(port), quantized(port)];
        byId("ports").append(html("tr", "", ...cells.map((cell) => html("td", "", cell))));
      }
    }
  }
  const lists = causes.map(() => []);
  for (const tensor of tensors) {
    tensor.causes.forEach((id) => lists[id].push(`${tensor.type}${pattern(tensor.declared_shape)} ${named(tensor)}`));
  }
  causes.forEach(({ reason, fix, blocks }, id) => {
    const title = `${blocks ? "Dynamic" : "Open"} size (${lists[id].length}): ${reason}${fix && `; ${fix}`}`;
    const details = html("details", "", html("summary", blocks ? "blocks" : "", title), html("pre", "", lists[id].join("\n")));
    byId("causes").appendChild(details).open = blocks;
  });
}

showSummary();
byId("plan").hidden = byId("after").parentElement.hidden = steps.length === 0;
if (steps.length > 0) showPlan();
byId("search").oninput = byId("hide-folded").onchange = showGraphs;
showGraphs();
