// The wait-for graph: goroutines, what they wait on, and who could have released it.

const MOST_WAIT_NODES = 24;
const MOST_CYCLE_MEMBERS = 6;
const MOST_PLACES_IN_NODE = 3;

const OBJECT_NOUNS = new Map([
  ["send", "channel"], ["receive", "channel"], ["close", "channel"], ["select", "channels"], ["lock", "lock"],
  ["rlock", "lock"], ["unlock", "lock"], ["wait", "WaitGroup"], ["cond-wait", "Cond"],
]);

/**
 * @param {Graph & {selected?: Entry}} graph
 * @param {string} style
 * @param {string[]} texts The first is the title. Empty ones are left out.
 * @param {Entry} [entry] Where a click leads.
 */
function addBox(graph, style, texts, entry) {
  const lines = texts.filter(Boolean);
  const fitted = lines.map((line, index) => fitText(line, 210, index === 0));
  const width = Math.max(...fitted.map((line, index) => textWidth(line, index === 0))) + 26;
  const height = lines.length * LINE_HEIGHT + 14;
  const box = shape("g", { class: `box ${style}` },
    shape("title", {}, lines.join(" · ")),
    shape("rect", { x: -width / 2, y: -height / 2, width, height, rx: style === "object" ? 18 : 6 }),
    ...fitted.map((line, index) =>
      shape("text", { class: index === 0 ? "middle bold" : "middle faint", y: lineOffset(lines, index) }, line)));
  const drawing = entry && entry !== graph.selected ? shape("a", { href: entry.address }, box) : box;
  return graph.nodes.push({ width, height, drawing }) - 1;
}

/**
 * @param {WaitGraph} graph
 * @param {number} from
 * @param {number} to
 * @param {string} label
 * @param {string} style
 */
function addArrow(graph, from, to, label, style = "") {
  if (graph.edges.some((edge) => edge.from === from && edge.to === to)) return;
  graph.edges.push({ from, to, lines: label ? [label] : [], style });
}

/**
 * @param {WaitGraph} graph
 * @param {string} title
 * @param {Place | undefined} place
 * @param {Entry | undefined} entry
 */
function addWaiter(graph, title, place, entry) {
  const isSelected = entry === graph.selected;
  const style = `waiter ${entry?.finding.certainty ?? "plain"}${isSelected ? " focus" : ""}`;
  const heading = entry && !isSelected ? `${title} (finding ${entry.rank})` : title;
  return addBox(graph, style, place ? [heading, lastSegment(place.function), briefPlace(place)] : [heading], entry);
}

/** @param {string[]} lines */
function fewOf(lines) {
  const rest = lines.length - MOST_PLACES_IN_NODE;
  return rest > 1 ? [...lines.slice(0, MOST_PLACES_IN_NODE), `and ${formatNumber(rest)} more`] : lines;
}

/**
 * @param {Finding} finding
 * @param {Related["role"]} role
 */
function relatedAs(finding, role) {
  return finding.related.filter((related) => related.role === role);
}

/** @param {Related} related */
function whoIs(related) {
  return related.goroutine === null ? "a goroutine" : `goroutine ${related.goroutine}`;
}

/**
 * @param {WaitGraph} graph
 * @param {Finding} finding
 * @param {boolean} ofFirst Only the addresses that the first goroutine waits on are known.
 */
function addObject(graph, finding, ofFirst) {
  const noun = OBJECT_NOUNS.get(finding.operation) ?? "what it waits on";
  if (finding.proof === "empty-select") return addBox(graph, "object", ["no cases"]);
  if (finding.proof === "nil-channel" || finding.kind === "close-nil") return addBox(graph, "object", [`nil ${noun}`]);
  return addBox(graph, "object", [noun, ...fewOf(ofFirst ? finding.waits_on : []),
    ...fewOf(relatedAs(finding, "made").map((made) => `made at ${briefPlace(made)}`))]);
}

/**
 * Adds those who once used the object, and the code that no longer can.
 * @param {WaitGraph} graph
 * @param {Finding} finding
 * @param {number} object
 */
function addCounterparts(graph, finding, object) {
  for (const closer of relatedAs(finding, "closed")) {
    const box = addBox(graph, "closer", [whoIs(closer), lastSegment(closer.function), briefPlace(closer)]);
    addArrow(graph, object, box, "closed by");
  }
  const lastUsers = relatedAs(finding, "last-counterpart");
  for (const last of lastUsers) {
    // The message ends with what became of the goroutine.
    const fate = last.message.split("; ").slice(1).join("; ");
    const box = addBox(graph, "absent", [whoIs(last), lastSegment(last.function), briefPlace(last), fate]);
    addArrow(graph, object, box, "last served by", "dashed");
  }
  const unreachable = relatedAs(finding, "counterpart").map(briefPlace);
  if (unreachable.length > 0) {
    const box = addBox(graph, "absent", ["unreachable code", ...fewOf(unreachable)]);
    addArrow(graph, object, box, "could release it", "dashed");
  }
}

/**
 * Adds what closes the last way to a release, who holds that, and the shutdown that would open another.
 * @param {WaitGraph} graph
 * @param {Finding} finding
 * @param {number} object
 */
