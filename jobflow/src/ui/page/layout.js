// Where a flow's chains and shuffles are drawn: in layers from left to right, after Sugiyama.
//
// A chain is a box with a row for each operator. A shuffle leaves from its operator's row, and
// takes a lane of its own through each layer that it passes, so that it never runs behind a box.

export const BOX = { width: 224, head: 32, row: 44 };
const GAP = { x: 64, y: 20 };
const MARGIN = 16;
const SWEEPS = 8;

/** @typedef {{operator: number, depth: number, parent: number | null}} Row `parent` is a row. */
/** @typedef {{layer: number, x: number, y: number, height: number, links: Link[]}} Slot */
/** @typedef {Slot & {chain: number, rows: Row[]}} Box */
/** @typedef {{other: Slot, here: number, there: number}} Link Each end's distance from its slot's top. */

/** @param {number} row */
export const middleOf = (row) => BOX.head + (row + 0.5) * BOX.row;

/** @param {import("./types.js").Flow} flow */
export function layOut(flow) {
  // Every chain feeds the stream of dead letters, and lines for that would hide all the others.
  const shuffles = flow.edges.filter((edge) => edge.from_chain !== edge.to_chain && edge.route !== "letters");
  const boxes = flow.chains.map((_, chain) => {
    const rows = rowsOf(flow, chain);
    return { chain, rows, layer: 0, x: 0, y: 0, height: BOX.head + rows.length * BOX.row, links: [] };
  });
  assignLayers(boxes, shuffles);
  const wires = shuffles.map((edge) => ({ edge, stops: connect(boxes, edge) }));
  const slots = [...new Set([...boxes, ...wires.flatMap(({ stops }) => stops.map(({ slot }) => slot))])];
  const layers = Object.values(Object.groupBy(slots, (slot) => slot.layer));
  arrange(layers);
  const top = Math.min(...slots.map((slot) => slot.y));
  for (const slot of slots) {
    slot.x = MARGIN + slot.layer * (BOX.width + GAP.x);
    slot.y = Math.round(slot.y - top) + MARGIN;
  }
  return {
    boxes,
    wires: wires.map(({ edge, stops }) => ({ edge, points: stops.map(({ slot, at }) => [slot.x, slot.y + at]) })),
    width: Math.max(0, ...slots.map((slot) => slot.x + BOX.width)) + MARGIN,
    height: Math.max(0, ...slots.map((slot) => slot.y + slot.height)) + MARGIN,
  };
}

/** A chain is a tree. Its last branch goes straight on, and the others are indented. @returns {Row[]} */
function rowsOf(flow, chain) {
  const inside = flow.edges.filter((edge) => edge.from_chain === chain && edge.to_chain === chain);
  const unplaced = new Set(flow.chains[chain].operators);
  const rows = [];
  const add = (operator, depth, parent) => {
    if (!unplaced.delete(operator)) return;
    const row = rows.push({ operator, depth, parent }) - 1;
    const next = inside.filter((edge) => edge.from === operator && unplaced.has(edge.to));
    next.forEach((edge, index) => add(edge.to, depth + (index < next.length - 1 ? 1 : 0), row));
  };
  for (const operator of unplaced) add(operator, 0, null);
  return rows;
}

/** A chain comes after those that feed it, so one pass each way is enough. */
function assignLayers(boxes, shuffles) {
  const before = (box) => shuffles.filter((edge) => edge.to_chain === box.chain).map((edge) => boxes[edge.from_chain].layer);
  const after = (box) => shuffles.filter((edge) => edge.from_chain === box.chain).map((edge) => boxes[edge.to_chain].layer);
  for (const box of boxes) box.layer = Math.max(-1, ...before(box)) + 1;
  // A table, or the short side of a join, moves up to what reads it.
  for (const box of boxes.toReversed()) {
    if (after(box).length > before(box).length) box.layer = Math.min(...after(box)) - 1;
  }
}

/** Links an edge's boxes through a lane in each layer between them. */
function connect(boxes, edge) {
  const end = (box, operator) => ({ slot: box, at: middleOf(box.rows.findIndex((row) => row.operator === operator)) });
  const [first, last] = [end(boxes[edge.from_chain], edge.from), end(boxes[edge.to_chain], edge.to)];
  const stops = [first];
  for (let layer = first.slot.layer + 1; layer < last.slot.layer; layer++) {
    stops.push({ slot: { layer, x: 0, y: 0, height: 0, links: [] }, at: 0 });
  }
  stops.push(last);
  stops.slice(1).forEach((to, index) => {
    const from = stops[index];
    from.slot.links.push({ other: to.slot, here: from.at, there: to.at });
    to.slot.links.push({ other: from.slot, here: to.at, there: from.at });
  });
  return stops;
}

/** Sweeps to and fro, moving each slot towards those that it is linked to. @param {Slot[][]} layers */
function arrange(layers) {
  for (const layer of layers) stack(layer, () => 0);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? 1 : -1;
    for (const layer of side > 0 ? layers.toReversed() : layers) {
      const wishes = new Map(layer.map((slot) => [slot, wishOf(slot, side)]));
      layer.sort((one, other) => wishes.get(one).rank - wishes.get(other).rank);
      stack(layer, (slot) => wishes.get(slot).top);
    }
  }
}

/** Where a slot's links to one side would be level, and the height that they come from. */
function wishOf(slot, side) {
  const facing = slot.links.filter(({ other }) => other.layer === slot.layer + side);
  const links = facing.length ? facing : slot.links;
  if (!links.length) return { top: slot.y, rank: slot.y };
  const mean = (of) => links.reduce((sum, link) => sum + of(link), 0) / links.length;
  const rank = mean(({ other, there }) => other.y + there);
  return { top: rank - mean(({ here }) => here), rank };
}

/** Keeps the order. Slots that would overlap move as one block, to the mean of their wishes. */
function stack(layer, wish) {
  const blocks = [];
  for (const slot of layer) {
    let block = { slots: [slot], top: wish(slot), height: slot.height + GAP.y };
    while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) {
      const above = blocks.pop();
      const slots = [...above.slots, ...block.slots];
      const top = (above.top * above.slots.length + (block.top - above.height) * block.slots.length) / slots.length;
      block = { slots, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const slot of slots) [slot.y, top] = [top, top + slot.height + GAP.y];
  }
}
