const SECONDS = { s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 };
const BYTES = { TB: 1e12, GB: 1e9, MB: 1e6, kB: 1e3, B: 1 };
const LARGE = { P: 1e15, T: 1e12, G: 1e9, M: 1e6 };
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const MOST_RANGES = 6;

export const count = (value) => WHOLE.format(value);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

function number(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e12)) return value.toExponential(2);
  return size >= 99.95 || !size ? count(value + 0) : value.toPrecision(3);
}

function prefixed(value, scales) {
  const all = Object.entries(scales);
  const fitting = all.find(([, scale]) => (Math.abs(value) || 1) >= 0.9995 * scale);
  const [symbol, scale] = fitting ?? all.at(-1);
  return `${symbol === "B" ? count(value) : number(value / scale)} ${symbol}`;
}

const FORMATS = {
  index: String,
  count: (value) => (Number.isInteger(value) && value < 1e12 ? count(value) : number(value)),
  seconds: (value) => prefixed(Math.abs(value) < 1e-12 ? 0 : value, SECONDS),
  fraction: (value) => `${(100 * value).toFixed(Math.abs(value) < 0.0995 ? 1 : 0)} %`,
  ratio: (value) => `${number(value)}×`,
  bytes: (value) => prefixed(value, BYTES),
  "bytes per second": (value) => `${prefixed(value, BYTES)}/s`,
  hertz: (value) => `${number(value / 1e9)} GHz`,
};

/** As units.py shows it. */
export function show(value, unit) {
  return Number.isFinite(value) ? (FORMATS[unit] ?? number)(value) : "-";
}

/** For a narrow column: `721 G`. */
export function brief(value, unit) {
  const isLong = ["count", "number"].includes(unit) && Math.abs(value) >= 1e7;
  return isLong && Math.abs(value) < 1e18 ? prefixed(value, LARGE) : show(value, unit);
}

/** `ranks 0-3, 7`. */
export function numbered(noun, numbers) {
  const sorted = Int32Array.from(new Set(numbers)).sort();
  const ranges = [];
  for (const each of sorted) {
    if (ranges.at(-1)?.[1] === each - 1) ranges.at(-1)[1] = each;
    else ranges.push([each, each]);
  }
  const texts = ranges.slice(0, MOST_RANGES).map(([a, b]) => (a === b ? a : `${a}-${b}`));
  const rest = ranges.slice(MOST_RANGES).reduce((sum, [a, b]) => sum + b - a + 1, 0);
  const more = rest ? ` and ${count(rest)} more` : "";
  return `${noun}${sorted.length > 1 ? "s" : ""} ${texts.join(", ")}${more}`;
}
