// The sequence chart. Each step has a row, and its words a column of their own, so nothing can overlap.

const NARROWEST_LANE = 72;
const WIDEST_LANE = 108;
const MOST_LANES = 8;
const STEP_HEIGHT = 26;
const LANE_HEAD_HEIGHT = 38;
const TIME_COLUMN_WIDTH = 58;
const STEPS_AT_FIRST = 24;

/**
 * The goroutines (by id) and the channel (by address) that take part in a step.
 * @param {Step} step
 */
function partiesOf(step) {
  if (step.operation === "gap") return [];
  return [step.goroutine, step.peer, step.object].flatMap((party) => (party === null ? [] : [party]));
}

/**
 * @param {Finding} finding
 * @param {number | string} party
 */
function describeParty(finding, party) {
  if (typeof party === "string") {
    // Only channels have events, but the final wait may be on a lock.
    const awaited = finding.operation !== "select" && finding.waits_on.includes(party);
    const title = awaited ? OBJECT_NOUNS.get(finding.operation) ?? "object" : "channel";
    return { title, subtitle: `…${party.slice(-6)}`, style: "object" };
  }
  if (party === 0) return { title: "runtime", subtitle: "", style: "" };
  const where = finding.trace.filter((step) => step.goroutine === party && step.function).at(-1)?.function ?? "";
  // A lifeline has room for the function's own name, and a closure's number.
  const subtitle = where.slice(where.lastIndexOf(".", where.search(/\.func\d|$/) - 1) + 1);
  return { title: `g${party}`, subtitle, style: "" };
}

/**
 * Gives a lifeline to those who act last, as they are nearest to the finding. The rest share one.
 * @param {Finding} finding
 * @param {Step[]} steps Those that are drawn.
 */
function lanesOf(finding, steps) {
  const appearances = steps.flatMap(partiesOf);
  const parties = [...new Set(appearances)];
  const room = parties.length > MOST_LANES ? MOST_LANES - 1 : MOST_LANES;
  const actors = steps.filter((step) => step.operation !== "go" && step.operation !== "make").flatMap(partiesOf);
  const latest = [...new Set([...appearances, ...actors].reverse())].slice(0, room);
  let right = TIME_COLUMN_WIDTH;
  /** @type {(head: Omit<Lane, "x" | "width">) => Lane} */
  const addLane = (head) => {
    const wanted = Math.max(textWidth(head.title, true), textWidth(printable(head.subtitle))) + 18;
    const width = Math.min(Math.max(wanted, NARROWEST_LANE), WIDEST_LANE);
    right += width;
    return { ...head, x: right - width / 2, width };
  };
  /** @type {Map<number | string, Lane>} */
  const own = new Map(parties.filter((party) => latest.includes(party))
    .map((party) => [party, addLane(describeParty(finding, party))]));
  const rest = parties.length - own.size;
  const shared = addLane({ title: `${formatNumber(rest)} others`, subtitle: "", style: "absent" });
  return {
    lanes: rest > 0 ? [...own.values(), shared] : [...own.values()],
    laneOf: (/** @type {number | string} */ party) => own.get(party) ?? shared,
  };
}

/**
 * @param {Lane} lane
 * @param {number} top
 */
function drawLaneHead({ title, subtitle, style, x, width: laneWidth }, top) {
  const width = laneWidth - 6;
  const lines = [title, subtitle].filter(Boolean);
  const y = top + LANE_HEAD_HEIGHT / 2;
  return shape("g", { class: `box lane ${style}` },
    shape("title", {}, lines.join(" · ")),
    shape("rect", { x: x - width / 2, y: top, width, height: LANE_HEAD_HEIGHT, rx: style === "object" ? 16 : 6 }),
    ...lines.map((line, index) =>
      shape("text", { class: index === 0 ? "middle bold" : "middle faint", x, y: y + lineOffset(lines, index) },
        fitText(line, width - 8, index === 0))));
}

/**
 * @param {string} operation
 * @param {Point} point
 */
function drawMark(operation, { x, y }) {
  const transform = `translate(${x} ${y})`;
  if (operation === "wait") return shape("path", { class: "mark", d: "M-6 -6H6V6H-6Z", transform });
  if (operation === "fault" || operation === "panic") {
    return shape("path", { class: "cross", d: "M-5 -5L5 5M5 -5L-5 5", transform });
  }
  if (operation === "exit") return shape("path", { class: "cross", d: "M-7 0H7", transform });
  return shape("circle", { class: "mark", r: 3.5, transform });
}

/**
 * The arrow of a step, which points the way that the message goes.
 * @param {Step} step
 * @param {Step | undefined} previous
 * @param {(party: number | string) => Lane} laneOf
 * @param {number} y
 */
