// Lays a directed graph out in layers, from the top down. Nodes take the even layers. Each edge's label is a cell of
// its own in an odd layer, so labels cannot overlap each other or a node. A self-loop's label hangs off its node.

const CELL_GAP = 16;
const LAYER_GAP = 17;
const LAYOUT_MARGIN = 4;
const LAYOUT_SWEEPS = 8;
const LOOP_WIDTH = 22;

/**
 * Puts each node below all that lead to it, but for the edges that close a cycle.
 * @param {number} count
 * @param {{from: number, to: number}[]} edges
 * @param {number} root
 */
function depthsOf(count, edges, root) {
  /** @type {number[][]} */
  const successors = Array.from({ length: count }, () => []);
  for (const { from, to } of edges) successors[from].push(to);
  const visited = new Set();
  /** @type {number[]} */
  const order = [];
  /** @param {number} node */
  function visit(node) {
    if (visited.has(node)) return;
    visited.add(node);
    successors[node].forEach(visit);
    order.unshift(node);
  }
  [root, ...successors.keys()].forEach(visit);
  const depths = successors.map(() => 0);
  order.forEach((node, position) => {
    for (const next of successors[node]) {
      if (order.indexOf(next) > position) depths[next] = Math.max(depths[next], depths[node] + 1);
    }
  });
  return depths;
}

/**
 * @param {Cell[]} cells
 * @param {number} otherwise
 */
function meanX(cells, otherwise) {
  return cells.length === 0 ? otherwise : cells.reduce((sum, cell) => sum + cell.x, 0) / cells.length;
}

/**
 * Puts the cells, in their order, as near to where they want to be as their widths allow. Cells that would collide
 * move as one block.
 * @param {Cell[]} layer
 * @param {(cell: Cell) => number} wantedX
 */
function spreadLayer(layer, wantedX) {
  /** @type {{sum: number, size: number}[]} */
  const blocks = [];
  let packed = 0;
  for (const cell of layer) {
    const offset = packed + cell.width / 2;
    const block = { sum: wantedX(cell) - offset, size: 1 };
    cell.x = offset;
    packed += cell.width + cell.overhang + CELL_GAP;
    for (let left = blocks.at(-1); left && left.sum / left.size > block.sum / block.size; left = blocks.at(-1)) {
      block.sum += left.sum;
      block.size += left.size;
      blocks.pop();
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ sum, size }) => Array(size).fill(sum / size));
  layer.forEach((cell, index) => (cell.x += shifts[index]));
}

/**
 * Sorts each layer by its neighbours, to avoid crossings.
 * @param {Cell[][]} layers
 */
function orderLayers(layers) {
  for (const layer of layers) spreadLayer(layer, () => 0);
  for (let sweep = 0; sweep <= LAYOUT_SWEEPS; sweep++) {
    const downwards = sweep % 2 === 0;
    const wantedX = (/** @type {Cell} */ cell) => meanX(downwards ? cell.above : cell.below, meanX(cell.above, cell.x));
    for (const layer of downwards ? layers : [...layers].reverse()) {
      layer.sort((one, other) => wantedX(one) - wantedX(other));
      spreadLayer(layer, wantedX);
    }
  }
}

/**
 * Joins cells into columns that do not cross, the middles of edges first, so that edges run straight.
 * @param {Cell[][]} layers
 */
function columnsOf(layers) {
  /** @type {Map<Cell, Cell[]>} */
  const columns = new Map();
  for (const layer of layers) {
    const links = layer.flatMap((lower) => lower.above.map((upper) => {
      // A fork or a join looks best in the middle of its branches.
      const branches = upper.below.length + lower.above.length;
      return { upper, lower, branches, slant: Math.abs(upper.x - lower.x) };
    }));
    /** @type {typeof links} */
    const joined = [];
    for (const link of links.sort((one, other) => one.branches - other.branches || one.slant - other.slant)) {
      const crosses = joined.some(({ upper, lower }) => (upper.x - link.upper.x) * (lower.x - link.lower.x) <= 0);
      if (!crosses && (link.branches === 2 || link.slant < 1)) joined.push(link);
    }
    for (const cell of layer) {
      const upper = joined.find(({ lower }) => lower === cell)?.upper;
      const column = (upper && columns.get(upper)) ?? [];
      column.push(cell);
      columns.set(cell, column);
    }
  }
  return [...new Set(columns.values())];
}

/**
 * Gives each column one x, as near to its neighbours above and below as those beside it allow.
 * @param {Cell[][]} layers
 */
function straighten(layers) {
  /** @type {(left: Cell, right: Cell) => number} */
  const distance = (left, right) => left.width / 2 + left.overhang + CELL_GAP + right.width / 2;
  /** @type {(column: Cell[], side: -1 | 1) => number[]} */
  const limits = (column, side) => column.flatMap((cell) => {
    const beside = layers[cell.layer][layers[cell.layer].indexOf(cell) + side];
    if (!beside) return [];
    return side < 0 ? beside.x + distance(beside, cell) : beside.x - distance(cell, beside);
  });
  /** @type {(column: Cell[], x: number) => void} */
  const move = (column, x) => column.forEach((cell) => (cell.x = x));

  const columns = columnsOf(layers);
  for (const column of columns) move(column, 0);
  // No two columns cross, so this pushing comes to rest.
  for (let pushed = true; pushed;) {
    pushed = false;
    for (const column of columns) {
      const least = Math.max(...limits(column, -1));
      if (least <= column[0].x) continue;
      move(column, least);
      pushed = true;
    }
  }
  for (let sweep = 0; sweep < LAYOUT_SWEEPS; sweep++) {
    for (const column of columns) {
      const neighbours = column.flatMap((cell) => [...cell.above, ...cell.below]);
      const wanted = meanX(neighbours.filter((cell) => !column.includes(cell)), column[0].x);
      move(column, Math.min(Math.max(wanted, ...limits(column, -1)), ...limits(column, 1)));
    }
  }
}

