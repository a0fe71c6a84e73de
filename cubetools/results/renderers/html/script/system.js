import { indexIn } from "./address.js";
import { clamp, element, link, list, note, percent, pointerIn, range, row } from "./dom.js";
import { Locations } from "./locations.js";
import { brief, count, counted } from "./units.js";

const MOST_BARS = 64;
const MOST_CELLS = 4096;
const [COLD, WARM, HOT] = [
  [232, 240, 247],
  [247, 190, 92],
  [170, 30, 30],
];

function heatColour(share) {
  const [from, to, part] = share < 0.5 ? [COLD, WARM, 2 * share] : [WARM, HOT, 2 * share - 1];
  return from.map((channel, at) => channel + part * (to[at] - channel));
}

/** One call path's value on every location: the outliers, a heat map, and bars by host. */
export class SystemView {
  constructor(tree, change) {
    Object.assign(this, { tree, change, locations: new Locations(tree.data.system) });
  }

  draw(node, form, state) {
    const { tree, locations } = this;
    const isLeaf = !tree.callees.has(node) && !tree.data.merged[node];
    const stored = tree.metric.locations[isLeaf ? "exclusive" : form];
    let subject = `${tree.label(node)}: ${form} ${tree.metric.name}`;
    Object.assign(this, locations.row(stored, node));
    let ends = ["least", "most"].map((end) => [stored[end][node], stored[`${end}_at`][node]]);
    if (state.view === "flat" && tree.data.paths[tree.data.function[node]] > 1) {
      const isSummed = this.sumCalls(node, form);
      subject += isSummed ? ", on all its call paths" : ", on one of its call paths only";
      if (isSummed) ends = this.extremes(0, locations.length).ends;
    }
    this.largest = Math.max(...ends.map(([value]) => Math.abs(value))) || 1;
    const parts = [element("p.headline", {}, subject), element("p", {}, this.summary(ends))];
    if (!this.values) {
      return [
        ...parts,
        note("To stay small, the page holds only the extremes of so light a call path."),
      ];
    }
    const from = indexIn(state.from, locations.length, 0);
    const to = Math.max(from + 1, indexIn(state.to, locations.length + 1, locations.length));
    const blamed = new Set(state.ranks?.split(",").map(Number));
    const bars = this.groups(from, to).map((group) => this.bar(group, blamed));
    const merged = `Merged to keep the page small: each ${this.step} neighbours show their largest value.`;
    return [
      ...parts,
      to - from < locations.length &&
        link("← All locations", () => this.change({ from: "", to: "" })),
      ...(to - from > 16 ? this.heatMap(from, to) : []),
      list("Locations", bars),
      bars.length < to - from &&
        note(
          "A bar is dark up to its least value and light up to its largest. Click it to open it.",
        ),
      this.step > 1 && note(merged),
    ];
  }

  /** Only where the page holds all that is needed. Inclusive values need the outermost calls. */
  sumCalls(node, form) {
    const { tree, locations } = this;
    const called = tree.data.function[node];
    const all = tree.callsOf.get(called);
    if (!tree.metric.adds_up || all.length < tree.data.paths[called] || tree.data.kind[node])
      return false;
    const sum = new Float32Array(locations.length);
    for (const each of all) {
      const isLeaf = !tree.callees.has(each) && !tree.data.merged[each];
      const isInner = tree
        .path(each)
        .some((at) => at !== each && tree.data.function[at] === called);
      if (form === "inclusive" && isInner) continue;
      const { values, step } = locations.row(
        tree.metric.locations[isLeaf ? "exclusive" : form],
        each,
      );
      if (!values || step > 1) return false;
      for (let at = 0; at < sum.length; at++) sum[at] += values[at];
    }
    this.values = sum;
    return true;
  }

  text(value, digits = this.digits) {
    return brief(Number(value.toPrecision(digits)), this.tree.metric.unit);
  }

  where(members) {
    const { hosts, host } = this.locations;
    const isOnOne = hosts.length > 1 && members.every((at) => host[at] === host[members[0]]);
    return this.locations.name(members) + (isOnOne ? ` (${hosts[host[members[0]]]})` : "");
  }

