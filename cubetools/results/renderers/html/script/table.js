import { indexIn } from "./address.js";
import { button, element, note, range, searchBox } from "./dom.js";
import { count, counted } from "./units.js";

const ROWS_AT_ONCE = 300;
const LONGEST_UNWRAPPED = 40;

/** Sorts and searches all rows that the page holds, whichever are shown. */
export class Table {
  constructor(box, data, address) {
    Object.assign(this, { box, data, rows: range(0, data.levels.length) });
    if (data.total < 3) return;
    this.change = address.add(box.id, (state) => this.draw(state));
    this.headings = [...box.querySelectorAll("th")];
    this.headings.forEach((heading, column) => {
      heading.tabIndex = 0;
      heading.onclick = () => this.sortBy(column);
      heading.onkeydown = (event) => event.key === "Enter" && this.sortBy(column);
    });
    this.search = searchBox("Search the table", (find) => this.change({ find, rows: "" }, true));
    this.foot = element("div", {});
    const grid = box.querySelector(".grid");
    grid.after(this.foot);
    if (data.total > data.sorted_rows) grid.before(element("div.tools", {}, this.search));
    this.command = box.querySelector(".shortened code");
    box.querySelector(".shortened")?.remove();
  }

  sortBy(column) {
    const ways = this.data.columns[column].values ? [-1, 1, 0] : [1, -1, 0];
    const way = ways[(ways.indexOf(column === this.column ? this.way : 0) + 1) % ways.length];
    this.change({ sort: way ? column : "", way: way || "", rows: "" });
  }

  sorted(rows) {
    const { values, cells } = this.data.columns[this.column];
    const { compare } = new Intl.Collator("en", { numeric: true });
    if (!values) return rows.toSorted((a, b) => this.way * compare(cells[a][0], cells[b][0]));
    const isUnknown = (at) => Number.isNaN(values[at]);
    return rows.toSorted(
      (a, b) => isUnknown(a) - isUnknown(b) || this.way * (values[a] - values[b]),
    );
  }

  draw({ sort, way, find = "", rows: wanted }) {
    const { columns, first, total, sorted_rows } = this.data;
    this.column = indexIn(sort, columns.length, -1);
    this.way = way < 0 ? -1 : 1;
    this.search.value = find;
    const query = find.trim().toLowerCase();
    const holds = (at) =>
      columns.some(({ cells }) => cells[at].join("\n").toLowerCase().includes(query));
    let found = query ? this.rows.filter(holds) : this.rows;
    if (this.column >= 0) found = this.sorted(found);
    const isChanged = query || wanted || this.column >= 0;
    const usual = this.rows.length < total ? sorted_rows : Math.max(sorted_rows, first.length);
    const shown = isChanged ? found.slice(0, indexIn(wanted, Infinity, usual)) : first;
    this.headings.forEach((heading, at) => {
      if (at !== this.column) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", this.way > 0 ? "ascending" : "descending");
    });
    this.box.querySelector("tbody").replaceChildren(...shown.map((at) => this.row(at)));
    this.foot.replaceChildren(...this.notes(shown.length, found.length, query));
  }

  *notes(shown, found, query) {
    const { total, sorted_rows } = this.data;
    if (query) yield note(`${count(found)} found, ${count(shown)} shown.`);
    else if (shown < total) yield note(`${count(shown)} of ${counted(total, "row")}.`);
    if (this.rows.length < total) {
      const held = `The page holds ${count(this.rows.length)} of ${count(total)} rows: the first`;
      const extremes = `the ${sorted_rows} largest and smallest of each column of numbers`;
      yield element("p.note", {}, `${held}, and ${extremes}. `, this.command, " gives all.");
    }
    const more = button("Show more", () => this.change({ rows: shown + ROWS_AT_ONCE }));
    if (shown < found) yield element("div.tools", {}, more);
  }

  row(at) {
    const level = this.column < 0 && this.data.levels[at];
    const cells = this.data.columns.map(({ cells, values }) => {
      const [text, title] = cells[at];
      const classes = values ? "" : text.length > LONGEST_UNWRAPPED ? "t.long" : "t";
      return element(`td.${classes}`, { title }, text);
    });
    return element("tr", { style: level ? { "--level": level } : {} }, ...cells);
  }
}