function drawMessage(step, previous, laneOf, y) {
  const other = step.peer ?? step.object;
  const receives = step.operation === "receive";
  // A rendezvous is two steps, and one arrow.
  const drawn = receives && previous?.operation === "send" && previous.peer === step.goroutine;
  if (other === null || drawn || laneOf(other) === laneOf(step.goroutine)) return [];
  const [from, to] = (receives ? [other, step.goroutine] : [step.goroutine, other]).map((party) => laneOf(party).x);
  const direction = Math.sign(to - from);
  const tip = to - direction * (receives ? 4 : 1);
  const style = receives || step.operation === "send" || step.operation === "close" ? "stroke" : "stroke dashed";
  return [
    shape("path", { class: style, d: `M${from} ${y}H${tip - direction * ARROW_LENGTH}` }),
    arrowhead({ x: tip, y }, direction > 0 ? 0 : 180),
  ];
}

/**
 * @param {PageData} data
 * @param {Finding} finding
 * @param {number} first The index of the first step to draw.
 */
function drawSequence(data, finding, first) {
  const steps = finding.trace.slice(first);
  const { lanes, laneOf } = lanesOf(finding, steps);
  const actions = steps.map((step) => {
    const shared = step.operation !== "gap" && laneOf(step.goroutine).style === "absent";
    return fitText(shared ? `g${step.goroutine} ${step.action}` : step.action, 260);
  });
  const places = steps.map((step) => fitText(briefPlace(step), 150));
  const actionX = lanes.reduce((sum, lane) => sum + lane.width, TIME_COLUMN_WIDTH + 8);
  const placeX = actionX + Math.max(...actions.map((action) => textWidth(action))) + 14;
  const width = placeX + Math.max(...places.map((place) => textWidth(place))) + 8;
  const top = LANE_HEAD_HEIGHT + 6;
  const bottom = top + steps.length * STEP_HEIGHT + 4;
  const headsTwice = steps.length > STEPS_AT_FIRST;

  const rows = steps.map((step, index) => {
    const y = top + (index + 0.5) * STEP_HEIGHT;
    const final = step.operation === "wait" || step.operation === "fault";
    const { seconds } = step;
    const when = seconds === null ? String(first + index + 1) : `${seconds.toFixed(seconds < 100 ? 3 : 0)} s`;
    const { x } = laneOf(step.goroutine);
    const marks = step.operation === "gap"
      ? [shape("path", { class: "stroke gap", d: `M${TIME_COLUMN_WIDTH} ${y}H${actionX - 8}` })]
      : [...drawMessage(step, steps[index - 1], laneOf, y), drawMark(step.operation, { x, y })];
    return shape("g", { class: final ? "step final" : "step" },
      shape("title", {}, step.file ? `${step.action} · ${formatPlace(data, step)} in ${step.function}` : step.action),
      shape("rect", { class: "stripe", x: 0, y: y - STEP_HEIGHT / 2 + 1, width, height: STEP_HEIGHT - 2, rx: 4 }),
      shape("text", { class: "faint end", x: TIME_COLUMN_WIDTH - 6, y }, when),
      ...marks,
      shape("text", { class: "action", x: actionX, y }, actions[index]),
      shape("text", { class: "faint", x: placeX, y }, places[index]));
  });
  const lifelines = lanes.map((lane) => {
    const exit = steps.findIndex((step) => step.operation === "exit" && laneOf(step.goroutine) === lane);
    const end = exit < 0 || lane.style === "absent" ? bottom : top + (exit + 0.5) * STEP_HEIGHT;
    return shape("path", { class: `lifeline ${lane.style}`, d: `M${lane.x} ${LANE_HEAD_HEIGHT}V${end}` });
  });
  return diagram("chart", "Sequence chart", { width, height: bottom + (headsTwice ? LANE_HEAD_HEIGHT + 1 : 0) },
    ...lifelines, ...lanes.map((lane) => drawLaneHead(lane, 1)), ...rows,
    ...(headsTwice ? lanes.map((lane) => drawLaneHead(lane, bottom)) : []));
}

/**
 * @param {PageData} data
 * @param {Finding} finding
 */
function sequencePanel(data, finding) {
  const { trace } = finding;
  const title = isOffline(finding) ? "Counterexample" : "Events that led here";
  if (data.command === "scan" && !isOffline(finding)) {
    return panel("sequence", title, hint("A scan sees no events. Use run or attach for them."));
  }
  if (trace.length === 0) return panel("sequence", title, hint("No steps were recorded for this finding."));
  const earlier = Math.max(trace.length - STEPS_AT_FIRST, 0);
  const content = element("div", "", drawSequence(data, finding, earlier));
  const showAll = () => content.replaceChildren(drawSequence(data, finding, 0));
  if (earlier > 0) content.prepend(button(`Show ${plural(earlier, "earlier step")}`, showAll));
  return panel("sequence", title, content,
    !isOffline(finding) && hint("An event is recorded as its operation begins."));
}