  summary(ends) {
    const [least, most] = ends.map(
      ([value, at]) => `${this.text(value, 7)} on ${this.where([at])}`,
    );
    if (!(ends[0][0] < ends[1][0]))
      return `${this.text(ends[0][0], 7)} on ${counted(this.locations.length, "location")}.`;
    const apart =
      this.values &&
      this.step === 1 &&
      this.locations.length > 2 &&
      this.locations.outliers(this.values);
    if (!apart) return `From ${least} to ${most}.`;
    const [own, others] = [apart.own, apart.others].map((mean) => this.text(mean));
    return `From ${least} to ${most}. Outliers: ${this.where(apart.members)}, with a mean of ${own} against ${others}.`;
  }

  extremes(from, to) {
    const { values } = this;
    let [least, most] = [from, from];
    for (let at = from; at < to; at++) {
      if (values[at] < values[least] || Number.isNaN(values[least])) least = at;
      if (values[at] > values[most] || Number.isNaN(values[most])) most = at;
    }
    return {
      least: values[least],
      most: values[most],
      ends: [least, most].map((at) => [values[at], at]),
    };
  }

  /** Single locations if they are few, or else hosts or ranks, several to a bar if need be. */
  groups(from, to) {
    const { host, rank, all } = this.locations;
    const levels = to - from > MOST_BARS ? [host, rank] : [];
    const key = levels.find((each) => each[from] !== each[to - 1]) ?? all;
    const starts = [from];
    for (let at = from + 1; at < to; at++) if (key[at] !== key[at - 1]) starts.push(at);
    const stride = Math.ceil(starts.length / MOST_BARS);
    const firsts = starts.filter((_, at) => at % stride === 0);
    return firsts.map((first, at) => [first, firsts[at + 1] ?? to]);
  }

  bar([from, to], blamed) {
    const { rank } = this.locations;
    const { least, most, ends } = this.extremes(from, to);
    const label = this.locations.label(from, to);
    const share = (value) => percent(Math.abs(value) / this.largest);
    const style = { "--least": share(this.step > 1 ? 0 : least), "--most": share(most) };
    const details = () => ends.map(([value, at]) => `${this.text(value)} on ${this.where([at])}`);
    const properties = {
      onclick: to - from > this.step ? () => this.change({ from, to }) : null,
      tip: () => [label, ...(to - from > 1 && this.step === 1 ? details() : [this.text(most)])],
    };
    return row(
      blamed.size && rank.subarray(from, to).some((each) => blamed.has(each)) ? "match" : "",
      properties,
      element("span.label", {}, label),
      element("span.range", { style }),
      element("span.value", {}, this.text(most)),
    );
  }

  /** In reading order. A cell that stands for several locations shows their largest value. */
  heatMap(from, to) {
    const team = this.locations.teamSize[this.locations.rank[from]];
    const each = to - from > MOST_CELLS ? team * Math.ceil((to - from) / MOST_CELLS / team) : 1;
    const cells = Math.ceil((to - from) / each);
    const width = 2 ** Math.ceil(Math.log2(cells * 4) / 2);
    const canvas = element("canvas.heat", { width, height: Math.ceil(cells / width) });
    const image = new ImageData(width, canvas.height);
    const span = (cell) => [from + cell * each, Math.min(from + (cell + 1) * each, to)];
    const { least, most } = this.extremes(from, to);
    const floor = Math.min(least, 0);
    for (const cell of range(0, cells)) {
      const share = (this.extremes(...span(cell)).most - floor) / (most - floor || 1);
      if (!Number.isNaN(share)) image.data.set([...heatColour(share), 255], 4 * cell);
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    const cellAt = (event) => {
      const [x, y] = pointerIn(canvas, event);
      return clamp(Math.floor(y * canvas.height) * width + Math.floor(x * width), 0, cells - 1);
    };
    canvas.tip = (event) => {
      const [first, stop] = span(cellAt(event));
      const value = this.text(this.extremes(first, stop).most);
      return [this.where(range(first, stop)), each * this.step > 1 ? `up to ${value}` : value];
    };
    canvas.onclick = (event) => {
      const [first, stop] = this.groups(from, to).find(([, end]) => end > span(cellAt(event))[0]);
      this.change({ from: first, to: stop });
    };
    const cell = each > 1 ? `the largest of ${count(each)} locations` : "a location";
    return [
      canvas,
      note(`A cell is ${cell}, from pale at ${this.text(floor)} to red at ${this.text(most)}.`),
    ];
  }
}
