const FEW_ROWS = 12;

/** The rows of a table as a forest. A flat table is all roots. */
class Rows {
  constructor(box) {
    this.body = box.querySelector("tbody");
    this.isTree = "name" in box.dataset;
    this.nameColumn = Number(box.dataset.name ?? 0);
    this.top = { children: [], isOpen: true };
    this.query = "";
    const above = [];
    this.nodes = Array.from(this.body.rows, (row, position) => {
      const level = Number(row.style.getPropertyValue("--level"));
      while (above.length && above.at(-1).level >= level) above.pop();
      const parent = above.at(-1) ?? this.top;
      const texts = Array.from(row.cells, (cell) => cell.textContent.trim());
      const node = { row, position, level, parent, texts, children: [], isOpen: false };
      node.name = texts[this.nameColumn];
      const wholes = Array.from(row.cells, (cell) => cell.title);
      node.searched = [...(this.isTree ? [node.name] : texts), ...wholes].join(" ").toLowerCase();
      node.isListed = !row.hidden;
      parent.children.push(node);
      above.push(node);
      return node;
    });
    this.byRow = new Map(this.nodes.map((node) => [node.row, node]));
    if (this.isTree) this.addFolds();
  }

  addFolds() {
    for (const node of this.nodes) {
      if (node.isListed) node.parent.isOpen = true;
      node.isListed ||= node.parent.children.length <= FEW_ROWS;
      if (!node.children.length) continue;
      node.fold = element("button", { className: "fold", type: "button" });
      node.fold.setAttribute("aria-label", `Fold or unfold ${node.name}`);
      node.more = element("button", { className: "more", type: "button" });
      node.more.setAttribute("aria-label", `Show all that ${node.name} calls`);
      node.row.cells[this.nameColumn].prepend(node.fold);
      node.row.cells[this.nameColumn].append(node.more);
    }
    this.body.addEventListener("click", (event) => {
      const node = this.byRow.get(event.target.closest("td.name")?.parentElement);
      if (!node?.fold) return;
      const isFolded = node.children.every((child) => child.row.hidden);
      this.unfold(node, isFolded || event.target === node.more);
    });
  }

  unfold(node, isOpen) {
    node.isOpen = isOpen;
    node.isFoldedInSearch = !isOpen;
    for (const child of node.children) child.isListed = child.isFound = true;
    this.show();
  }

  unfoldAll(isOpen) {
    for (const node of this.nodes) {
      node.isOpen = isOpen;
      node.isFoldedInSearch = !isOpen;
      node.isListed = isOpen || node.parent === this.top;
    }
    this.show();
  }

  /** Shows the rows that hold the text, with their ancestors. Returns how many hold it. */
  search(text) {
    this.query = text.trim().toLowerCase();
    for (const node of this.nodes) {
      node.isMatch = node.isFound = this.query !== "" && node.searched.includes(this.query);
      node.isFoldedInSearch = false;
      node.row.classList.toggle("match", node.isMatch && this.isTree);
    }
    for (const node of [...this.nodes].reverse()) node.parent.isFound ||= node.isFound;
    this.show();
    return this.nodes.filter((node) => node.isMatch).length;
  }

  show() {
    for (const node of this.nodes) {
      const { parent } = node;
      const isAllowed = this.query ? node.isFound : node.isListed;
      const isReached = this.query ? !parent.isFoldedInSearch : parent.isOpen;
      node.row.hidden = !(isAllowed && isReached && !parent.row?.hidden);
    }
    for (const node of this.nodes.filter((each) => each.fold)) {
      const hidden = node.children.filter((child) => child.row.hidden).length;
      const isUnfolded = hidden < node.children.length;
      node.fold.setAttribute("aria-expanded", isUnfolded);
      node.more.hidden = !(isUnfolded && hidden && !this.query);
      node.more.dataset.count = hidden;
    }
  }

  number(node, column) {
    return Number(node.row.cells[column].dataset.v ?? NaN);
  }

  /** Sorts siblings: 1 is rising, -1 falling, 0 the first order. Unknown values come last. */
  sort(column, direction, isText) {
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (one, other) => {
      if (isText) return direction * collator.compare(one.texts[column], other.texts[column]);
      const [a, b] = [this.number(one, column), this.number(other, column)];
      return direction && (isNaN(a) - isNaN(b) || direction * (a - b));
    };
    const pending = [this.top];
    while (pending.length) {
      const node = pending.pop();
      if (node.row) this.body.append(node.row);
      node.children.sort((one, other) => compare(one, other) || one.position - other.position);
      pending.push(...[...node.children].reverse());
    }
  }
}
