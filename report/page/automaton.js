// The goroutine's state: a stack of automata, one for each call in progress.

const STATE_RADIUS = 14;
const MOST_LABEL_LINES = 4;

/** How many edges are drawn at first. The callers' automata are only context, and get less room. */
const EDGES_AT_FIRST = { stuck: 12, calling: 4 };

/**
 * @param {number} state
 * @param {boolean} mayEnd
 * @param {string} style
 * @returns {GraphNode}
 */
function stateNode(state, mayEnd, style) {
  const drawing = shape("g", { class: `state ${style}` },
    shape("circle", { r: STATE_RADIUS }),
    mayEnd && shape("circle", { class: "ring", r: STATE_RADIUS - 3 }),
    shape("text", { class: "middle" }, String(state)));
  return { width: 2 * STATE_RADIUS, height: 2 * STATE_RADIUS, round: true, drawing };
}

/**
 * Parallel transitions share an arrow, unless the goroutine waits on only some of them.
 * @param {Automaton} automaton
 * @param {AutomatonFrame} frame
 */
function transitionEdges(automaton, frame) {
  /** @type {Map<string, GraphEdge>} */
  const edges = new Map();
  automaton.transitions.forEach(({ from, to, label, line }, index) => {
    const style = frame.transitions.includes(index) ? "awaited" : "";
    const key = `${from} ${to} ${style}`;
    const edge = edges.get(key) ?? { from, to, style, lines: [] };
    edge.lines.push(line > 0 ? `${label} :${line}` : label);
    edges.set(key, edge);
  });
  for (const { lines } of edges.values()) {
    const rest = lines.length - MOST_LABEL_LINES;
    if (rest > 1) lines.splice(MOST_LABEL_LINES, rest, `and ${formatNumber(rest)} more`);
  }
  // The awaited ones are drawn last, and so on top.
  return [...edges.values()].sort((one, other) => one.style.length - other.style.length);
}

/**
 * The edges nearest to some states, for an automaton that is too dense to read whole.
 * @param {GraphEdge[]} edges
 * @param {number[]} states
 * @param {number} most
 */
function edgesAround(edges, states, most) {
  const kept = new Set(edges.filter((edge) => edge.style === "awaited"));
  const reached = new Set(states);
  for (const state of reached) {
    for (const edge of edges) {
      if (kept.size >= most || (edge.from !== state && edge.to !== state)) continue;
      kept.add(edge);
      reached.add(edge.from).add(edge.to);
    }
  }
  return edges.filter((edge) => kept.has(edge));
}

/**
 * @param {Automaton} automaton
 * @param {AutomatonFrame} frame
 * @param {string} marking The style of the frame's states.
 * @param {GraphEdge[]} edges All of the automaton's, or some.
 */
function drawTransitions(automaton, frame, marking, edges) {
  const states = [...new Set([...edges.flatMap(({ from, to }) => [from, to]), ...frame.states])];
  const nodes = states.map((state) =>
    stateNode(state, automaton.may_end[state], frame.states.includes(state) ? `${marking} focus` : ""));
  const arrows = edges.map((edge) => ({ ...edge, from: states.indexOf(edge.from), to: states.indexOf(edge.to) }));
  const start = states.indexOf(automaton.start ?? -1);
  if (start >= 0) {
    arrows.push({ from: nodes.length, to: start, lines: [], style: "" });
    nodes.push({ width: 8, height: 8, round: true, drawing: shape("circle", { class: "entry", r: 4 }) });
  }
  if (nodes.length === 0) return hint("It has no transitions.");
  return drawGraph("Automaton", { nodes, edges: arrows }, start >= 0 ? nodes.length - 1 : 0);
}

/**
 * @param {Automaton} automaton
 * @param {AutomatonFrame} frame
 * @param {"stuck" | "calling"} marking
 */
function drawAutomaton(automaton, frame, marking) {
  const edges = transitionEdges(automaton, frame);
  const most = EDGES_AT_FIRST[marking];
  if (edges.length <= most * 1.5) return drawTransitions(automaton, frame, marking, edges);
  const extract = edgesAround(edges, frame.states.length > 0 ? frame.states : [automaton.start ?? 0], most);
  const content = element("div", "", drawTransitions(automaton, frame, marking, extract));
  content.append(button(`Show all ${plural(automaton.transitions.length, "transition")}`, () => {
    content.replaceChildren(drawTransitions(automaton, frame, marking, edges));
    scrollDiagramsToFocus(content);
  }));
  return content;
}

/**
 * @param {PageData} data
 * @param {Finding} finding
 */
function automatonPanel(data, finding) {
  if (finding.frames.length === 0) {
    const modelled = data.summary?.model !== "none";
    return panel("automata", "Automaton", hint(modelled ? "The model has no automaton for this place."
      : "There is no model. Give --src or --model to see the goroutine's automaton."));
  }
  const here = isWait(finding) ? (finding.certainty === "suspected" ? "waiting" : "stuck") : "failing";
  const figures = finding.frames.map((frame, depth) => {
    const automaton = data.automata[frame.automaton];
    const place = briefPlace({ ...automaton, line: frame.line });
    return element("figure", "",
      element("figcaption", "", element("code", "", lastSegment(automaton.function)),
        hint(depth === 0 ? `${here} at ${place}` : `in the call at ${place}`)),
      drawAutomaton(automaton, frame, depth === 0 ? "stuck" : "calling"),
      automaton.truncated && hint("Only a part is drawn."),
      frame.states.length === 0 && hint("No state that is drawn matches this line."));
  });
  return panel("automata", "Automaton", element("div", "frames", ...figures),
    element("p", "legend", element("span", "key stuck", here),
      figures.length > 1 && element("span", "key calling", "in a call"), element("span", "key ends", "may return")));
}
