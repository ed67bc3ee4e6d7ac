// Everything about the selected finding.

const PROOFS = new Map([
  ["unreachable", "Nothing that can run holds the channel or lock."],
  ["no-counterpart", "Live code holds it, but can never perform the matching operation."],
  ["shutdown-only", "Its counterpart is gone, and only a shutdown can release it."],
  ["nil-channel", "By the rules of the language, nothing can release it."],
  ["empty-select", "By the rules of the language, nothing can release it."],
  ["observed", "A probe saw it happen."],
]);

const PERSISTENCES = new Map([
  ["piles-up", "one call can leave goroutines without end"],
  ["abandoned", "each call can leave a goroutine"],
  ["lingers", "lasts as long as the process"],
]);

/** @param {Finding} finding */
function groundsOf(finding) {
  if (finding.certainty === "proven") return PROOFS.get(finding.proof) ?? "";
  if (finding.kind === "pile-up") return "Not proven: this rests on how their number has grown.";
  if (finding.certainty === "suspected") return "Not proven: it may yet move on.";
  if (finding.kind === "property-violation") return "This is a run of the model, which follows the program's data.";
  return "Not proven: this is a run of the model, where a branch on outside data may go either way.";
}

/** @param {Entry} entry */
function drawHeading({ finding, rank }) {
  const live = !isOffline(finding);
  return element("div", "heading",
    element("div", "tags",
      badge(finding.certainty, finding.certainty),
      badge("plain", finding.kind),
      finding.root_cause && badge("plain", "root cause"),
      finding.cycle.length > 0 && badge("plain", `cycle of ${formatNumber(finding.cycle.length)}`),
      live && finding.persistence === "lingers" && badge("plain", "lingers"),
      finding.at_exit && badge("plain", "at exit"),
      Boolean(finding.ignored) && badge("plain", "ignored"),
      element("code", "id", `#${rank} · ${finding.id}`)),
    element("h2", "", capitalized(finding.headline)),
    element("p", "why", `Why: ${finding.message}. `, element("span", "hint", groundsOf(finding))),
    finding.chain && element("p", "why", `${capitalized(finding.chain)}.`),
    definitions("facts", [
      ["Operation", finding.operation],
      ["Proof", finding.proof],
      ["Growth", formatGrowth(finding)],
      ["Pinned", finding.pinned_bytes !== null && formatBytes(finding.pinned_bytes)],
      ["Waited", finding.waited_ms ? `at least ${formatDuration(finding.waited_ms / 1000)}` : null],
      ["Found", live && formatTime(finding.time)],
      ["Cost", PERSISTENCES.get(finding.persistence ?? "")],
      ["When", finding.assuming],
      ["Ignored because", finding.ignored],
    ]));
}

/**
 * @param {PageData} data
 * @param {Place[]} stack
 * @param {Place} site
 */
function drawStack(data, stack, site) {
  /** @param {Place} frame */
  const styleOf = (frame) => {
    if (sameLine(frame, site)) return "site";
    return pathWithin(data.goroot, frame.file) === null ? "" : "standard";
  };
  return paged(stack, 30, (frames) => element("ol", "", ...frames.map((frame) => element("li", styleOf(frame),
    element("code", "", frame.function), element("code", "hint", formatPlace(data, frame))))));
}

/** @param {Finding} finding */
function goroutinesPanel(finding) {
  const labels = Object.entries(finding.labels).flatMap(([key, values]) => values.map((value) => `${key}=${value}`));
  return !isOffline(finding) && panel("goroutines", plural(finding.count, "goroutine"),
    growthChart(finding),
    paged(finding.goroutines, 100, (ids) => element("p", "", element("span", "hint", "Ids "),
      element("code", "ids", ids.join(" ")))),
    labels.length > 0 && element("h3", "", "pprof labels"),
    paged(labels, 40, (page) => element("div", "labels", ...page.map((label) => element("code", "", label)))));
}

/**
 * @param {Entry} entry
 * @param {string} invitation
 */
function drawCounterpart(entry, invitation) {
  const { certainty, headline, message } = entry.finding;
  return element("p", "", badge(certainty, certainty), ` ${capitalized(headline)}: ${message}. `,
    linkTo(entry, invitation));
}

/**
 * What the model checker said of a live finding, or what the run made of an offline one.
 * @param {Catalogue} catalogue
 * @param {Finding} finding
 */
function predictionPanel(catalogue, finding) {
  if (!catalogue.data.summary || !catalogue.data.offline) return null;
  if (isOffline(finding)) {
    const seen = entriesPredictedBy(catalogue, finding.id);
    return panel("prediction", "Live verdict", seen.length === 0 && hint("Not seen while the program was watched."),
      paged(seen, 5, (page) => element("div", "", ...page.map((entry) => drawCounterpart(entry, "See the finding")))));
  }
  const predicted = offlineEntry(catalogue, finding.predicted_by);
  return panel("prediction", "Offline verdict", predicted ? drawCounterpart(predicted, "See the counterexample")
    : hint(finding.predicted_by ? `Predicted by ${finding.predicted_by}.` : "The offline check did not predict this."));
}

/**
 * @param {Catalogue} catalogue
 * @param {Entry} entry
 */
function drawDetail(catalogue, entry) {
  const { data } = catalogue;
  const { finding } = entry;
  const isLasso = finding.kind === "property-violation" && finding.proof !== "future";
  const automaton = !isLasso && automatonPanel(data, finding);
  /** @param {Child[]} panels */
  const band = (...panels) => panels.some(Boolean) && element("div", "band", ...panels);
  return element("div", finding.certainty,
    drawHeading(entry),
    band(sourcePanel(catalogue, finding), waitForPanel(catalogue, entry)),
    band(isLasso ? lassoPanel(data, finding) : sequencePanel(data, finding)),
    band(predictionPanel(catalogue, finding)),
    band(finding.stack.length > 0 && panel("stack", "Stack", drawStack(data, finding.stack, finding.site)),
      goroutinesPanel(finding)),
    automaton && expandable("automaton", "The automaton of each frame", () => automaton));
}
