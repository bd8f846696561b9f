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

if (byId("timeline")) {
  timeline();
  addEventListener("resize", timeline);
}
