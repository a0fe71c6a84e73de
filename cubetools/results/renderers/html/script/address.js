const SETTLING_MS = 250;

/**
 * Keeps each view's state in the address, as in `#tree-view&tree-view.node=7`.
 * A notebook's address is not ours, so there the states only stay in memory.
 */
export class Address {
  constructor(root) {
    this.root = root;
    this.isOurs = root.parentElement.matches(".cubetools-page");
    this.views = new Map();
    if (this.isOurs) addEventListener("popstate", () => this.follow(location.hash));
  }

  /** Returns the function that changes the view's state. Small steps make no entry for Back. */
  add(anchor, draw) {
    const view = { draw, state: null };
    this.views.set(anchor, view);
    return (changes, isSmallStep = false) => {
      const entries = Object.entries({ ...view.state, ...changes });
      const texts = entries.map(([key, value]) => [key, String(value ?? "")]);
      view.state = Object.fromEntries(texts.filter(([, text]) => text));
      this.write(this.hash(anchor), isSmallStep);
      draw(view.state);
    };
  }

  write(hash, isSmallStep) {
    if (!this.isOurs) return;
    // Browsers refuse hundreds of changes in a row.
    if (this.pending) clearTimeout(this.pending.timer);
    if (!isSmallStep && this.pending) history.replaceState(null, "", this.pending.hash);
    this.pending = null;
    if (isSmallStep) {
      this.pending = {
        hash,
        timer: setTimeout(history.replaceState.bind(history, null, "", hash), SETTLING_MS),
      };
    } else if (hash !== location.hash) history.pushState(null, "", hash);
  }

  /** The address of all views as they are, but with this state for one. */
  hash(anchor, own = this.views.get(anchor)?.state) {
    const pairs = [...this.views].flatMap(([name, { state }]) =>
      Object.entries((name === anchor ? own : state) ?? {}).map(([key, value]) => [
        `${name}.${key}`,
        value,
      ]),
    );
    return `#${anchor}${pairs.length ? "&" : ""}${new URLSearchParams(pairs)}`;
  }

  go(anchor, state) {
    const hash = this.hash(anchor, state);
    this.write(hash, false);
    this.follow(hash);
  }

  follow(hash) {
    clearTimeout(this.pending?.timer);
    this.pending = null;
    const pairs = [...new URLSearchParams(hash.slice(1))];
    const anchor = pairs[0]?.[0];
    const target = anchor && this.root.querySelector(`#${CSS.escape(anchor)}`);
    if (target?.matches("details")) target.open = true;
    for (const [name, view] of this.views) {
      const own = pairs.filter(([key]) => key.startsWith(`${name}.`));
      const state = Object.fromEntries(
        own.map(([key, text]) => [key.slice(name.length + 1), text]),
      );
      if (JSON.stringify(state) === JSON.stringify(view.state)) continue;
      view.state = state;
      view.draw(state);
    }
    target?.scrollIntoView();
  }
}

/** A number from an address, which anyone may have changed. */
export function numberIn(text, least, most, usual) {
  return text !== undefined && +text >= least && +text <= most ? +text : usual;
}

export const indexIn = (text, length, usual) =>
  numberIn(text && Math.floor(text), 0, length - 1, usual);
