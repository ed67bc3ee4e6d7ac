// The offline verdicts beside the live ones.

/** The kinds of live finding that refute each property. The monitor does not watch the others. */
const REFUTING_KINDS = new Map([
  ["global-deadlock-freedom", ["global-deadlock"]],
  ["liveness", ["partial-deadlock", "global-deadlock", "stranded"]],
  ["channel-safety", ["send-on-closed", "double-close", "close-nil"]],
]);

/**
 * @param {CheckSummary | undefined} summary
 * @param {string} property
 */
function offlineCell(summary, property) {
  const verdict = summary?.properties[property];
  if (!summary || !verdict) return hint("not checked");
  /** @type {Record<typeof verdict, Tone>} */
  const tones = { holds: "good", fails: "possible", unknown: "plain" };
  return element("div", "", badge(tones[verdict], verdict),
    Object.hasOwn(summary.notes, property) && hint(summary.notes[property]));
}

/**
 * @param {Tone} tone
 * @param {string} verdict
 * @param {Entry | undefined} evidence
 * @param {string} linkText
 */
function verdictCell(tone, verdict, evidence, linkText) {
  return element("div", "", badge(tone, verdict), " ", evidence && linkTo(evidence, linkText));
}

/**
 * A run can refute a property but never show that it holds, so this is never green.
 * @param {Catalogue} catalogue
 * @param {string} property
 */
function liveCell({ data, live }, property) {
  const kinds = REFUTING_KINDS.get(property);
  if (!kinds || (data.command === "scan" && property === "channel-safety")) return hint("not watched");
  const entries = live.filter(({ finding }) => finding.counted && kinds.includes(finding.kind));
  const proven = entries.filter(({ finding }) => finding.certainty === "proven");
  if (proven.length > 0) return verdictCell("proven", "fails", proven[0], plural(proven.length, "proven finding"));
  if (entries.length > 0) return verdictCell("suspected", "suspected", entries[0], plural(entries.length, "finding"));
  if (property === "channel-safety" && data.summary?.events === 0) return hint("no events seen");
  return data.summary?.inconclusive ? badge("suspected", "inconclusive") : badge("plain", "no failure seen");
}

/** @param {Catalogue} catalogue */
function propertiesPanel(catalogue) {
  const { summary, offline } = catalogue.data;
  const properties = offline ? Object.keys(offline.summary.properties) : [...REFUTING_KINDS.keys()];
  const headings = ["Property", "Offline, over the model's runs", ...(summary ? ["Live, in this run"] : [])];
  return panel("properties", "Properties",
    table(headings, properties, (property) =>
      [property, offlineCell(offline?.summary, property), ...(summary ? [liveCell(catalogue, property)] : [])]),
    !offline && hint("There are no offline verdicts. They come with the model that --src or --model gives."));
}

/** @param {Entry | undefined} live */
function seenCell(live) {
  return verdictCell(live?.finding.certainty ?? "plain", "seen", live, `finding ${live?.rank}`);
}

/** @param {Catalogue} catalogue */
function predictionsPanel(catalogue) {
  const { data } = catalogue;
  if (!data.summary || !data.offline) return null;
  const predicted = data.summary.predictions.map(({ id, kind, site, seen }) => {
    const live = entriesPredictedBy(catalogue, id).at(0);
    return () => [
      kind,
      placeLabel(data, site),
      verdictCell("possible", "predicted", offlineEntry(catalogue, id), "counterexample"),
      seen ? seenCell(live) : badge("plain", "not seen"),
    ];
  });
  const unforeseen = catalogue.live
    .filter(({ finding }) => finding.certainty === "proven" && !finding.predicted_by)
    .map((live) => () =>
      [live.finding.kind, placeLabel(data, live.finding.site), badge("plain", "not predicted"), seenCell(live)]);
  const rows = [...predicted, ...unforeseen];
  return rows.length > 0 && panel("predictions", "Finding by finding",
    table(["Kind", "Place", "Offline", "Live"], rows, (drawCells) => drawCells()));
}

/**
 * @param {PageData} data
 * @param {CheckSummary} summary
 */
function coveragePanel(data, summary) {
  const { held, failed, unknown } = summary.fragments;
  const reasons = Object.entries(summary.unknown_reasons).sort(([, one], [, other]) => other - one);
  return panel("coverage", "What the offline check covered",
    definitions("facts", [
      ["Fragments", `${formatNumber(held)} held, ${formatNumber(failed)} failed, ${formatNumber(unknown)} unknown`],
      ["States", formatNumber(summary.states)],
      ["Counts", summary.parameters],
      ["Bound", summary.k !== null && `k = ${summary.k}`],
      ["Meanings", summary.classic && "classic"],
    ]),
    reasons.length > 0 &&
      table(["Why unknown", "Fragments"], reasons, ([reason, count]) => [reason, formatNumber(count)]),
    summary.unknown_fragments.length > 0 && table(["Unknown fragment", "Place", "Reason"], summary.unknown_fragments,
      ({ name, site, reason }) => [name, element("code", "", formatPlace(data, site)), reason]));
}

/** @param {LiveSummary} summary */
function sheddingPanel({ tracing }) {
  return tracing !== null && tracing.shed.length > 0 && panel("shedding", "Probes shed to keep to the budget",
    table(["Operation", "Call sites still traced"], tracing.shed, ({ operation, sites, traced_sites: traced }) =>
      [operation, `${formatNumber(traced)} of ${formatNumber(sites)}`]));
}

/**
 * @param {Catalogue} catalogue
 * @returns {View}
 */
function verdictsView(catalogue) {
  const { data } = catalogue;
  const root = element("main", "sheet", propertiesPanel(catalogue), predictionsPanel(catalogue),
    data.offline && coveragePanel(data, data.offline.summary), data.summary && sheddingPanel(data.summary));
  return { name: "verdicts", title: "Verdicts", count: null, root };
}
