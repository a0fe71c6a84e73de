import { colour, element, legend, percent, range, swatch } from "./dom.js";
import { brief, counted, show } from "./units.js";

export const [STUB, TASK] = [1, 2];
export const TOP = -1;
const KINDS = ["", "stub", "task"];

/** From -1, all gone, to 1, all new. */
function changeColour(change) {
  const strongest = change > 0 ? "#f2825a" : "#5aaef2";
  return `color-mix(in srgb, ${strongest} ${percent(Math.sqrt(Math.abs(change)))}, #d7dce1)`;
}

/** A profile's call tree as one metric shows it, with what its three views share. */
export class CallTree {
  constructor(data) {
    this.data = data;
    this.nodes = range(0, data.parent.length);
    this.callees = Map.groupBy(this.nodes, (node) => data.parent[node]);
    this.callsOf = Map.groupBy(this.nodes, (node) => data.function[node]);
    this.sides = data.is_noise && data.metrics.slice(1);
  }

  /** A node's weight is the largest value in its subtree. Time weighs what does not add up. */
  choose(metric) {
    if (metric === this.metric) return;
    const { parent, metrics } = this.data;
    this.metric = metric;
    this.ranking = metric.adds_up
      ? metric
      : (metrics.find(({ name }) => name === "time") ?? metric);
    this.weight = this.ranking.inclusive.map((value) => Math.abs(value) || 0);
    for (const node of this.nodes.toReversed()) {
      if (parent[node] !== TOP)
        this.weight[parent[node]] = Math.max(this.weight[parent[node]], this.weight[node]);
    }
    this.largest = this.weight.reduce((a, b) => Math.max(a, b), Math.abs(this.ranking.total)) || 1;
  }

  heaviestFirst(nodes) {
    return nodes.toSorted((a, b) => this.weight[b] - this.weight[a]);
  }

  children(node) {
    const isTask = (each) => this.data.kind[each] === TASK;
    return this.heaviestFirst(this.callees.get(node) ?? []).sort((a, b) => isTask(a) - isTask(b));
  }

  path(node) {
    const nodes = [];
    for (let at = node; at !== TOP; at = this.data.parent[at]) nodes.push(at);
    return nodes.reverse();
  }

  /** A stub's task tree, or the stub in which a task tree mostly ran. */
  counterpart(node) {
    const { kind } = this.data;
    if (!kind[node]) return undefined;
    const alike = this.callsOf.get(this.data.function[node]);
    return this.heaviestFirst(alike.filter((each) => kind[each] === STUB + TASK - kind[node]))[0];
  }

  /** The call path that shares most of the place's callers, and of those the heaviest. */
  locate({ region, path }, metric) {
    const { names, labels, function: called, kind } = this.data;
    const isNamed = names.map((name, at) => name === region || labels[at] === region);
    const shared = (node) =>
      path.length && this.path(node).filter((each, at) => names[called[each]] === path[at]).length;
    const nodes = this.nodes.filter((node) => isNamed[called[node]] && kind[node] !== STUB);
    const fits = nodes.map((node) => [node, shared(node), Math.abs(metric.inclusive[node]) || 0]);
    return fits.sort((a, b) => b[1] - a[1] || b[2] - a[2])[0]?.[0];
  }

  functionsWith(query) {
    const { names, labels } = this.data;
    return names.map(
      (name, at) => query !== "" && `${name}\n${labels[at]}`.toLowerCase().includes(query),
    );
  }

  label(node) {
    const { labels, function: called, parameters } = this.data;
    return labels[called[node]] + (parameters[node] ?? "");
  }

  kind(node) {
    return KINDS[this.data.kind[node]];
  }

  colour(node) {
    if (!this.sides) return colour(this.data.category[node]);
    const [base, other] = this.sides.map(({ inclusive }) => inclusive[node]);
    return this.colourOfChange(base, this.data.is_noise[node] ? base : other);
  }

  colourOfChange(base, other) {
    return changeColour((other - base) / Math.max(Math.abs(base), Math.abs(other)) || 0);
  }

  legend() {
    const changes = { less: -1, "the same, or within the noise": 0, more: 1 };
    if (this.sides)
      return legend(Object.entries(changes).map(([text, change]) => [text, changeColour(change)]));
    const used = [...new Set(this.data.category)].sort();
    return legend(used.map((each) => [this.data.categories[each], colour(each)]));
  }

  text(value, format = brief) {
    return (this.metric.is_change && value > 0 ? "+" : "") + format(value, this.metric.unit);
  }

  /** A row's cells: values with their bars, and a name. */
  cells(values, fill, label, twist) {
    const numbers = values.map((value) => {
      const share = this.metric.adds_up ? Math.abs(value) / this.largest : 0;
      return element(
        "span.value",
        { style: { "--share": percent(share), "--bar": fill } },
        this.text(value),
      );
    });
    const name = element("span.label", {}, label);
    return [element("span.numbers", {}, ...numbers), twist, swatch(fill), name];
  }

  heading(titles, label) {
    const numbers = titles.map((title) => element("span.value", {}, title));
    return element("div.row.heading", {}, element("span.numbers", {}, ...numbers), label);
  }

  tip(node) {
    const { data, metric, sides } = this;
    const at = data.function[node];
    const lines = ["inclusive", "exclusive"].map((form) => {
      const value = metric[form][node];
      const ends = sides?.map((side) => show(side[form][node], metric.unit)).join(" → ");
      const share = metric.adds_up && metric.total > 0 && show(value / metric.total, "fraction");
      return `${form} ${metric.name}: ${this.text(value, show)}${ends || share ? ` (${ends || share})` : ""}`;
    });
    const about = [data.categories[data.category[node]], this.kind(node), data.places[at]];
    const merged =
      data.merged[node] && `${counted(data.merged[node], "lighter call path")} merged into it`;
    const noise = data.is_noise?.[node] && "The change is within the noise.";
    return [data.names[at], ...lines, about.filter(Boolean).join(", "), noise, merged];
  }
}