/**
 * Sets each cell's y, and returns the height of each layer.
 * @param {Cell[][]} layers
 */
function stackLayers(layers) {
  let top = LAYOUT_MARGIN - LAYER_GAP;
  return layers.map((layer) => {
    const height = Math.max(0, ...layer.map((cell) => cell.height));
    // Edges that run far sideways need more room to turn in.
    const slant = Math.max(0, ...layer.flatMap((cell) => cell.above.map((upper) => Math.abs(upper.x - cell.x))));
    top += LAYER_GAP + Math.min(slant / 6, 50);
    for (const cell of layer) cell.y = top + height / 2;
    top += height;
    return height;
  });
}

/**
 * Where an edge meets a node. The edges on one side are spaced in the order of their other ends.
 * @param {Outline} node
 * @param {Cell} cell
 * @param {Cell} neighbour
 * @returns {Point}
 */
function portOf(node, cell, neighbour) {
  const side = Math.sign(neighbour.layer - cell.layer);
  const neighbours = [...(side > 0 ? cell.below : cell.above)].sort((one, other) => one.x - other.x);
  const spacing = Math.min(node.round ? 11 : 56, (node.width * 0.8) / neighbours.length);
  const offset = (neighbours.indexOf(neighbour) - (neighbours.length - 1) / 2) * spacing;
  const reach = node.round ? Math.sqrt((node.height / 2) ** 2 - offset ** 2) : node.height / 2;
  return { x: cell.x + offset, y: cell.y + side * reach };
}

/**
 * @param {Outline} source
 * @param {Outline} target
 * @param {Cell[]} route
 * @param {number[]} heights Of the layers.
 */
function pointsAlong(source, target, route, heights) {
  const last = route.length - 1;
  const direction = Math.sign(route[last].layer - route[0].layer);
  const ports = [portOf(source, route[0], route[1]), portOf(target, route[last], route[last - 1])];
  // An edge turns only between layers, where nothing is in its way.
  return route.flatMap((cell, index) => {
    const x = index === 0 ? ports[0].x : index === last ? ports[1].x : cell.x;
    const reach = (direction * heights[cell.layer]) / 2;
    const entering = index === last ? reach + direction * (ARROW_LENGTH - 1) : reach;
    return [index === 0 ? ports[0] : { x, y: cell.y - entering }, index === last ? ports[1] : { x, y: cell.y + reach }];
  });
}

/**
 * @param {Outline[]} nodes At least one.
 * @param {{from: number, to: number, label: Size}[]} edges
 * @param {number} root
 * @returns {GraphLayout}
 */
function layOutGraph(nodes, edges, root) {
  /** @type {Cell[][]} */
  const layers = [];
  /** @type {(layer: number, size: Size) => Cell} */
  const addCell = (layer, { width, height }) => {
    const cell = { width, height, layer, overhang: 0, x: 0, y: 0, above: [], below: [] };
    while (layers.length <= layer) layers.push([]);
    layers[layer].push(cell);
    return cell;
  };
  const cells = depthsOf(nodes.length, edges, root).map((depth, node) => addCell(2 * depth, nodes[node]));

  const loopHeights = nodes.map(() => 0);
  const routes = edges.map(({ from, to, label }) => {
    const [source, target] = [cells[from], cells[to]];
    if (from === to) {
      loopHeights[from] += label.height;
      source.overhang = Math.max(source.overhang, LOOP_WIDTH + label.width);
      source.height = Math.max(source.height, loopHeights[from]);
      return [];
    }
    const direction = Math.sign(target.layer - source.layer);
    const route = [source, addCell(source.layer + direction, label)];
    for (let layer = source.layer + 2 * direction; layer !== target.layer; layer += direction) {
      route.push(addCell(layer, { width: 0, height: 0 }));
    }
    route.push(target);
    route.slice(1).forEach((cell, index) => {
      const [upper, lower] = direction > 0 ? [route[index], cell] : [cell, route[index]];
      upper.below.push(lower);
      lower.above.push(upper);
    });
    return route;
  });

  orderLayers(layers);
  straighten(layers);
  const heights = stackLayers(layers);
  const all = layers.flat();
  const left = all.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity) - LAYOUT_MARGIN;
  for (const cell of all) cell.x -= left;

  const loopTops = cells.map((cell, node) => cell.y - loopHeights[node] / 2);
  return {
    width: all.reduce((most, cell) => Math.max(most, cell.x + cell.width / 2 + cell.overhang), 0) + LAYOUT_MARGIN,
    height: all.reduce((most, cell) => Math.max(most, cell.y + cell.height / 2), 0) + LAYOUT_MARGIN,
    nodes: cells,
    edges: edges.map(({ from, to, label }, edge) => {
      const route = routes[edge];
      if (from !== to) return { label: route[1], points: pointsAlong(nodes[from], nodes[to], route, heights) };
      const side = { x: cells[from].x + cells[from].width / 2, y: cells[from].y };
      loopTops[from] += label.height;
      const centre = { x: side.x + LOOP_WIDTH + label.width / 2, y: loopTops[from] - label.height / 2 };
      return { label: centre, points: [side] };
    }),
  };
}
