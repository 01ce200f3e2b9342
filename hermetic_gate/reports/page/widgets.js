// The pieces that the page is built from. A string only ever becomes a text node.

const find = (selector) => document.querySelector(selector);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const spellCount = (count) => count.toLocaleString("en");

function spellSeconds(seconds) {
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

// Children that are empty, false or missing are left out.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(className, label, action) {
  const element = make("button", className, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

const badge = (tone, label = tone) => make("span", `badge ${tone}`, label);

function row(label, body, aside = []) {
  return make("li", "row", make("div", "", label), make("div", "", ...body), make("div", "muted", ...aside));
}

function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return make("dl", "", ...known.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))));
}

// Only one page of the items is ever in the document.
function pagedList(items, size, draw) {
  const list = make("ul");
  const place = make("span");
  const pages = Math.ceil(items.length / size);
  let page = 0;
  const previous = button("push", "Previous", () => turnTo(page - 1));
  const next = button("", "Next", () => turnTo(page + 1));
  const foot = pages > 1 && make("div", "foot", place, previous, next);

  function turnTo(wanted) {
    page = clamp(wanted, 0, Math.max(pages - 1, 0));
    const first = page * size;
    const shown = items.slice(first, first + size);
    list.replaceChildren(...shown.map(draw));
    place.textContent = `${spellCount(first + 1)}–${spellCount(first + shown.length)} of ${spellCount(items.length)}`;
    // Not `disabled`, which would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page >= pages - 1);
  }

  place.setAttribute("aria-live", "polite");
  turnTo(0);
  return make("div", "", list, foot);
}

function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// `move` is told how far to go along a row, and how far across the rows.
function arrowKeys(move) {
  return {
    ArrowLeft: () => move(-1, 0),
    ArrowRight: () => move(1, 0),
    ArrowUp: () => move(0, -1),
    ArrowDown: () => move(0, 1),
    Home: () => move(-Infinity, 0),
    End: () => move(Infinity, 0),
  };
}

function moveFocus(toolbar, steps) {
  const buttons = [...toolbar.children];
  const next = buttons[clamp(buttons.indexOf(document.activeElement) + steps, 0, buttons.length - 1)];
  for (const each of buttons) each.tabIndex = each === next ? 0 : -1;
  next.focus();
}
