"use strict";
// Names and output reach the page through textContent only.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

function add(parent, tag, attributes = {}, text = "") {
  const node = tag === "svg" || parent instanceof SVGElement
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

const LEFT = 28, AXIS = 22, HEADING = 18;  // of the timeline, in pixels

// Labels the hosts and their workers. Returns the top of each lane.
function drawLanes(svg, lanes, pitch) {
  let y = AXIS, labelled = -Infinity;
  return lanes.map(([host, worker], index) => {
    if (host && host !== lanes[index - 1]?.[0]) {
      add(svg, "text", { x: 0, y: y + HEADING - 5, class: "host" }, host);
      y += HEADING;
    }
    if (y - labelled >= 14) {
      add(svg, "text", { x: LEFT - 6, y: y + pitch * 0.42 + 4, "text-anchor": "end" }, worker);
      labelled = y;
    }
    y += pitch;
    return y - pitch;
  });
}

function drawAxis(grid, seconds, scale, bottom) {
  const least = 70 / scale, power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((n) => n * power).find((candidate) => candidate >= least);
  for (let time = 0; time <= seconds; time += step) {
    const x = LEFT + time * scale;
    add(grid, "line", { x1: x, x2: x, y1: AXIS - 6, y2: bottom, class: "grid" });
    add(grid, "text", { x, y: 12, "text-anchor": "middle" }, `${+time.toPrecision(3)} s`);
  }
}

// One path for each colour, so that any number of shards draws at once. Units are pixels, so that
// the text keeps its size on a narrow screen.
function timeline() {
  const parent = byId("timeline"), { shards, lanes, wall, bound, bottleneck } = data.timeline;
  const width = parent.clientWidth, scale = (width - LEFT - 20) / (wall || 1);
  const pitch = Math.max(4, Math.min(32, 400 / lanes.length)), height = pitch * 0.84;
  parent.replaceChildren();
  const svg = add(parent, "svg", { width, role: "img", "aria-label": "Shards by worker and time" });
  const tip = add(svg, "title"), grid = add(svg, "g");
  const tops = drawLanes(svg, lanes, pitch), bottom = tops.at(-1) + pitch;
  svg.setAttribute("height", bottom + 6);
  drawAxis(grid, wall || 1, scale, bottom);
  const paths = { run: [], compile: [], startup: [], failed: [], bottleneck: [] }, labels = [];
  shards.forEach(([name, lane, failed, start, startup, compile, seconds], index) => {
    const x = LEFT + start * scale, y = tops[lane], long = Math.max(seconds * scale - 1, 0.5);
    const box = (style, w, h = height) => w > 0 && paths[style].push(`M${x.toFixed(1)} ${y + height}h${w.toFixed(1)}v${-h}H${x.toFixed(1)}z`);
    const roomy = pitch >= 16 && long > 40;
    box("run", long);
    box("compile", Math.min((startup + compile) * scale, long));
    box("startup", Math.min(startup * scale, long));
    // However quick a failure was, it shows.
    if (failed) box("failed", Math.max(long, 4), roomy ? 4 : height);
    if (index === bottleneck) box("bottleneck", Math.max(long, 4));
    if (roomy) labels.push([{ x, y, width: long - 3, height }, name.split("::").pop().trim()]);
  });
  for (const [style, boxes] of Object.entries(paths)) add(svg, "path", { d: boxes.join(""), class: style });
  for (const [frame, name] of labels) add(add(svg, "svg", frame), "text", { x: 4, y: height / 2 + 3 }, name);
  const x = LEFT + bound * scale;
  add(svg, "line", { x1: x, x2: x, y1: AXIS - 6, y2: bottom, class: "bound" });
  const title = ([name, lane]) => [name, lanes[lane][0]].filter(Boolean).join(" on ");
  byId("bottleneck").textContent = title(shards[bottleneck]);
  svg.onpointermove = (event) => {
    const frame = svg.getBoundingClientRect(), time = (event.clientX - frame.left - LEFT) / scale;
    const lane = tops.findLastIndex((top) => top <= event.clientY - frame.top);
    const shard = shards.findLast((s) => s[1] === lane && s[3] <= time && time <= s[3] + s[6] + 4 / scale);
    tip.textContent = shard ? `${title(shard)}\nworker ${lanes[lane][1]}, ${shard[6].toFixed(2)} s` : "";
  };
}

// Only a page of rows is in the document. Returns a function that shows other rows.
function pager(section, body, limit, draw) {
  const [status, more] = section.lastElementChild.children;
  let rows = [], shown = 0;
  function extend(end) {
    for (; shown < Math.min(end, rows.length); shown++) draw(rows[shown], shown);
    status.textContent = `${count(shown)} of ${count(rows.length)}`;
    more.hidden = shown === rows.length;
  }
  more.onclick = () => {
    const first = shown;
    extend(shown + Math.min(3 * shown, 1000));
    body.children[first].tabIndex = -1;
    body.children[first].focus();
  };
  return (found) => {
    [rows, shown] = [found, 0];
    body.replaceChildren();
    extend(limit);
  };
}

// A chunk lists the output and rerun command of some cases. A string is a compressed one.
function chunk(number) {
  const packed = data.chunks[number];
  if (typeof packed === "string") {
    const bytes = new Blob([Uint8Array.from(atob(packed), (char) => char.charCodeAt(0))]).stream();
    data.chunks[number] = new Response(bytes.pipeThrough(new DecompressionStream("deflate"))).json();
  }
  return data.chunks[number];
}

async function output(parent, [, , , , number]) {
  const [text, command] = (await chunk(Math.floor(number / data.chunkSize)))[number % data.chunkSize];
  if (text) add(parent, "pre", {}, text);
  if (!command) return;
  const line = add(parent, "div", { class: "command" });
  const code = add(line, "code", {}, command), button = add(line, "button", { "aria-live": "polite" }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    // A page that is served over plain HTTP has no navigator.clipboard.
    const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  };
  button.onblur = () => { button.textContent = "Copy"; };
}

function causes() {
  const section = byId("causes"), body = section.querySelector("div");
  pager(section, body, 5, ([title, common, size, example], index) => {
    const card = add(body, "article", { class: `edge-${example[0]}` });
    add(card, "h3", {}, title);
    if (common) add(card, "p", {}, `In common: ${common}`);
    add(card, "p", {}, `Example: ${example[2]}`);
    output(add(card, "div"), example);
    if (size === 1) return;
    add(card, "button", {}, `List all ${count(size)}`).onclick = () => {
      const input = byId("cases-filter");
      input.value = `cause:${index + 1}`;
      input.oninput();
      input.focus();
      byId("cases").scrollIntoView();
    };
  })(data.causes);
  section.lastElementChild.hidden = data.causes.length <= 5;
}

// A row has its name last, and shows it first.
function table(section, { header, digits, rows }, matcher, drawName) {
  const input = section.querySelector("input"), body = section.querySelector("tbody");
  const last = header.length - 1, columns = [last, ...header.slice(0, -1).keys()];
  const show = pager(section, body, drawName ? 25 : 10, (row) => {
    const line = add(body, "tr");
    if (drawName) drawName(add(line, "td"), row);
    else add(line, "td", {}, row[last]);
    for (const column of columns.slice(1)) {
      const value = row[column];
      if (typeof value === "number") add(line, "td", {}, value.toFixed(digits[column]));
      else add(line, "td", data.verdicts.includes(value) ? { class: value } : {}, value);
    }
  });
  input.oninput = async () => {
    const typed = input.value, tests = await Promise.all(typed.split(/\s+/).filter(Boolean).map(matcher));
    if (typed === input.value) show(rows.filter((row) => tests.every((test) => test(row))));
  };
  const line = add(section.querySelector("thead"), "tr");
  for (const column of columns) {
    const heading = add(line, "th");
    add(heading, "button", {}, header[column]).onclick = () => {
      const sign = heading.ariaSort === "descending" ? 1 : -1;
      for (const other of line.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const key = (row) => (/^[\d.]/.test(row[column]) && column < last ? parseFloat(row[column]) : row[column]);
      rows = rows.map((row) => [key(row), row]).sort(([a], [b]) => sign * ((a > b) - (a < b))).map(([, row]) => row);
      input.oninput();
    };
  }
  input.hidden = !drawName && rows.length <= 10;
  section.lastElementChild.hidden = input.hidden;
  input.oninput();
}

async function caseMatcher(word) {
  const verdict = word.toUpperCase();
  if (data.verdicts.includes(verdict)) return (row) => row[0] === verdict;
  if (/^cause:[1-9]\d*$/.test(word)) return (row) => row[3] === +word.slice(6);
  const texts = (await Promise.all(data.chunks.map((_, number) => chunk(number)))).flat();
  const pattern = new RegExp(word.replace(/\W/g, "\\$&"), "i");
  return (row) => pattern.test(row[2]) || (row.length > 3 && pattern.test(texts[row[4]][0]));
}

function caseName(cell, row) {
  if (row.length === 3) return cell.append(row[2]);
  const details = add(cell, "details");
  add(details, "summary", {}, row[2]);
  details.addEventListener("toggle", () => output(details, row), { once: true });
}

if (byId("causes")) causes();
if (byId("timeline")) {
  timeline();
  addEventListener("resize", timeline);
}
document.querySelectorAll(".long:not(#cases)").forEach((section, index) => {
  table(section, data.tables[index], (word) => (row) => row.at(-1).toLowerCase().includes(word.toLowerCase()));
});
const cases = { header: ["Verdict", "Seconds", "Case"], digits: [0, 3], rows: data.cases };
table(byId("cases"), cases, caseMatcher, caseName);