function addObstacles(graph, finding, object) {
  const guards = relatedAs(finding, "guard").map(briefPlace);
  // With no guard, the lock that is held is the one that it waits for.
  const held = guards.length > 0 ? addBox(graph, "object", ["lock or flag", ...fewOf(guards)]) : object;
  if (held !== object) addArrow(graph, object, held, "release is behind");
  for (const holder of [...relatedAs(finding, "holder"), ...relatedAs(finding, "possible-holder")]) {
    if (graph.nodes.length >= MOST_WAIT_NODES) break;
    const box = graph.drawn.get(holder.goroutine ?? -1) ??
      addBox(graph, "closer", [whoIs(holder), lastSegment(holder.function), briefPlace(holder)]);
    const sure = holder.role === "holder";
    addArrow(graph, held, box, sure ? "held by" : "may be held by", sure ? undefined : "dashed");
  }
  const shutdowns = relatedAs(finding, "shutdown").map(briefPlace);
  if (shutdowns.length > 0) {
    addArrow(graph, object, addBox(graph, "absent", ["a shutdown", ...fewOf(shutdowns)]), "released only by", "dashed");
  }
}

/**
 * Draws each goroutine of a cycle apart, since several may belong to one finding.
 * @param {WaitGraph} graph
 * @param {Entry} entry
 */
function addCycle(graph, entry) {
  const { cycle } = entry.finding;
  const known = graph.drawn.get(cycle[0]);
  if (known !== undefined) return known;
  const members = cycle.slice(0, MOST_CYCLE_MEMBERS).map((goroutine, index) => {
    const owner = index === 0 ? entry : graph.catalogue.waiters.get(goroutine);
    const finding = index > 0 && owner?.finding.kind === "global-deadlock" ? undefined : owner?.finding;
    const place = finding?.site ?? relatedAs(entry.finding, "cycle").find((next) => next.goroutine === goroutine);
    const waiter = addWaiter(graph, `goroutine ${goroutine}`, place, owner);
    graph.drawn.set(goroutine, waiter);
    if (!finding) return { waiter, object: waiter };
    const object = addObject(graph, finding, finding.goroutines[0] === goroutine);
    addArrow(graph, waiter, object, finding.operation, "cycle");
    return { waiter, object };
  });
  if (cycle.length > members.length) {
    const rest = addBox(graph, "absent", [plural(cycle.length - members.length, "more goroutine")]);
    members.push({ waiter: rest, object: rest });
  }
  members.forEach(({ object }, index) =>
    addArrow(graph, object, members[(index + 1) % members.length].waiter, "waits for", "cycle"));
  return members[0].waiter;
}

/** @param {Finding} finding */
function groupTitle({ kind, count, goroutines }) {
  if (count === 1) return `goroutine ${goroutines[0]}`;
  // A global deadlock counts every goroutine, but its site is that of one.
  return `${kind === "global-deadlock" ? "1 of " : ""}${plural(count, "goroutine")}`;
}

/** @param {Finding} finding */
function nobodyFor(finding) {
  if (finding.kind === "stranded") return ["a shutdown", "nothing else can release it"];
  if (finding.certainty === "proven") return ["nobody", "nothing can release it"];
  return isOffline(finding) ? ["nobody", "in this run of the model"] : ["not known", "something may yet release it"];
}

/**
 * Adds a finding's goroutines and, while there is room, all that they wait for in turn.
 * @param {WaitGraph} graph
 * @param {Entry} entry
 * @returns {number}
 */
function addGroup(graph, entry) {
  const { finding } = entry;
  const known = graph.drawn.get(entry);
  if (known !== undefined) return known;
  const hasRoom = () => graph.nodes.length < MOST_WAIT_NODES;
  if (finding.cycle.length > 0 && hasRoom()) return addCycle(graph, entry);
  const group = addWaiter(graph, groupTitle(finding), finding.site, entry);
  graph.drawn.set(entry, group);
  if (!hasRoom()) return group;
  const object = addObject(graph, finding, true);
  addArrow(graph, group, object, finding.operation);

  // These two list whoever else is blocked, whether or not it could release the object.
  const bystanders = isOffline(finding) || finding.kind === "global-deadlock";
  const blocked = relatedAs(finding, "blocked");
  for (const related of bystanders ? [] : blocked) {
    const other = entryBlockedAt(graph.catalogue, finding, related);
    const holder = graph.drawn.get(related.goroutine ?? -1) ??
      (other ? addGroup(graph, other) : addWaiter(graph, whoIs(related), related, undefined));
    const sure = !related.message.includes(" may ");
    addArrow(graph, object, holder, sure ? "waits for" : "may wait for", sure ? undefined : "dashed");
  }
  if (entry === graph.selected) {
    addCounterparts(graph, finding, object);
    addObstacles(graph, finding, object);
  }
  if (isWait(finding) && !graph.edges.some((edge) => edge.from === object)) {
    addArrow(graph, object, addBox(graph, "absent", nobodyFor(finding)), "waits for", "dashed");
  }
  if (bystanders && blocked.length > 0) {
    const places = blocked.map((related) => `${whoIs(related)} at ${briefPlace(related)}`);
    addArrow(graph, group, addBox(graph, "absent", ["also stuck", ...fewOf(places)]), "", "dashed");
  }
  return group;
}

/**
 * @param {Catalogue} catalogue
 * @param {Entry} selected
 */
function waitForPanel(catalogue, selected) {
  const { finding } = selected;
  if (!isWait(finding) && !isFault(finding)) return null;
  /** @type {WaitGraph} */
  const graph = { catalogue, selected, nodes: [], edges: [], drawn: new Map() };
  const root = addGroup(graph, selected);
  const title = isWait(finding) ? "Wait-for graph" : "Who was involved";
  return panel("wait-for", title, drawGraph(title, graph, root),
    graph.edges.some((edge) => edge.style === "cycle") && hint("The coloured arrows form a cycle."),
    graph.nodes.length >= MOST_WAIT_NODES && hint("The graph may go on. Click a finding to follow it."));
}
