// An order is the title of a column, after a minus sign if the largest come first.
function inOrder(rows, header, order) {
  const column = header.indexOf(order.replace(/^-/, "")), sign = order.startsWith("-") ? -1 : 1;
  if (column < 0) return rows;
  const isNumber = (value) => column < header.length - 1 && /^[\d.]+(x| to |$)/.test(value);
  const keyed = rows.map((row) => [isNumber(row[column]) ? parseFloat(row[column]) : row[column], row]);
  return keyed.sort(([a], [b]) => sign * ((a > b) - (a < b))).map(([, row]) => row);
}

// A row has its name last, and shows it first. Returns a function that draws what the address says.
function table(section, { header, digits, rows }, matcher, drawName) {
  const input = section.querySelector("input"), body = section.querySelector("tbody");
  const last = header.length - 1, columns = [last, ...header.slice(0, -1).keys()];
  const isOfCases = section.id === "cases", orderKey = `${section.id}-order`;
  const show = pager(section, body, isOfCases ? 25 : 10, (row) => {
    const line = add(body, "tr");
    drawName(add(line, "td"), row, header[last]);
    for (const column of columns.slice(1)) {
      const value = row[column];
      if (typeof value === "number") add(line, "td", {}, value.toFixed(digits[column]));
      else add(line, "td", data.verdicts.includes(value) ? { class: value } : {}, value);
    }
  });
  const line = add(section.querySelector("thead"), "tr");

  async function draw() {
    const typed = address.get(section.id), order = address.get(orderKey);
    if (input.value !== typed) input.value = typed;
    for (const heading of line.children) {
      heading.ariaSort = { [heading.textContent]: "ascending", [`-${heading.textContent}`]: "descending" }[order] ?? null;
    }
    const tests = await Promise.all(typed.split(/\s+/).filter(Boolean).map(matcher));
    if (typed !== input.value) return;
    const found = inOrder(rows.filter((row) => tests.every((test) => test(row))), header, order);
    // The open case comes first if it would lie far down the list.
    const name = address.get("case"), open = isOfCases && name ? found.findIndex((row) => row[NAME] === name) : -1;
    if (open < 200) show(found, open + 1);
    else show([found[open], ...found.filter((_, index) => index !== open)]);
  }

  let isTyping = false;
  input.oninput = () => {
    address.set({ [section.id]: input.value }, isTyping);
    isTyping = true;
    draw();
  };
  for (const event of ["blur", "popstate"]) (event === "blur" ? input : window).addEventListener(event, () => { isTyping = false; });
  for (const column of columns) {
    add(add(line, "th"), "button", {}, header[column]).onclick = () => {
      const largestFirst = `-${header[column]}`;
      address.set({ [orderKey]: address.get(orderKey) === largestFirst ? header[column] : largestFirst });
      draw();
    };
  }
  input.hidden = !isOfCases && rows.length <= 10;
  section.lastElementChild.hidden = input.hidden;
  return draw;
}

const caseNames = new Set(data.cases.map((row) => row[NAME]));

// The name of a case leads to its output and its history.
function drawLinkedName(cell, row) {
  const name = row.at(-1);
  if (!caseNames.has(name)) return cell.append(name);
  const link = add(cell, "a", { href: `#${new URLSearchParams({ cases: name, case: name })}` }, name);
  link.onclick = (event) => {
    event.preventDefault();
    showCases({ cases: name, case: name });
  };
}

const nameMatcher = (word) => (row) => row.join(" ").toLowerCase().includes(word.toLowerCase());
const caseTable = { header: ["Verdict", "Seconds", "Case"], digits: [0, 3], rows: data.cases };
const drawCases = table(byId("cases"), caseTable, caseMatcher, drawCaseName);
const drawOthers = Array.from(document.querySelectorAll(".long:not(#cases)"), (section, index) =>
  table(section, data.tables[index], nameMatcher, drawLinkedName));

async function showCases(changes) {
  address.set({ ...changes, at: "" });
  byId("cases-filter").focus();
  await drawCases();
  byId("cases").scrollIntoView();
}

const drawAll = () => Promise.all([drawCases, ...drawOthers].map((draw) => draw()));
if (byId("causes")) drawCauses(showCases);
addEventListener("popstate", drawAll);
drawAll().then(() => {
  if (address.get("case")) document.querySelector("#cases details[open]")?.scrollIntoView();
  else if (address.get("at")) goToSection();
  else if (address.get("cases")) byId("cases").scrollIntoView();
});
