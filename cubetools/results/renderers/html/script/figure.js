import { addTip, pointerIn } from "./dom.js";
import { numbered, show } from "./units.js";

const MOST_LINES = 14;

/** Gives a plot's values at the pointer. */
export class Figure {
  constructor(box, data) {
    this.data = data;
    const picture = box.querySelector("svg");
    addTip(picture, (event) => {
      const [x, y] = pointerIn(picture, event);
      const matrix = data.series.find((series) => series.shade);
      return matrix ? this.cell(matrix, [x, 1 - y]) : this.nearest([x, 1 - y]);
    });
  }

  text(side, value) {
    const { names, unit } = this.data.axes[side];
    return unit === "text" ? names[value] : show(value, unit);
  }

  /** Of every series, at the place of the nearest point or bar. */
  nearest(pointer) {
    const { along, has_bars, series, axes } = this.data;
    const across = 1 - along;
    let best = { distance: Infinity };
    for (const { places, values } of series) {
      const matters = has_bars || values[0].length > 100 ? 0 : 1;
      places[along].forEach((place, at) => {
        const distance = Math.hypot(
          place - pointer[along],
          matters * (places[across][at] - pointer[across]),
        );
        if (distance < best.distance) best = { distance, value: values[along][at] };
      });
    }
    if (best.distance === Infinity) return null;
    const lines = series.flatMap(({ label, values, band: [low, high] }) =>
      [...values[along].keys()]
        .filter((at) => values[along][at] === best.value && !Number.isNaN(values[across][at]))
        .map((at) => {
          const band =
            low && high ? ` (${this.text(across, low[at])} to ${this.text(across, high[at])})` : "";
          return `${label || axes[across].label}: ${this.text(across, values[across][at])}${band}`;
        }),
    );
    const noun = axes[along].unit === "text" ? "" : `${axes[along].label} `;
    const more = lines.length > MOST_LINES && `and ${lines.length - MOST_LINES} more`;
    return [noun + this.text(along, best.value), ...lines.slice(0, MOST_LINES), more];
  }

  /** A matrix's values are the edges of its cells, which lie between ranks. */
  cell({ places, values, shade, shade_unit }, pointer) {
    const cell = places.map((edges, side) =>
      edges
        .subarray(1)
        .findIndex((edge, at) => (edge - pointer[side]) * (edges[at] - pointer[side]) <= 0),
    );
    if (cell.includes(-1)) return null;
    const names = cell.map((at, side) => {
      const [first, stop] = values[side].subarray(at, at + 2).map(Math.ceil);
      return numbered(
        this.data.axes[side].label,
        Array.from({ length: stop - first }, (_, k) => first + k),
      );
    });
    return [
      show(shade[cell[1] * (values[0].length - 1) + cell[0]], shade_unit),
      ...names.reverse(),
    ];
  }
}
