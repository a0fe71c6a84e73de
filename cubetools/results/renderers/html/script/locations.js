import { range } from "./dom.js";
import { numbered } from "./units.js";

const NOTABLE_GAP = 0.25;
const NOTABLE_FACTOR = 1.2;

/** A profile's locations, host by host, and a call path's values on them. */
export class Locations {
  constructor(system) {
    Object.assign(this, system, { length: system.rank.length, named: {} });
    this.all = range(0, this.length);
    this.hasRanks = system.rank.some((rank) => rank > 0);
    this.teamSize = [];
    for (const rank of system.rank) this.teamSize[rank] = (this.teamSize[rank] ?? 0) + 1;
  }

  name(some) {
    const [ranks, threads] = [new Set(), new Set()];
    for (const at of some) {
      ranks.add(this.rank[at]);
      threads.add(this.thread[at]);
    }
    const label = some.length === 1 && this.labels[some[0]];
    const ofThreads = label || numbered("thread", threads);
    if (!this.hasRanks) return ofThreads;
    const members = [...ranks].reduce((sum, rank) => sum + this.teamSize[rank], 0);
    if (members === some.length) return numbered("rank", ranks);
    const isGrid = ranks.size * threads.size === some.length;
    return isGrid
      ? `${numbered("rank", ranks)}, ${ofThreads}`
      : `threads of ${numbered("rank", ranks)}`;
  }

  /** Of neighbours. Naming many is slow, and the same are asked for again and again. */
  label(from, to) {
    const [first, last] = [from, to - 1].map((at) => this.hosts[this.host[at]]);
    if (first !== last) return `${first} to ${last}`;
    this.named[[from, to]] ??= this.name(range(from, to));
    return (this.hosts.length > 1 ? `${first}: ` : "") + this.named[[from, to]];
  }

  /** Where the page has no room for each value, it has the largest of every `step` or none. */
  row(form, node) {
    const { slot, rows, blocks, digits, step } = form;
    const whole = rows.length / this.length;
    const values = new Float32Array(this.length);
    if (slot[node] < 0) {
      const isZero = !form.least[node] && !form.most[node];
      return { values: isZero ? values.fill(form.most[node]) : null, step: 1, digits };
    }
    if (slot[node] < whole) {
      values.set(rows.subarray(slot[node] * this.length, (slot[node] + 1) * this.length));
      return { values, step: 1, digits };
    }
    const width = Math.ceil(this.length / step);
    for (let at = 0; at < width; at++) {
      values.fill(blocks[(slot[node] - whole) * width + at], at * step, (at + 1) * step);
    }
    return { values, step, digits };
  }

  /** The smaller side of the widest gap between the values, if that gap is wide. */
  outliers(values) {
    // A thread number that is idle on every rank, as in MPI calls, is no outlier.
    const isBusy = [];
    for (const at of this.all) if (values[at]) isBusy[this.thread[at]] = true;
    const known = this.all.filter(
      (at) => !Number.isNaN(values[at]) && (isBusy[this.thread[at]] || !this.hasRanks),
    );
    const sorted = new Float32Array(known.map((at) => values[at])).sort();
    let split = 1;
    for (let at = 2; at < sorted.length; at++) {
      if (sorted[at] - sorted[at - 1] >= sorted[split] - sorted[split - 1]) split = at;
    }
    const mean = (some) => some.reduce((a, b) => a + b, 0) / some.length;
    const [low, high] = [mean(sorted.subarray(0, split)), mean(sorted.subarray(split))];
    const isWide = sorted[split] - sorted[split - 1] > NOTABLE_GAP * (sorted.at(-1) - sorted[0]);
    if (!(isWide && high > NOTABLE_FACTOR * low)) return null;
    // Unequal blocks of work often put a few more than half of the ranks above the gap.
    const areHigh = sorted.length - split <= 3 * split;
    const members = known.filter((at) => values[at] >= sorted[split] === areHigh);
    return { members, own: areHigh ? high : low, others: areHigh ? low : high };
  }
}
