import { STUB, TOP } from "./calltree.js";
import { element, link, list, note, row } from "./dom.js";
import { count, counted } from "./units.js";

const NOISE = 0.005;
const CALLEES_AT_FIRST = 12;
const CALLEES_AT_ONCE = 100;
const MOST_CALLERS = 80;
const MOST_MATCHES = 60;

/** The call tree as rows: open along the selected path, heaviest first, with the noise folded. */
export class TreeView {
  constructor(tree, change) {
    Object.assign(this, { tree, change, open: new Set(), listed: new Map() });
  }

  draw(selected, query) {
    const { tree } = this;
    const path = tree.path(selected);
    const stub = tree.counterpart(path[0]);
    this.selected = selected;
    this.needed = new Set([...path, ...(stub === undefined ? [] : tree.path(stub))]);
    if (selected !== this.last) {
      for (const node of this.needed) if (node !== selected) this.open.add(node);
    }
    this.last = selected;
    const found = this.search(query);
    const top = query ? TOP : (path.at(-MOST_CALLERS) ?? TOP);
    const rows = [tree.heading(["Inclusive", "Exclusive"], "Call path")];
    if (top !== TOP) {
      const callers = `${counted(path.length - MOST_CALLERS + 1, "caller")} above`;
      rows.push(this.foldedRow(0, NaN, callers, () => this.change({ node: top })));
    }
    const pending = this.below(top, 0).reverse();
    while (pending.length) {
      const { node, level, made } = pending.pop();
      rows.push(made ?? this.row(node, level));
      if (!made && this.isOpen(node)) pending.push(...this.below(node, level + 1).reverse());
    }
    return [list("Call tree", rows), found && note(found)];
  }

  search(query) {
    const { tree } = this;
    this.found = null;
    this.isMatch = tree.functionsWith(query);
    if (!query) return "";
    const nodes = tree.heaviestFirst(
      tree.nodes.filter((node) => this.isMatch[tree.data.function[node]]),
    );
    const shown = nodes.slice(0, MOST_MATCHES);
    this.found = new Set(shown.flatMap((node) => tree.path(node)));
    const all = tree.data.paths.reduce((sum, paths, at) => sum + paths * this.isMatch[at], 0);
    const rest =
      shown.length < all
        ? `; ${count(shown.length)} heavy ones are shown. Flat lists each function`
        : "";
    return `${counted(all, "call path")} found${rest}.`;
  }

  isOpen(node) {
    return this.found ? this.found.has(node) : this.open.has(node);
  }

  below(node, level) {
    const { tree } = this;
    const children = tree.children(node);
    const entries = (nodes) => nodes.map((each) => ({ node: each, level }));
    if (this.found) return entries(children.filter((each) => this.found.has(each)));
    const listed = this.listed.get(node) ?? 0;
    const isHeavy = (each, at) =>
      at < CALLEES_AT_FIRST && tree.weight[each] >= NOISE * tree.largest;
    const isShown = (each, at) => at < listed || this.needed.has(each) || isHeavy(each, at);
    const isFolding = children.filter(isShown).length < children.length - 1;
    const shown = entries(isFolding ? children.filter(isShown) : children);
    const sum = (nodes) => nodes.reduce((total, each) => total + tree.metric.inclusive[each], 0);
    if (shown.length < children.length) {
      const folded = children.filter((each, at) => !isShown(each, at));
      const unfold = () => {
        this.listed.set(node, shown.length + CALLEES_AT_ONCE);
        this.change({}, true);
      };
      shown.push({
        made: this.foldedRow(level, sum(folded), `${count(folded.length)} more`, unfold),
      });
    }
    if (tree.data.merged[node]) {
      const rest = tree.metric.inclusive[node] - tree.metric.exclusive[node] - sum(children);
      const label = `${counted(tree.data.merged[node], "light call path")}, merged to keep the page small`;
      shown.push({ made: this.foldedRow(level, rest, label, null) });
    }
    return shown;
  }

  foldedRow(level, value, label, onclick) {
    const twist = element("span.twist", { style: { "--level": level } }, onclick && "▸");
    const values = [this.tree.metric.adds_up ? value : NaN, NaN];
    return row("folded", { onclick }, ...this.tree.cells(values, "var(--rule)", label, twist));
  }

  row(node, level) {
    const { tree } = this;
    const { inclusive, exclusive } = tree.metric;
    const canOpen = !this.found && (tree.callees.has(node) || tree.data.merged[node] > 0);
    const isOpen = this.isOpen(node);
    const setOpen = (opens) => {
      this.open[opens ? "add" : "delete"](node);
      this.change({ node });
    };
    const toggle = (event) => {
      event.stopPropagation();
      setOpen(!isOpen);
    };
    const arrow = canOpen && (isOpen ? "▾" : "▸");
    const twist = element("span.twist", { style: { "--level": level }, onclick: toggle }, arrow);
    const other = tree.counterpart(node);
    const jump = (event) => {
      event.stopPropagation();
      this.change({ node: other, find: "" });
    };
    const properties = {
      selected: node === this.selected,
      expanded: canOpen ? isOpen : undefined,
      onclick: () => setOpen(node !== this.selected || !isOpen),
      keys: { ArrowRight: () => setOpen(true), ArrowLeft: () => setOpen(false) },
      tip: () => tree.tip(node),
    };
    return row(
      `${tree.kind(node)}.${this.isMatch[tree.data.function[node]] ? "match" : ""}`,
      properties,
      ...tree.cells([inclusive[node], exclusive[node]], tree.colour(node), tree.label(node), twist),
      other !== undefined &&
        link(tree.data.kind[node] === STUB ? "→ its task tree" : "→ where it ran", jump),
    );
  }
}
