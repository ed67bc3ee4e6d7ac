// The answer to a hang: who waits for whom, and what the last of them does.

const CHAIN_ROLES = new Map([
  ["holder", "held by"], ["possible-holder", "may be held by"], ["writer", "behind"], ["releaser", "would be released by"],
]);

/**
 * @param {Graph} graph
 * @param {number} from
 * @param {number} to
 * @param {ChainStep} step
 * @param {boolean} closesCycle
 */
function addRoleArrow(graph, from, to, step, closesCycle) {
  const isSure = step.role === "holder" || step.role === "writer";
  const style = `${isSure ? "" : "dashed"}${closesCycle ? " cycle" : ""}`;
  graph.edges.push({ from, to, lines: [CHAIN_ROLES.get(step.role ?? "") ?? ""], style });
}

/** @param {WaitChain} chain */
function drawChain(chain) {
  /** @type {Graph} */
  const graph = { nodes: [], edges: [] };
  /** @type {Map<number, number>} */
  const waiters = new Map();
  let last = -1;
  chain.steps.forEach((step, index) => {
    const title = step.count > 1 ? plural(step.count, "goroutine") : `goroutine ${step.goroutine}`;
    const style = `waiter suspected${index === chain.steps.length - 1 ? " focus" : ""}`;
    const waiter = addBox(graph, style, [title, lastSegment(step.site.function), briefPlace(step.site)]);
    waiters.set(step.goroutine, waiter);
    if (index > 0) addRoleArrow(graph, last, waiter, step, false);
    last = addBox(graph, step.object ? "object" : "absent", [step.object ?? step.state]);
    graph.edges.push({ from: waiter, to: last, lines: step.object ? [step.state] : [], style: "" });
  });
  if (chain.back_to) addRoleArrow(graph, last, waiters.get(chain.back_to.goroutine) ?? 0, chain.back_to, true);
  if (chain.end === "unheld") {
    const suspects = chain.related.map((related) => `taken at ${briefPlace(related)}?`);
    const nobody = addBox(graph, "absent", ["no holder found", ...suspects]);
    graph.edges.push({ from: last, to: nobody, lines: [], style: "dashed" });
  }
  return drawGraph("Wait chain", graph, 0);
}

/**
 * @param {PageData} data
 * @param {string} caption
 * @param {Place} place
 */
function drawChainPlace(data, caption, place) {
  return element("figure", "excerpt related plain",
    element("figcaption", "", element("span", "", caption), placeLabel(data, place)), drawLines(data, place, 1));
}

/**
 * @param {PageData} data
 * @param {WaitChain} chain
 */
function chainPanel(data, chain) {
  /** @param {ChainStep} step */
  const rolePlace = (step) => {
    const did = step.role === "holder" ? "took it" : step.role === "releaser" ? "would release it" : "may have taken it";
    return step.role_at && drawChainPlace(data, `goroutine ${step.goroutine} ${did} here`, step.role_at);
  };
  const places = chain.steps.flatMap((step) => [rolePlace(step),
    drawChainPlace(data, `${step.count > 1 ? plural(step.count, "goroutine") : `goroutine ${step.goroutine}`}: ${step.state}`,
      step.site)]);
  return element("section", "panel chain suspected", element("h2", "", capitalized(chain.text)),
    element("div", "band", drawChain(chain), element("div", "source", ...places, chain.back_to && rolePlace(chain.back_to),
      ...chain.related.map((related) => drawChainPlace(data, related.message, related)))));
}

/**
 * @param {PageData} data
 * @param {LiveSummary} summary
 * @returns {View | null}
 */
function answerView(data, { chains, unproven }) {
  const groups = unproven.filter((group) => !isFolded(group)).slice(0, 5);
  if (chains.length === 0 && groups.length === 0) return null;
  const root = element("main", "sheet",
    chains.length > 0 && paged(chains, 5, (page) => element("div", "", ...page.map((chain) => chainPanel(data, chain)))),
    groups.length > 0 && panel("likeliest", "The waits that are least like idle ones", groupTable(data, groups)));
  return { name: "answer", title: chains.length > 0 ? "Who waits for whom" : "Where to look", count: null, root };
}
