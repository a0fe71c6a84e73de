import { STUB, TOP } from "./calltree.js";
import { button, element, link, note, percent } from "./dom.js";
import { counted } from "./units.js";

const LEVELS = 60;
const NARROWEST = 0.007;
const MOST_CRUMBS = 8;

/** Each call path as a bar as wide as its inclusive value, below its caller. */
export class FlameView {
  constructor(tree, change) {
    Object.assign(this, { tree, change });
  }

  size(node) {
    const { metric, ranking, sides } = this.tree;
    const sizes = (metric.is_change ? sides : [ranking]).map(({ inclusive }) => inclusive[node]);
    return Math.max(0, ...sizes) || 0;
  }

  zoom(zoom) {
    this.change(zoom === TOP ? { zoom: "" } : { zoom, node: zoom });
  }

  draw(selected, query, zoom) {
    const { tree } = this;
    Object.assign(this, { selected, isMatch: query && tree.functionsWith(query) });
    const frames = this.frames(zoom);
    const levels = Math.max(0, ...frames.map(({ level }) => level + 1));
    const onkeydown = (event) => this.press(event, frames, zoom);
    const style = { "--levels": levels };
    const box = element("div.frames", { style, onkeydown }, ...frames);
    if (!box.querySelector(".chosen")) frames[0]?.classList.add("chosen");
    box.querySelector(".chosen")?.setAttribute("tabindex", 0);
    const width = tree.metric.is_change
      ? "the larger of both runs"
      : `inclusive ${tree.ranking.name}`;
    const notes = [
      `Width is ${width}. Click or Enter zooms in, Backspace out, Escape resets, and arrow keys move.`,
      levels === LEVELS && `It shows ${LEVELS} levels at a time.`,
      box.querySelector(".stub") &&
        "A hatched stub's time stands again in its task tree, to which it leads.",
    ];
    return [this.crumbs(zoom), box, note(notes.filter(Boolean).join(" "))];
  }

  crumbs(zoom) {
    const path = this.tree.path(zoom);
    const steps = path
      .slice(-MOST_CRUMBS)
      .flatMap((node) => [" → ", link(this.tree.label(node), () => this.zoom(node))]);
    const reset = Object.assign(
      button("Reset", () => this.zoom(TOP)),
      { disabled: zoom === TOP },
    );
    const crumbs = element(
      "span",
      {},
      link("all", () => this.zoom(TOP)),
      path.length > MOST_CRUMBS && " → …",
      ...steps,
    );
    return element("div.tools.crumbs", {}, reset, crumbs);
  }

  /** Level by level, from left to right. */
  frames(zoom) {
    const frames = [];
    const first = zoom === TOP ? this.tree.children(TOP) : [zoom];
    const pending = [{ nodes: first, left: 0, width: 1, size: 0, level: 0 }];
    for (const { nodes, left, width, size, level, caller } of pending) {
      const sum = nodes.reduce((total, node) => total + this.size(node), 0);
      const scale = width / Math.max(size, sum) || 0;
      const wide = nodes.filter((node) => this.size(node) * scale >= NARROWEST);
      let at = left;
      for (const node of wide.sort((a, b) => this.size(b) - this.size(a))) {
        const own = { left: at, width: this.size(node) * scale, level };
        frames.push(this.frame(node, own));
        const inner = {
          nodes: this.tree.callees.get(node) ?? [],
          size: this.size(node),
          caller: node,
        };
        if (level + 1 < LEVELS) pending.push({ ...own, ...inner, level: level + 1 });
        at += own.width;
      }
      const rest = { left: at, width: left + sum * scale - at, level };
      if (rest.width >= NARROWEST)
        frames.push(this.merged(nodes.length - wide.length, caller, rest));
    }
    return frames;
  }

  bar(classes, { left, width, level }, fill, label, properties) {
    const style = {
      left: percent(left),
      width: percent(width),
      "--level": level,
      "background-color": fill,
    };
    const all = {
      style,
      tabIndex: -1,
      aria: { role: "button", label },
      level,
      left,
      width,
      ...properties,
    };
    return element(`div.frame.${classes}`, all, width > 0.025 && label);
  }

  frame(node, place) {
    const { tree } = this;
    const isFaded = this.isMatch && !this.isMatch[tree.data.function[node]];
    const classes = [
      tree.kind(node),
      isFaded ? "faded" : "",
      node === this.selected ? "chosen" : "",
    ];
    const target = tree.data.kind[node] === STUB ? (tree.counterpart(node) ?? node) : node;
    const label = `${tree.label(node)}  ${tree.text(tree.metric.inclusive[node])}`;
    const properties = { onclick: () => this.zoom(target), tip: () => tree.tip(node) };
    return this.bar(classes.join("."), place, tree.colour(node), label, properties);
  }

  merged(nodes, caller, place) {
    const label = counted(nodes, "narrow call path");
    const properties = {
      onclick: () => this.change({ view: "", node: caller }),
      tip: () => [label, "Click for the tree."],
    };
    return this.bar("folded", place, "#b9c2cb", label, properties);
  }

  press(event, frames, zoom) {
    const from = event.target;
    const overlaps = (each) =>
      each.left < from.left + from.width - 1e-9 && from.left < each.left + each.width - 1e-9;
    const vertical = (step) =>
      frames.find((each) => each.level === from.level + step && overlaps(each))?.focus();
    const beside = frames.filter((each) => each.level === from.level);
    const action = {
      ArrowDown: () => vertical(1),
      ArrowUp: () => vertical(-1),
      ArrowLeft: () => beside[beside.indexOf(from) - 1]?.focus(),
      ArrowRight: () => beside[beside.indexOf(from) + 1]?.focus(),
      Enter: () => from.click(),
      Backspace: () => this.zoom(this.tree.data.parent[zoom] ?? TOP),
      Escape: () => this.zoom(TOP),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
