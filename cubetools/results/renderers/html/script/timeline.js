import { indexIn, numberIn } from "./address.js";
import {
  addTip,
  button,
  clamp,
  colour,
  element,
  legend,
  note,
  percent,
  pointerIn,
  range,
} from "./dom.js";
import { bisect, CRITICAL, Lanes } from "./lanes.js";
import { count, counted, show } from "./units.js";

const MOST_CALLS = 30_000;
/** More would hide the calls. */
const ARROWS_PER_PIXEL = { messages: 2, critical_path: 0.3 };
const MOST_MARKS = 400;
const NAME_PIXELS = 15;
const seconds = (value) => show(value, "seconds");

/** A lane for each location, which zooms and pans. */
export class Timeline {
  constructor(box, data, address) {
    Object.assign(this, { box, data, start: data.edges?.[0], end: data.edges?.at(-1) });
    if (!data.lanes.length) {
      box.append(note(data.failure ?? "The trace holds no calls."));
      return;
    }
    this.change = address.add(box.id, (state) => this.draw(state));
    const label = "Timeline. Plus and minus zoom, and arrow keys pan.";
    this.canvas = element("canvas.lanes", { tabIndex: 0, aria: { label } });
    const parts = ["whole", "ticks", "marks", "marks", "names"].map((name) =>
      element(`div.${name}`, {}),
    );
    [this.whole, this.ticks, this.phases, this.marks, this.names] = parts;
    this.foot = element("div", {});
    const places = data.windows.map((each) =>
      button(each.label, () => this.change(this.around(each))),
    );
    const tools = [
      button("Whole run", () => this.change({ from: "", to: "", first: "", lanes: "" })),
      button("Zoom in", () => this.zoom(0.4)),
      button("Zoom out", () => this.zoom(2.5)),
      data.lanes.length > 1 && button("Fewer lanes", () => this.zoomLanes(0.25)),
      data.lanes.length > 1 && button("More lanes", () => this.zoomLanes(4)),
    ];
    const stage = element("div.stage", {}, ...parts, this.canvas);
    box.append(
      element("div.tools", {}, ...tools),
      element("div.tools", {}, ...places),
      stage,
      this.foot,
    );
    addTip(stage, (event) => event.target === this.canvas && this.describe(event));
    this.listen();
  }

  /** The state that shows a window or a mark. */
  around({ start_s, end_s, lane = -1 }) {
    const lanes = Math.min(this.data.lanes.length, 24);
    const near = lane >= 0 && { lanes, first: Math.max(lane - lanes / 2, 0) };
    return { from: start_s, to: end_s, ...near };
  }

  locate({ section, evidence }) {
    const { parts, windows } = this.data;
    if (!this.change || !parts.includes(section)) return null;
    const kind = section.startsWith("waits")
      ? "wait"
      : evidence === "slow_iterations"
        ? "slow"
        : "window";
    const found = evidence !== "perturbed" && windows.find((each) => each.kind === kind);
    return found ? [`Timeline: ${found.label}`, this.around(found)] : ["Timeline", {}];
  }

  move(from, span, first, isSmallStep) {
    const kept = clamp(span, 1e-9 * (this.end - this.start), this.end - this.start);
    const start = clamp(from, this.start, this.end - kept);
    const [a, b] = [start, start + kept].map((time) => Number(time.toPrecision(13)));
    this.change({ from: a, to: b, first: Math.max(Math.round(first), 0) || "" }, isSmallStep);
  }

  zoom(factor, at = 0.5, isSmallStep = false) {
    const { from, to, first } = this.view;
    this.move(from + (to - from) * at * (1 - factor), (to - from) * factor, first, isSmallStep);
  }

  pan({ from, to, first, lanes }, across, down) {
    this.move(from + (to - from) * across, to - from, first + lanes * down, true);
  }

  zoomLanes(factor) {
    const lanes = clamp(Math.round(this.view.lanes * factor), 1, this.data.lanes.length);
    this.change({ lanes, first: this.view.first });
  }

