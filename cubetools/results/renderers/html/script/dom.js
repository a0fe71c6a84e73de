/** By category, in the order of region.py. Dark letters can be read on all of them. */
export const COLOURS = [
  [134, 190, 232], // work
  [201, 168, 232], // task creation
  [243, 207, 99], // waiting
  [226, 141, 187], // locks
  [242, 150, 100], // MPI
  [116, 205, 176], // runtime
  [180, 208, 110], // file I/O
  [190, 178, 164], // start-up
  [160, 168, 178], // measurement
  [215, 220, 225], // idle
];
export const colour = (category) => `rgb(${COLOURS[category]})`;
export const percent = (share) => `${100 * share || 0}%`;
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
export const range = (from, to) =>
  new Array(Math.max(to - from, 0)).fill(from).map((first, at) => first + at);

/** Texts become text nodes, so no name is ever read as markup. */
export function element(tagAndClasses, { style = {}, aria = {}, ...properties }, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  for (const [name, value] of Object.entries(aria)) {
    if (value !== undefined) made.setAttribute(name === "role" ? name : `aria-${name}`, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

export const note = (text) => element("p.note", {}, text);
export const swatch = (background) => element("i.swatch", { style: { background } });
export const link = (label, onclick) => element("button.plain", { onclick }, label);
export const button = (label, onclick, pressed) =>
  element("button", { onclick, aria: { pressed } }, label);

export function legend(entries) {
  const items = entries.map(([label, fill]) => element("span", {}, swatch(fill), label));
  return element("div.legend", {}, ...items);
}

export function searchBox(label, search) {
  const oninput = (event) => search(event.target.value);
  return element("input", { type: "search", placeholder: "Search", aria: { label }, oninput });
}

/** Rows of which one is selected. Arrow keys move through them, and Enter chooses. */
export function list(label, rows) {
  const box = element("div.list", { tabIndex: 0, aria: { role: "listbox", label } }, ...rows);
  box.onkeydown = (event) => {
    const options = rows.filter((row) => row.onclick);
    const current = options.includes(event.target) ? event.target : selectedIn(box);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) options[options.indexOf(current) + step]?.focus();
    else if (event.key === "Enter" && !event.target.matches("button")) current?.click();
    else if (current?.keys?.[event.key]) current.keys[event.key]();
    else return;
    event.preventDefault();
  };
  return box;
}

export function row(classes, { selected = false, expanded, ...properties }, ...children) {
  const aria = { role: "option", selected, expanded };
  return element(`div.row.${classes}`, { tabIndex: -1, aria, ...properties }, ...children);
}

const selectedIn = (box) => box.querySelector('[aria-selected="true"], .chosen');

/** Gives each pane its content. Its first list stays where it was, and the focus stays inside. */
export function refill(panes, contents) {
  const focused = panes.find((pane) => pane.contains(document.activeElement));
  const lists = () => panes.map((pane) => pane.querySelector(".list"));
  const scrolled = lists().map((box) => [box?.scrollLeft, box?.scrollTop]);
  // All panes change before any is measured, so that the browser lays the page out once.
  for (const [at, pane] of panes.entries()) pane.replaceChildren(...contents[at].filter(Boolean));
  for (const [at, box] of lists().entries()) {
    box?.scrollTo(...scrolled[at]);
    if (box && selectedIn(box)) reveal(box, selectedIn(box));
  }
  if (focused)
    (selectedIn(focused) ?? focused.querySelector(".list, button"))?.focus({ preventScroll: true });
}

function reveal(box, selected) {
  const { offsetTop: top, offsetHeight: height } = selected;
  if (top < box.scrollTop + height || top + height > box.scrollTop + box.clientHeight) {
    box.scrollTop = top - box.clientHeight / 2;
  }
  const left = selected.querySelector(".label").offsetLeft;
  const covered = selected.querySelector(".numbers")?.offsetWidth ?? 0;
  const room = box.clientWidth - covered;
  if (left < box.scrollLeft + covered || left > box.scrollLeft + covered + room / 2) {
    box.scrollLeft = left - covered - room / 3;
  }
}

/** Shows beside the pointer the lines that `describe` gives for it, or else its target's `tip`. */
export function addTip(box, describe = () => null) {
  const tip = element("div.tip", { hidden: true, aria: { role: "tooltip" } });
  box.closest(".cubetools").append(tip);
  const move = (event) => {
    const lines =
      event
        .composedPath()
        .find((each) => each.tip)
        ?.tip(event) ?? describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.textContent = lines.filter(Boolean).join("\n");
    tip.style.left = 0;
    const { offsetWidth: width, offsetHeight: height } = tip;
    const fitsBelow = event.clientY + height + 20 < innerHeight;
    tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - width - 16)}px`;
    tip.style.top = `${event.clientY + (fitsBelow ? 18 : -height - 10)}px`;
  };
  const hide = () => {
    tip.hidden = true;
  };
  box.addEventListener("pointermove", move);
  box.addEventListener("pointerdown", move);
  box.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  addEventListener("scroll", hide, { passive: true });
}

/** Where in an element the pointer is, as fractions from its upper left corner. */
export function pointerIn(target, event) {
  const { left, top, width, height } = target.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}
