import { Address } from "./address.js";
import { element } from "./dom.js";
import { Figure } from "./figure.js";
import { Profile } from "./profile.js";
import { Table } from "./table.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const BY_KIND = { table: Table, figure: Figure, profile: Profile, timeline: Timeline };

/** Links a finding to its evidence in the timeline, and in its own or else the last profile. */
function addLinks(box, clues, explorers, address) {
  const isOwn = (explorer) => explorer.box.id.startsWith(`${clues.section}-view`);
  const ordered = explorers.toReversed().sort((a, b) => isOwn(b) - isOwn(a));
  for (const kind of [Timeline, Profile]) {
    for (const explorer of ordered.filter((each) => each instanceof kind)) {
      const [label, state] = explorer.locate(clues, isOwn(explorer)) ?? [];
      if (!label) continue;
      box.prepend(
        element("a.evidence", { href: address.hash(explorer.box.id, state), state }, label),
      );
      break;
    }
  }
}

async function start(root) {
  const address = new Address(root);
  const blocks = [...root.querySelectorAll("script[data-kind]")];
  const boxes = blocks.map((block) => block.parentElement);
  const data = await Promise.all(blocks.map((block) => unpack(block.text)));
  for (const each of root.querySelectorAll(".unscripted")) each.remove();
  for (const table of root.querySelectorAll(".covered")) table.open = false;
  const views = blocks.map(
    ({ dataset: { kind } }, at) =>
      kind in BY_KIND && new BY_KIND[kind](boxes[at], data[at], address),
  );
  address.follow("");
  const explorers = views.filter((view) => view.locate);
  boxes.forEach((box, at) => {
    if (!views[at]) addLinks(box, data[at], explorers, address);
  });
  // A link changes one view, and leaves the others as they are.
  for (const link of root.querySelectorAll("a[href^='#']")) {
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      address.go(link.hash.slice(1).split("&")[0], link.state);
    };
  }
  if (address.isOurs) address.follow(location.hash);
  root.classList.add("ready");
}

// A notebook runs this once for each output.
for (const root of document.querySelectorAll(".cubetools:not(.started)")) {
  root.classList.add("started");
  start(root);
}
