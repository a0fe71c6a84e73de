import { element, list, note, range, row } from "./dom.js";
import { count, counted } from "./units.js";

const FUNCTIONS_AT_FIRST = 30;

/** Every function, and the callers and callees of the selected one. */
export class FlatView {
  constructor(tree, change) {
    Object.assign(this, { tree, change, listed: FUNCTIONS_AT_FIRST });
  }

  draw(node, query, form) {
    const { tree } = this;
    const selected = tree.data.function[node];
    const isMatch = tree.functionsWith(query);
    const size = (at) => Math.abs(tree.ranking.flat[form][at]) || 0;
    const found = range(0, isMatch.length).filter((at) => !query || isMatch[at]);
    found.sort((a, b) => size(b) - size(a));
    const forms = form === "inclusive" ? [form, "exclusive"] : [form, "inclusive"];
    const values = (at) => forms.map((each) => tree.metric.flat[each][at]);
    const shown = found.filter((at, place) => place < this.listed || at === selected);
    const titles = forms.map((each) => each[0].toUpperCase() + each.slice(1));
    const rows = shown.map((at) => this.row(at, values(at), at === selected));
    const boxes = [
      list("Functions", [
        tree.heading(titles, "Function"),
        ...rows,
        ...this.rest(found.length - rows.length),
      ]),
      ...this.neighbours("Callers", selected, "callee", "caller"),
      ...this.neighbours("Callees", selected, "caller", "callee"),
    ];
    for (const box of boxes) box.classList.add("short");
    return [...boxes, query && note(`${counted(found.length, "function")} found.`)];
  }

  neighbours(title, selected, own, other) {
    const { metric, ranking, data } = this.tree;
    const size = (at) => Math.abs(ranking.calls[at]) || 0;
    const pairs = range(0, metric.calls.length).filter((at) => data.calls[own][at] === selected);
    pairs.sort((a, b) => size(b) - size(a));
    const rows = pairs
      .slice(0, this.listed)
      .map((at) => this.row(data.calls[other][at], [metric.calls[at]]));
    const merged = data.calls[`more_${other}s`][selected];
    const left = merged
      ? [note(`${count(merged)} lighter ones are left out to keep the page small.`)]
      : [];
    const heading = element(
      "h4",
      {},
      `${title}${pairs.length ? ", by what the callee takes in all" : ": none"}`,
    );
    return [heading, list(title, [...rows, ...this.rest(pairs.length - rows.length), ...left])];
  }

  rest(hidden) {
    const onclick = () => {
      this.listed *= 3;
      this.change({}, true);
    };
    return hidden
      ? [row("folded", { onclick }, element("span.label", {}, `${count(hidden)} more`))]
      : [];
  }

  row(at, values, selected) {
    const { tree } = this;
    const { names, labels, places, paths } = tree.data;
    const heavier = (a, b) => (tree.weight[b] > tree.weight[a] ? b : a);
    const node = tree.callsOf
      .get(at)
      .reduce((a, b) => (tree.kind(a) === "stub" ? b : heavier(a, b)));
    const sides = tree.sides?.map(({ flat }) => flat.exclusive[at]);
    const properties = {
      selected,
      onclick: () => this.change({ node }),
      tip: () => [names[at], places[at], counted(paths[at], "call path")],
    };
    const fill = sides ? tree.colourOfChange(...sides) : tree.colour(node);
    return row("", properties, ...tree.cells(values, fill, labels[at]));
  }
}
