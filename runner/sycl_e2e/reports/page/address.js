// The part of the address after # holds each table's filter and order, and the open case.
const address = {
  get: (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "",

  // `replacing` keeps Back from stopping at each letter that is typed.
  set(changes, replacing = false) {
    const values = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
      if (value) values.set(key, value);
      else values.delete(key);
    }
    if (`${values}` !== location.hash.slice(1)) history[replacing ? "replaceState" : "pushState"](null, "", `#${values}`);
  },
};

function goToSection() {
  const target = byId(address.get("at"));
  target?.scrollIntoView();
  target?.focus();
}

// A plain link within the page would replace all that the address holds.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    address.set({ at: link.hash.slice(1) });
    goToSection();
  };
}
