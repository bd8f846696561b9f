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
  return (found, least = 0) => {
    [rows, shown] = [found, 0];
    body.replaceChildren();
    extend(Math.max(limit, least));
  };
}
