function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function addSorting(box, rows) {
  const headings = [...box.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    const isText = heading.classList.contains("t");
    const directions = isText ? [1, -1, 0] : [-1, 1, 0];
    heading.replaceChildren(element("button", { type: "button" }, heading.textContent.trim()));
    heading.onclick = () => {
      const now = { ascending: 1, descending: -1 }[heading.getAttribute("aria-sort")] ?? 0;
      const next = directions[(directions.indexOf(now) + 1) % directions.length];
      for (const each of headings) each.removeAttribute("aria-sort");
      if (next) heading.setAttribute("aria-sort", next > 0 ? "ascending" : "descending");
      rows.sort(column, next, isText);
    };
  });
}

function addTools(box, rows) {
  const grid = box.querySelector(".grid");
  const flame = "flame" in box.dataset ? new Flame(rows, Number(box.dataset.flame)) : null;
  const found = element("output", {});
  const search = element("input", { type: "search", placeholder: "Search" });
  search.setAttribute("aria-label", `Search ${box.querySelector("h3").textContent}`);
  search.oninput = () => {
    const count = rows.search(search.value);
    found.textContent = rows.query ? `${count.toLocaleString("en")} found` : "";
    if (flame && !flame.box.hidden) flame.draw();
  };
  const folds = rows.isTree
    ? [button("Unfold all", () => rows.unfoldAll(true)), button("Fold all", () => rows.unfoldAll(false))]
    : [];
  const tools = element("div", { className: "tools" }, search, ...folds, found);
  grid.before(tools);
  if (!flame) return;
  grid.after(flame.box);
  const view = button("Flame view", () => {
    const showsFlame = flame.box.hidden;
    flame.box.hidden = !showsFlame;
    for (const each of [grid, ...folds]) each.hidden = showsFlame;
    view.textContent = showsFlame ? "Table view" : "Flame view";
    if (showsFlame) flame.draw();
  });
  search.after(view);
}

function addShowAll(box, rows) {
  const showAll = button(`Show all ${rows.nodes.length.toLocaleString("en")} rows`, () => {
    rows.unfoldAll(true);
    showAll.remove();
  });
  box.querySelector(".grid").after(element("div", { className: "tools" }, showAll));
}

// A notebook runs this once for each output, so finished tables are marked.
for (const box of document.querySelectorAll(".cubetools .table:not(.ready)")) {
  box.classList.add("ready");
  const rows = new Rows(box);
  if (rows.nodes.length > 2) addSorting(box, rows);
  if (rows.isTree || rows.nodes.length > 2 * FEW_ROWS) addTools(box, rows);
  if (!rows.isTree && rows.nodes.some((node) => !node.isListed)) addShowAll(box, rows);
  rows.show();
}

for (const link of document.querySelectorAll(".cubetools a.evidence")) {
  link.onclick = () => document.getElementById(link.hash.slice(1))?.setAttribute("open", "");
}
