// What the diagrams share: measured text, arrows, and the drawing of a graph.

const LINE_HEIGHT = 16;
const ARROW_LENGTH = 7;
const RULER = document.createElement("canvas").getContext("2d");

/**
 * Diagrams are measured before they are in the document, so this must agree with `svg text` in page.css.
 * @param {string} text
 * @param {boolean} bold
 */
function textWidth(text, bold = false) {
  if (!RULER) return text.length * 8;
  RULER.font = `${bold ? 600 : 400} 12px ${getComputedStyle(document.documentElement).fontFamily}`;
  return RULER.measureText(text).width;
}

/**
 * Shortens text in the middle, since both ends of a name tell it from others.
 * @param {string} text
 * @param {number} width
 * @param {boolean} bold
 */
function fitText(text, width, bold = false) {
  let fitted = printable(text);
  const characters = [...fitted];
  for (let kept = Math.min(characters.length >> 1, 50); kept > 0 && textWidth(fitted, bold) > width; kept--) {
    fitted = `${characters.slice(0, kept).join("")}…${characters.slice(-kept).join("")}`;
  }
  return fitted;
}

/**
 * @param {string} className
 * @param {string} description
 * @param {Size} size
 * @param {Child[]} children
 */
function diagram(className, description, { width, height }, ...children) {
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": description };
  return element("div", `diagram ${className}`, shape("svg", attributes, ...children));
}

/**
 * @param {Point} tip
 * @param {number} degrees Clockwise from pointing right.
 */
function arrowhead(tip, degrees) {
  const transform = `translate(${tip.x} ${tip.y}) rotate(${degrees})`;
  return shape("path", { class: "arrowhead", d: `M0 0l${-ARROW_LENGTH} -3.5v7z`, transform });
}

/** @param {Point} side The middle of the node's right side. */
function drawLoop({ x, y }) {
  const path = `M${x - 2} ${y - 6}c${LOOP_WIDTH + 2} -14 ${LOOP_WIDTH + 6} 22 6 14`;
  return [shape("path", { class: "stroke", d: path }), arrowhead({ x: x - 1.5, y: y + 6 }, 200)];
}

/** @param {Point[]} points As the layout gives them. */
function drawRoute(points) {
  if (points.length === 1) return drawLoop(points[0]);
  const tip = points[points.length - 1];
  const direction = Math.sign(tip.y - points[0].y);
  const bends = [...points.slice(1, -1), { x: tip.x, y: tip.y - direction * (ARROW_LENGTH - 1) }];
  const curves = bends.map((to, index) => {
    const from = points[index];
    const middle = (from.y + to.y) / 2;
    return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
  });
  const path = `M${points[0].x} ${points[0].y}${curves.join("")}`;
  return [shape("path", { class: "stroke", d: path }), arrowhead(tip, direction * 90)];
}

/**
 * @param {string[]} lines
 * @param {number} index
 */
function lineOffset(lines, index) {
  return (index - (lines.length - 1) / 2) * LINE_HEIGHT;
}

/**
 * @param {string} description
 * @param {Graph} graph
 * @param {number} root
 */
function drawGraph(description, graph, root) {
  const edges = graph.edges.map((edge) => {
    const fitted = edge.lines.map((line) => fitText(line, 240));
    const width = Math.max(0, ...fitted.map((line) => textWidth(line))) + 8;
    return { ...edge, fitted, label: { width, height: fitted.length * LINE_HEIGHT } };
  });
  const layout = layOutGraph(graph.nodes, edges, root);
  const drawnEdges = edges.map(({ lines, fitted, label, style }, index) => {
    const { label: { x, y }, points } = layout.edges[index];
    return shape("g", { class: `edge ${style}` }, ...drawRoute(points),
      shape("rect", { class: "backing", x: x - label.width / 2, y: y - label.height / 2, ...label }),
      ...fitted.map((line, row) => shape("text", { class: "middle", x, y: y + lineOffset(fitted, row) },
        line, line !== lines[row] && shape("title", {}, lines[row]))));
  });
  const drawnNodes = graph.nodes.map(({ drawing }, index) =>
    shape("g", { transform: `translate(${layout.nodes[index].x} ${layout.nodes[index].y})` }, drawing));
  return diagram("graph", description, layout, ...drawnEdges, ...drawnNodes);
}

/**
 * Brings the part that matters into sight, in each diagram that is larger than its panel.
 * @param {HTMLElement} container
 */
function scrollDiagramsToFocus(container) {
  for (const frame of container.querySelectorAll(".diagram.graph")) {
    const focus = frame.querySelector(".focus")?.getBoundingClientRect();
    if (!focus) continue;
    const bounds = frame.getBoundingClientRect();
    frame.scrollLeft += focus.x + focus.width / 2 - (bounds.x + bounds.width / 2);
    frame.scrollTop += focus.y + focus.height / 2 - (bounds.y + bounds.height / 2);
  }
}
