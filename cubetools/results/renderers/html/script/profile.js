import { indexIn } from "./address.js";
import { CallTree, TOP } from "./calltree.js";
import { addTip, button, element, list, note, refill, row, searchBox } from "./dom.js";
import { FlameView } from "./flame.js";
import { FlatView } from "./flat.js";
import { SystemView } from "./system.js";
import { TreeView } from "./tree.js";
import { brief, counted, show } from "./units.js";

const VIEWS = { "": "Call tree", flat: "Flat", flame: "Flame graph" };
const FORMS = { "": "Exclusive", inclusive: "Inclusive" };

/** Three linked panes: the metric, the call path, and its values on the system. */
export class Profile {
  constructor(box, data, address) {
    const change = address.add(box.id, (state) => this.draw(state));
    const tree = new CallTree(data);
    Object.assign(this, { box, data, change, tree });
    this.views = {
      "": new TreeView(tree, change),
      flat: new FlatView(tree, change),
      flame: new FlameView(tree, change),
    };
    this.system = data.system && new SystemView(tree, change);
    this.search = searchBox("Search the functions", (find) => change({ find }, true));
    const choices = (key, labels) =>
      Object.entries(labels).map(([value, label]) =>
        Object.assign(
          button(label, () => change({ [key]: value })),
          { key, value },
        ),
      );
    this.choices = [...choices("view", VIEWS), ...choices("form", FORMS)];
    this.panes = ["metrics", "calls", "system"]
      .slice(0, this.system ? 3 : 2)
      .map((name) => element(`div.pane.${name}`, {}));
    this.grid = element("div.panes", {}, ...this.panes);
    const tools = element(
      "div.tools",
      {},
      ...this.choices.slice(0, 3),
      this.search,
      ...this.choices.slice(3),
    );
    box.append(tools, this.grid);
    addTip(box);
  }

  draw(state) {
    const { data, tree, panes } = this;
    const named = (wanted) => data.metrics.find(({ name }) => name === wanted);
    tree.choose(named(state.metric) ?? named(data.metric));
    const view = Object.hasOwn(VIEWS, state.view) ? state.view : "";
    const form = state.form === "inclusive" ? "inclusive" : "exclusive";
    const node = indexIn(state.node, tree.nodes.length, data.start);
    this.search.value = state.find ?? "";
    const query = this.search.value.trim().toLowerCase();
    for (const choice of this.choices) {
      choice.setAttribute("aria-pressed", choice.value === (state[choice.key] ?? ""));
      choice.hidden = choice.key === "form" && !this.system && view !== "flat";
    }
    this.grid.classList.toggle("flaming", view === "flame");
    const title = (text) => element("h4", {}, text);
    const zoom = indexIn(state.zoom, tree.nodes.length, TOP);
    const calls = this.views[view].draw(node, query, view === "flame" ? zoom : form);
    refill(panes, [
      [title("Metric"), ...this.metrics()],
      [title(VIEWS[view]), ...calls, tree.legend()],
      [title("System"), ...(this.system?.draw(node, form, state) ?? [])],
    ]);
  }

  metrics() {
    const { metrics, empty_metrics: empty = [] } = this.data;
    const levels = new Map();
    const rows = metrics.map((metric) => {
      levels.set(metric.name, (levels.get(metric.parent) ?? -1) + 1);
      const properties = {
        selected: metric === this.tree.metric,
        style: { "--level": levels.get(metric.name) },
        onclick: () => this.change({ metric: metric.name }),
        tip: () => [metric.name, metric.title, `in all: ${show(metric.total, metric.unit)}`],
      };
      const total = element("span.value", {}, brief(metric.total, metric.unit));
      return row("", properties, element("span.label", {}, metric.name), total);
    });
    const zeros = Object.assign(note(`0 throughout: ${counted(empty.length, "metric")}.`), {
      tip: () => [empty.join(", ")],
    });
    return [list("Metrics", rows), empty.length > 0 && zeros];
  }

  /** The link to a finding's evidence, if it is here. */
  locate({ places, ranks, evidence }, isOwn) {
    const { tree, data } = this;
    if (places.length && (isOwn || this.system)) {
      const metric = data.metrics.find(({ name }) => name === "time") ?? tree.metric;
      const node = tree.locate(places[0], metric);
      if (node === undefined) return null;
      const isInCallees = Math.abs(metric.exclusive[node]) < Math.abs(metric.inclusive[node]) / 2;
      const state = {
        node,
        metric: metric.name,
        form: isInCallees ? "inclusive" : "",
        ranks: ranks.join(),
      };
      return [`${tree.label(node)} in the call tree`, state];
    }
    if (!isOwn || !["nodes", "regions", "top_regions"].includes(evidence)) return null;
    if (evidence === "nodes") return ["The call tree", { node: data.start }];
    const size = (at) => Math.abs(tree.metric.flat.exclusive[at]) || 0;
    const [top] = [...data.names.keys()].sort((a, b) => size(b) - size(a));
    return ["The functions", { view: "flat", node: tree.heaviestFirst(tree.callsOf.get(top))[0] }];
  }
}
