"use strict";
// Names and output reach the page through textContent only.
const data = JSON.parse(document.getElementById("data").textContent);
const WIDTH = 1140;

function add(parent, tag, attributes = {}, text = "") {
  const node = tag === "svg" || parent instanceof SVGElement
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function tickStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 10));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => span / step <= 12);
}

function timeline() {
  const lanes = data.shards.reduce((most, shard) => Math.max(most, shard.worker + 1), 1);
  const lane = Math.max(5, Math.min(36, 560 / lanes));
  const left = 64, top = 18, bottom = top + lanes * lane, span = data.wall || 1;
  const scale = (WIDTH - left - 20) / span;
  const svg = add(document.getElementById("timeline"), "svg", { viewBox: `0 0 ${WIDTH} ${bottom}` });
  for (let time = 0, step = tickStep(span); time <= span; time += step) {
    const x = left + time * scale;
    add(svg, "line", { x1: x, x2: x, y1: top - 4, y2: bottom, class: "grid" });
    add(svg, "text", { x, y: 10, "text-anchor": "middle" }, `${+time.toPrecision(3)} s`);
  }
  for (let worker = 0; worker < lanes; worker += 2 ** Math.max(0, Math.ceil(Math.log2(16 / lane)))) {
    add(svg, "text", { x: 0, y: top + (worker + 0.5) * lane + 3 }, `worker ${worker}`);
  }
  for (const shard of data.shards) {
    const width = Math.max(shard.measured * scale - 1, 0.6), height = lane * 0.84;
    const bar = add(svg, "svg", { x: left + shard.start * scale, y: top + shard.worker * lane, width, height });
    add(bar, "title", {}, `${shard.name}\n${shard.measured.toFixed(2)} s, predicted ${shard.predicted.toFixed(2)} s`);
    add(bar, "rect", { width, height, class: "run" });
    add(bar, "rect", { width: (shard.startup + shard.compile) * scale, height, class: "compile" });
    add(bar, "rect", { width: shard.startup * scale, height, class: "startup" });
    const stripe = lane < 16 ? height : 4;
    if (shard.failed) add(bar, "rect", { y: height - stripe, width, height: stripe, class: "failed" });
    if (lane >= 16 && width > 40) add(bar, "text", { x: 5, y: height / 2 + 4 }, shard.name.split("::").pop().trim());
  }
  const x = left + Math.min(data.bound, span) * scale;
  add(svg, "line", { x1: x, x2: x, y1: top - 4, y2: bottom, class: "bound" });
}

function trend() {
  const parent = document.getElementById("trend");
  if (data.trend.length < 2) return add(parent, "small", {}, "No earlier run of the same cases.");
  const svg = add(parent, "svg", { viewBox: `0 0 ${WIDTH} 84` });
  const step = Math.min(56, WIDTH / data.trend.length);
  const most = Math.max(...data.trend.map((run) => run.wall));
  data.trend.forEach((run, index) => {
    const height = (run.wall / most) * 66, x = index * step, y = 84 - height;
    const bar = add(svg, "rect", { x, y, width: step - 6, height, rx: 2, class: run.green ? "run" : "failed" });
    add(bar, "title", {}, `${new Date(run.started * 1000).toLocaleString()}\n${run.wall.toFixed(2)} s on ${run.workers} workers`);
    add(svg, "text", { x: x + step / 2 - 3, y: y - 4, "text-anchor": "middle" }, run.wall.toFixed(step > 36 ? 1 : 0));
  });
}

// Only a page of rows is ever in the document, so that 20,000 cases sort and filter at once.
function table(id, columns, key) {
  const section = document.getElementById(id), rows = data[id];
  const [input, body, count, more] = ["input", "tbody", "p span", "button"].map((s) => section.querySelector(s));
  let sign = -1, limit = 25;
  const header = add(section.querySelector("thead"), "tr");
  const headings = columns.map(([field, title]) => {
    const heading = add(header, "th", { tabindex: 0 }, title);
    heading.onclick = () => { sign = key === field ? -sign : -1; key = field; render(); };
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
    return heading;
  });
  function render() {
    const words = input.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((w) => `${row.name} ${row.verdict ?? ""}`.toLowerCase().includes(w)));
    found.sort((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", columns[i][0] !== key ? "none" : sign > 0 ? "ascending" : "descending"));
    body.replaceChildren();
    for (const row of found.slice(0, limit)) {
      const line = add(body, "tr");
      for (const [field, , digits] of columns) {
        add(line, "td", field === "verdict" ? { class: row.verdict } : {}, digits === undefined ? row[field] : row[field].toFixed(digits));
      }
    }
    count.textContent = `${Math.min(limit, found.length)} of ${found.length.toLocaleString("en")}`;
    more.hidden = limit >= found.length;
  }
  input.oninput = render;
  more.onclick = () => { limit *= 4; render(); };
  render();
}

timeline();
trend();
table("shards", [["name", "Shard"], ["worker", "Worker", 0], ["predicted", "Predicted", 2], ["measured", "Measured", 2],
  ["compile", "Compile", 2], ["run", "Run", 2], ["memory", "Peak MB", 0]], "measured");
table("cases", [["name", "Case"], ["verdict", "Verdict"], ["seconds", "Seconds", 3]], "seconds");
