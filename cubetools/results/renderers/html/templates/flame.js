const FLAME_LEVELS = 40;
const FLAME_ROW_PIXELS = 21;
const NARROWEST_LABEL_PIXELS = 30;
const NARROWEST_FRAME = 0.002;

/** Each call path as a bar as wide as its inclusive value, below its caller. A click zooms. */
class Flame {
  constructor(rows, column) {
    Object.assign(this, { rows, column, focus: rows.top });
    this.frames = element("div", { className: "frames" });
    this.note = element("p", { className: "note" });
    this.box = element("div", { className: "flame", hidden: true }, this.frames, this.note);
  }

  size(node) {
    return Math.max(this.rows.number(node, this.column) || 0, 0);
  }

  draw() {
    const { focus } = this;
    const isZoomed = focus !== this.rows.top;
    const frames = isZoomed ? [this.frame(focus.parent, 0, 1, 0, "outer")] : [];
    const first = isZoomed ? [focus] : focus.children;
    const pending = [{ nodes: first, left: 0, width: 1, size: 0, level: frames.length }];
    let levels = 0;
    while (pending.length) {
      let { nodes, left, width, size, level } = pending.pop();
      const whole = Math.max(size, nodes.reduce((sum, node) => sum + this.size(node), 0));
      for (const node of [...nodes].sort((one, other) => this.size(other) - this.size(one))) {
        const share = (width * this.size(node)) / whole || 0;
        if (share >= NARROWEST_FRAME && level < FLAME_LEVELS) {
          frames.push(this.frame(node, left, share, level, node.row.className));
          const inner = { left, width: share, size: this.size(node), level: level + 1 };
          pending.push({ nodes: node.children, ...inner });
          levels = Math.max(levels, level + 1);
        }
        left += share;
      }
    }
    this.frames.style.height = `${levels * FLAME_ROW_PIXELS}px`;
    this.frames.replaceChildren(...frames);
    const limit = levels < FLAME_LEVELS ? "" : ` It shows ${FLAME_LEVELS} levels at a time.`;
    const twice = this.frames.querySelector(".stub") ? " A hatched stub's time stands again in its task's tree." : "";
    this.note.textContent = `Width is the inclusive value. Click a bar to zoom.${limit}${twice}`;
  }

  frame(node, left, width, level, className) {
    const text = node.row ? `${node.name}  ${node.texts[this.column]}` : "all";
    const label = className === "outer" ? `↑ ${text}` : text;
    const frame = element("button", { type: "button", className, title: text });
    if (width * this.frames.clientWidth >= NARROWEST_LABEL_PIXELS) frame.append(label);
    let hash = 0;
    for (const letter of node.name ?? "") hash = (hash * 31 + letter.codePointAt(0)) % 9973;
    frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;` +
      `top:${level * FLAME_ROW_PIXELS}px;--hue:${22 + (hash % 28)};--light:${72 + (hash % 13)}%`;
    frame.onclick = () => {
      this.focus = node === this.focus ? this.rows.top : node;
      this.draw();
    };
    return frame;
  }
}
