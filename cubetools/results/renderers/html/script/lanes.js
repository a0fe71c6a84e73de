import { COLOURS, colour } from "./dom.js";

const STRIPE_PIXELS = 4;
const ROOMY_PIXELS = 6;
const DEPTH_PIXELS = 16;
const INK = "#14191f";
export const CRITICAL = "#d1002a";

/** The index of the last value that is at most this one, or 0. */
export function bisect(values, value) {
  let [low, high] = [0, values.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

/** Paints a stretch of time of some lanes. */
export class Lanes {
  constructor(canvas, data, view) {
    Object.assign(this, view, { data, pen: canvas.getContext("2d") });
    this.width = Math.max(canvas.clientWidth, 1);
    this.lanesPerStripe = Math.ceil(STRIPE_PIXELS / this.laneHeight);
    this.height = this.lanes * this.laneHeight;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    canvas.style.height = `${this.height}px`;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
  }

  x(time) {
    return Math.max(-1e6, Math.min(1e6, ((time - this.from) / (this.to - this.from)) * this.width));
  }

  y(lane) {
    return (lane - this.first) * this.laneHeight;
  }

  /** By category, and then by lane: the mean share of that time. */
  shares(from, to) {
    const { first, lanes } = this;
    const { edges, shares } = this.data;
    const bins = edges.length - 1;
    const sums = shares.map(() => new Float32Array(lanes));
    for (let bin = bisect(edges, from); bin < bins && edges[bin] < to; bin++) {
      const weight =
        (Math.min(edges[bin + 1], to) - Math.max(edges[bin], from)) / (255 * (to - from));
      sums.forEach((sum, at) => {
        const { values } = shares[at];
        for (let lane = 0; lane < lanes; lane++)
          sum[lane] += weight * values[(first + lane) * bins + bin];
      });
    }
    return sums;
  }

  /** Stacked in the lower `part` of each stripe. */
  paintShares(part) {
    const { width, lanes, laneHeight, lanesPerStripe, from, to } = this;
    const image = new ImageData(width, Math.ceil(this.height));
    const pixels = new Uint32Array(image.data.buffer);
    const colours = this.data.shares.map(({ category }) => COLOURS[category]);
    const opaque = new Uint32Array(Uint8Array.from(colours.flatMap((rgb) => [...rgb, 255])).buffer);
    const gap = laneHeight >= ROOMY_PIXELS;
    const step = (to - from) / width;
    for (let x = 0; x < width; x++) {
      const shares = this.shares(from + x * step, from + (x + 1) * step);
      for (let first = 0; first < lanes; first += lanesPerStripe) {
        const stop = Math.min(first + lanesPerStripe, lanes);
        let bottom = stop * laneHeight - gap;
        for (let at = 0; at < shares.length; at++) {
          let top = bottom;
          for (let lane = first; lane < stop; lane++)
            top -= shares[at][lane] * part * (laneHeight - gap);
          for (let y = Math.round(top); y < Math.round(bottom); y++)
            pixels[y * width + x] = opaque[at];
          bottom = top;
        }
      }
    }
    const bitmap = new OffscreenCanvas(image.width, image.height);
    bitmap.getContext("2d").putImageData(image, 0, 0);
    this.pen.imageSmoothingEnabled = false;
    this.pen.drawImage(bitmap, 0, 0);
  }

  /** Those of a lane that overlap that time, each caller before its callees. */
  calls(lane, from = this.from, to = this.to) {
    const { first_call, calls } = this.data;
    const found = [];
    for (let at = first_call[lane]; at < first_call[lane + 1] && calls.start[at] <= to; at++) {
      if (calls.start[at] + calls.duration[at] >= from) found.push(at);
    }
    return found;
  }

  /** A callee covers its caller but for a strip, so a thin lane shows the innermost call. */
  paintCalls(byLane, part) {
    const { pen, data } = this;
    const { start, duration, depth, region } = data.calls;
    const fills = data.category.map(colour);
    const height = this.laneHeight * part - (this.laneHeight >= ROOMY_PIXELS);
    pen.font = "11px system-ui, sans-serif";
    byLane.forEach((calls, at) => {
      const spansAll = (call) =>
        start[call] <= this.from && start[call] + duration[call] >= this.to;
      const outer = Math.max(calls.filter(spansAll).length - 1, 0);
      const deepest = calls.reduce((most, call) => Math.max(most, depth[call] - outer), 0);
      const strip = height < 2 * DEPTH_PIXELS ? 0 : Math.min(DEPTH_PIXELS, height / (deepest + 1));
      for (const call of calls) {
        const left = Math.max(this.x(start[call]), 0);
        const width = Math.min(this.x(start[call] + duration[call]), this.width) - left;
        const inset = Math.max(depth[call] - outer, 0) * strip;
        const top = this.y(this.first + at) + inset;
        pen.fillStyle = fills[region[call]];
        pen.fillRect(left, top, width, height - inset);
        if (width < 4 || height < ROOMY_PIXELS) continue;
        pen.fillStyle = "#14191f40";
        pen.fillRect(left, top, 1, height - inset);
        if (inset) pen.fillRect(left, top, width, 1);
        if (width < 36 || (strip || height) < 11) continue;
        pen.fillStyle = INK;
        const label = data.labels[region[call]];
        const letters = Math.floor((width - 6) / 6.4);
        pen.fillText(
          label.length > letters ? `${label.slice(0, letters - 1)}…` : label,
          left + 3,
          top + Math.min(12, (strip || height) - 3),
        );
      }
    });
  }

  /** Both ends of each arrow that may be in view. */
  arrows({ start, duration, from_lane, to_lane }) {
    const found = [];
    const middle = (lane) => this.y(lane + 0.8);
    for (let at = 0; at < start.length; at++) {
      const [a, b] = [from_lane[at], to_lane[at]];
      const isBeside = Math.max(a, b) < this.first || Math.min(a, b) >= this.first + this.lanes;
      if (isBeside || start[at] > this.to || start[at] + duration[at] < this.from) continue;
      found.push({
        at,
        ends: [this.x(start[at]), middle(a), this.x(start[at] + duration[at]), middle(b)],
      });
    }
    return found;
  }

  paintArrows(arrows, isCritical) {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = isCritical ? CRITICAL : `${INK}b0`;
    pen.lineWidth = isCritical ? 2.5 : 0.7;
    for (const { ends } of arrows) {
      const [x0, y0, x1, y1] = ends;
      pen.beginPath();
      pen.moveTo(x0, y0);
      if (isCritical) pen.lineTo(x1, y0);
      pen.lineTo(x1, y1);
      pen.stroke();
      if (!isCritical) pen.fillRect(x1 - 1.5, y1 - 1.5, 3, 3);
    }
  }
}
