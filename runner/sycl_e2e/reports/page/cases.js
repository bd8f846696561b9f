// A row of `data.cases` has these fields.
const VERDICT = 0, NAME = 2, CAUSE = 3, PHRASE = 4, NUMBER = 5;
const fromBase64 = (text) => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));

// A chunk has one item for each of some cases. A large chunk is a string until it is first needed.
function unpacked(chunks, number) {
  if (typeof chunks[number] === "string") {
    const bytes = new Blob([fromBase64(chunks[number])]).stream();
    chunks[number] = new Response(bytes.pipeThrough(new DecompressionStream("deflate"))).json();
  }
  return chunks[number];
}

async function itemOf(chunks, row) {
  const chunk = await unpacked(chunks, Math.floor(row[NUMBER] / data.chunkSize));
  return chunk?.[row[NUMBER] % data.chunkSize];
}

function drawCommand(parent, command) {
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

// lit prints every RUN line, and the last one has failed. The others are folded away.
function drawOutput(parent, text) {
  const last = text.lastIndexOf("\n# RUN: at line");
  if (last > 0) {
    const earlier = add(parent, "details", { class: "earlier" });
    add(earlier, "summary", {}, "Earlier output");
    add(earlier, "pre", {}, text.slice(0, last));
  }
  const box = add(parent, "pre", {}, text.slice(last + 1));
  // pytest's error is at the end of a long traceback.
  if (/^E {3}/m.test(text)) box.scrollTop = box.scrollHeight;
}

async function drawDetails(parent, row, withStory) {
  const [text, story, commands] = (await itemOf(data.details, row)) || ["", "", []];
  if (story && withStory) add(parent, "p", { class: "story" }, `History: ${story}`);
  if (text) drawOutput(parent, text);
  for (const command of commands) drawCommand(parent, command);
}

// A strip of all runs at a glance, and a table of them from the newest on.
async function drawResults(parent, row) {
  const [packed, milliseconds] = (await itemOf(data.results, row)) ?? [];
  if (!packed) return;
  const verdicts = Array.from(fromBase64(packed), (number) => data.verdicts[number]);
  const strip = add(parent, "div", { class: "strip", role: "img", "aria-label": "Verdicts from the oldest run to this one" });
  const table = add(add(parent, "div", { class: "results", tabindex: 0 }), "table");
  const heading = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  for (const title of ["Run", "Verdict", "Seconds", "Commit", "Compiler", "Driver"]) add(heading, "th", {}, title);
  data.runs.forEach(([started, ...software], index) => {
    const verdict = verdicts[index];
    add(strip, "i", { class: verdict ?? "absent", title: `${started}: ${verdict ?? "not in this run"}` });
    if (!verdict) return;
    const line = add(body, "tr");
    body.prepend(line);
    add(line, "td", {}, started);
    add(line, "td", { class: verdict }, verdict);
    for (const text of [(milliseconds[index] / 1000).toFixed(3), ...software]) add(line, "td", {}, text);
  });
}

function drawCaseName(cell, row) {
  const details = add(cell, "details"), summary = add(details, "summary", {}, row[NAME]);
  const mark = data.phrases[row[PHRASE]].split("\n")[0];
  if (mark) summary.dataset.mark = mark;
  details.addEventListener("toggle", async () => {
    await drawDetails(details, row, true);
    drawResults(details, row);
  }, { once: true });
  details.open = address.get("case") === row[NAME];
  summary.onclick = () => {
    if (!details.open) address.set({ case: row[NAME] });
    else if (address.get("case") === row[NAME]) address.set({ case: "" });
  };
}

// Returns a test of a row, for one word of the filter.
async function caseMatcher(word) {
  const verdict = word.toUpperCase();
  if (data.verdicts.includes(verdict)) return (row) => row[VERDICT] === verdict;
  if (/^cause:[1-9]\d*$/.test(word)) return (row) => row[CAUSE] === +word.slice(6);
  const details = (await Promise.all(data.details.map((_, number) => unpacked(data.details, number)))).flat();
  const pattern = new RegExp(word.replace(/\W/g, "\\$&"), "i");
  const phrases = data.phrases.map((phrase) => pattern.test(phrase));
  return (row) => phrases[row[PHRASE]] || pattern.test(row[NAME]) || pattern.test(details[row[NUMBER]][0] ?? "");
}

function drawCauses(showCases) {
  const section = byId("causes"), body = section.querySelector("div");
  pager(section, body, 5, ([title, common, story, size, example], index) => {
    const card = add(body, "article", { class: `edge-${example[VERDICT]}` });
    add(card, "h3", {}, title);
    if (common) add(card, "p", {}, `In common: ${common}`);
    add(card, "p", {}, `Example: ${example[NAME]}`);
    if (story) add(card, "p", { class: "story" }, `History: ${story}`);
    drawDetails(add(card, "div"), example, false);
    const label = size > 1 ? `List all ${count(size)}` : "Show in every run";
    if (size === 1 && !story) return;
    add(card, "button", {}, label).onclick = () => showCases({ cases: `cause:${index + 1}`, case: size > 1 ? "" : example[NAME] });
  })(data.causes);
  section.lastElementChild.hidden = data.causes.length <= 5;
}