  listen() {
    const { canvas } = this;
    canvas.onwheel = (event) => {
      // The wheel scrolls the page until the reader turns to the timeline.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
        this.pan(this.view, event.deltaX / 1000, 0);
      else
        this.zoom(
          Math.exp(clamp(event.deltaY / 300, -0.5, 0.5)),
          pointerIn(canvas, event)[0],
          true,
        );
    };
    canvas.onpointerdown = (down) => {
      const [view, [x, y]] = [this.view, pointerIn(canvas, down)];
      canvas.setPointerCapture(down.pointerId);
      canvas.onpointermove = (event) => {
        const [nowX, nowY] = pointerIn(canvas, event);
        if (event.buttons) this.pan(view, x - nowX, y - nowY);
      };
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = null;
    };
    canvas.ondblclick = (event) => this.zoom(0.25, pointerIn(canvas, event)[0]);
    canvas.onkeydown = (event) => {
      const steps = {
        ArrowLeft: [-0.2, 0],
        ArrowRight: [0.2, 0],
        ArrowUp: [0, -0.6],
        ArrowDown: [0, 0.6],
      }[event.key];
      const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || !(steps || factor)) return;
      event.preventDefault();
      if (steps) this.pan(this.view, ...steps);
      else this.zoom(factor, 0.5, true);
    };
    new ResizeObserver(
      () => this.view && canvas.clientWidth !== this.view.width && this.draw(this.state),
    ).observe(canvas);
  }

  draw(state) {
    const { data } = this;
    const from = numberIn(state.from, this.start, this.end * (1 - 1e-12), this.start);
    const to = numberIn(state.to, from + 1e-13, this.end, this.end);
    const lanes = indexIn(state.lanes, data.lanes.length + 1, 0) || data.lanes.length;
    const first = Math.min(indexIn(state.first, Infinity, 0), data.lanes.length - lanes);
    const fitting = Math.min(Math.max(0.62 * innerHeight, 320) / lanes, 130);
    const laneHeight = fitting < 2 ? fitting : Math.floor(fitting);
    this.state = state;
    this.view = new Lanes(this.canvas, data, { from, to, first, lanes, laneHeight });
    const notes = [
      ...this.paint(),
      "Drag to pan. After a click, the wheel and the keys +, − and the arrows work too.",
    ];
    const used = data.shares.map(({ category }) => [data.categories[category], colour(category)]);
    const lines = [
      ["message", "#14191f", data.messages],
      ["critical path", CRITICAL, data.critical_path],
    ];
    this.foot.replaceChildren(
      legend([...used, ...lines.filter((each) => each[2]?.total)]),
      note(notes.join(" ")),
    );
    this.label();
  }

  /** Yields what the reader must know about the picture. */
  *paint() {
    const { data, view } = this;
    const span = view.to - view.from;
    const lanes = range(view.first, view.first + view.lanes);
    const holds = ({ start_s, end_s }) =>
      Math.min(end_s, view.to) - Math.max(start_s, view.from) >= span / 2;
    const windows = data.windows.filter(holds).map(({ start_s, end_s }) => end_s - start_s);
    const mergedSize = lanes.reduce((most, lane) => Math.max(most, data.merged_size[lane]), -1);
    const merged = mergedSize * Math.min(this.end - this.start, ...windows);
    const calls =
      view.laneHeight >= 2 && (windows.length || merged < span / 200)
        ? lanes.map((lane) => view.calls(lane))
        : null;
    const most = Math.min(MOST_CALLS, windows.length ? Infinity : view.width * view.lanes);
    this.hasCalls = calls && calls.reduce((sum, each) => sum + each.length, 0) <= most;
    if (!this.hasCalls) {
      view.paintShares(1);
      const where =
        calls || mergedSize < 0 || windows.length ? "zoom in" : "zoom in on a marked window";
      yield `Lanes show each category's share of the time. For the calls, ${where}${view.laneHeight < 2 ? " with fewer lanes" : ""}.`;
      if (view.lanesPerStripe > 1) yield `Each stripe is the mean of ${view.lanesPerStripe} lanes.`;
    } else {
      const hasStrip = merged > span / view.width && view.laneHeight >= 12;
      if (hasStrip) view.paintShares(0.25);
      view.paintCalls(calls, hasStrip ? 0.75 : 1);
      if (merged > 0)
        yield `Calls of up to ${seconds(merged)} are merged into their callers${windows.length ? ", and longer ones outside the window" : ""}.`;
      if (hasStrip) yield "The strip below each lane has all calls' shares.";
    }
    if (data.clock_gap_s) {
      yield `The clocks are up to ${seconds(data.clock_gap_s)} apart. Calls stand as recorded, waits and the critical path as corrected.`;
    }
    this.arrows = [];
    for (const [key, noun] of Object.entries({
      messages: "messages",
      critical_path: "steps of the critical path",
    })) {
      const all = data[key];
      if (!all?.total) continue;
      const isComplete = all.start.length === all.total;
      const arrows = view.arrows(all);
      const most = view.width * (this.hasCalls ? 1 : 0.2) * ARROWS_PER_PIXEL[key];
      const isShown = arrows.length <= most && (isComplete || windows.length);
      if (isShown) view.paintArrows(arrows, key !== "messages");
      if (isShown && key === "messages") this.arrows = arrows;
      if (!isShown && this.hasCalls)
        yield `For the ${noun}, zoom in${isComplete || windows.length ? "" : " on a marked window"}.`;
      else if (isShown && !isComplete) {
        yield `Of ${count(all.total)} ${noun}, the page holds ${all.is_whole_in_windows ? "those" : "the longest"} in the marked windows.`;
      }
    }
  }

  label() {
    const { view, data } = this;
    const span = view.to - view.from;
    const stretch = (from, to, start, length) => ({
      left: percent(Math.max(from - start, 0) / length),
      width: percent((Math.min(to, start + length) - Math.max(from, start)) / length),
    });
    this.whole.replaceChildren(
      element("i", { style: stretch(view.from, view.to, this.start, this.end - this.start) }),
    );
    const rough = (span * 90) / view.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
    const [symbol, scale] = view.to < 1 ? ["ms", 1e3] : ["s", 1];
    const digits = clamp(-Math.floor(Math.log10(step * scale * 1.001)), 0, 15);
    const ticks = range(Math.ceil(view.from / step), Math.floor(view.to / step) + 1).map((at) => {
      const style = { left: percent((at * step - view.from) / span) };
      return element("span", { style }, `${(at * step * scale).toFixed(digits)} ${symbol}`);
    });
    this.ticks.replaceChildren(...ticks);
    const inView = data.marks.filter((each) => each.end_s >= view.from && each.start_s <= view.to);
    // Marks that would lie on top of each other are drawn once.
    const place = (each) =>
      `${each.kind} ${[each.start_s, each.end_s].map((time) => Math.round((MOST_MARKS * time) / span))}`;
    const marks = [...Map.groupBy(inView, place).values()].map((alike) => {
      const mark = alike.at(-1);
      const properties = {
        style: stretch(mark.start_s, mark.end_s, view.from, span),
        onclick: () => this.change(this.around(mark)),
        tip: () =>
          [...new Set(alike.map(({ label }) => label))]
            .slice(-8)
            .concat(`${seconds(mark.end_s - mark.start_s)}, from ${seconds(mark.start_s)}`),
      };
      return element(
        `span.${mark.kind}`,
        properties,
        (mark.end_s - mark.start_s) * view.width > 40 * span && mark.label,
      );
    });
    this.phases.replaceChildren(...marks.filter((each) => each.matches(".periodic, .aperiodic")));
    this.marks.replaceChildren(...marks.filter((each) => !each.parentElement));
    const stride = Math.ceil(NAME_PIXELS / view.laneHeight);
    const names = range(0, Math.ceil(view.lanes / stride)).map((at) => {
      const style = {
        top: `${at * stride * view.laneHeight}px`,
        "line-height": `${Math.max(view.laneHeight, 12)}px`,
      };
      const name = data.lanes[view.first + at * stride];
      return element("span", { style }, view.width < 450 ? name.replace(", thread ", ".") : name);
    });
    this.names.replaceChildren(...names);
  }

  describe(event) {
    const { view, data } = this;
    const [x, y] = pointerIn(this.canvas, event);
    const time = view.from + x * (view.to - view.from);
    const lane = view.first + clamp(Math.floor(y * view.lanes), 0, view.lanes - 1);
    const title = `${data.lanes[lane]} at ${seconds(time)}`;
    if (!this.hasCalls) {
      const bin = Math.min(bisect(data.edges, time), data.edges.length - 2);
      const [from, to] = data.edges.subarray(bin, bin + 2);
      const shares = view.shares(from, to).map((byLane) => byLane[lane - view.first]);
      const lines = data.shares.map(
        ({ category }, at) =>
          shares[at] && `${data.categories[category]}: ${show(shares[at], "fraction")}`,
      );
      return [`${title}, over ${seconds(to - from)}`, ...lines];
    }
    const stack = view.calls(lane, time, time).slice(-8).reverse();
    const calls = stack.map(
      (call, at) =>
        `${at ? "in " : ""}${data.labels[data.calls.region[call]]}: ${seconds(data.calls.duration[call])}`,
    );
    const isNear = ({ ends: [x0, y0, x1, y1] }) => {
      const [dx, dy, px, py] = [x1 - x0, y1 - y0, x * view.width - x0, y * view.height - y0];
      const along = clamp((px * dx + py * dy) / (dx * dx + dy * dy || 1), 0, 1);
      return Math.hypot(px - along * dx, py - along * dy) < 4;
    };
    const { from_lane, to_lane, bytes, duration } = data.messages;
    const near = this.arrows.filter(isNear);
    const sent = near
      .slice(0, 3)
      .map(
        ({ at }) =>
          `${show(bytes[at], "bytes")} from ${data.lanes[from_lane[at]]} to ${data.lanes[to_lane[at]]} in ${seconds(duration[at])}`,
      );
    return [title, ...calls, ...sent, near.length > 3 && counted(near.length - 3, "more message")];
  }
}
