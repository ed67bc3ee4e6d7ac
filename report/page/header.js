// The overall verdict, and the figures that it rests on.

/** @typedef {{tone: Tone, title: string, detail: string}} Verdict */

/**
 * @param {Catalogue} catalogue
 * @param {LiveSummary} summary
 * @returns {Verdict}
 */
function liveVerdict(catalogue, summary) {
  const counted = catalogue.live.filter(({ finding }) => finding.counted);
  const proven = counted.filter(({ finding }) => finding.certainty === "proven");
  const suspected = counted.length - proven.length;
  if (proven.length > 0) {
    // A global deadlock may count the goroutines of earlier findings again.
    const waits = proven.map(({ finding }) => finding).filter(isWait);
    const stuck = new Set(waits.flatMap(({ kind, goroutines }) => (kind === "stranded" ? [] : goroutines))).size;
    const stranded = new Set(waits.flatMap(({ goroutines }) => goroutines)).size - stuck;
    const faults = proven.filter(({ finding }) => isFault(finding)).length;
    const strays = total(proven, (finding) => (finding.kind === "protocol-violation" ? finding.count : 0));
    const harms = [
      stuck > 0 && `${plural(stuck, "goroutine")} will never wake`,
      stranded > 0 && `${plural(stranded, "goroutine")} ${stranded === 1 ? "is" : "are"} stuck until shutdown`,
      faults > 0 && `${plural(faults, "channel operation")} panicked`,
      strays > 0 && `${plural(strays, "goroutine")} left the protocol`,
    ];
    return {
      tone: "proven",
      title: harms.filter(Boolean).join(", and ") || plural(proven.length, "finding"),
      detail: plural(proven.length, "proven finding") + (suspected > 0 ? `, ${formatNumber(suspected)} suspected` : ""),
    };
  }
  if (summary.chains.length > 0) {
    const held = summary.chains.reduce((sum, chain) => sum + chain.waiting, 0);
    return { tone: "suspected", title: `${plural(held, "goroutine")} ${held === 1 ? "is" : "are"} held up`, detail: "Nothing was proven" };
  }
  const piled = total(catalogue.live, (finding) =>
    (finding.kind === "pile-up" && summary.piling_up.includes(finding.id) ? finding.count : 0));
  if (piled > 0) {
    return { tone: "suspected", title: `${plural(piled, "goroutine")} have piled up`, detail: "Nothing was proven" };
  }
  if (summary.inconclusive) {
    return { tone: "suspected", title: "Inconclusive", detail: "No verdict could be taken, so nothing is ruled out" };
  }
  if (suspected > 0) {
    return { tone: "suspected", title: plural(suspected, "suspected finding"), detail: "Nothing was proven" };
  }
  const waiting = summary.unproven.reduce((sum, group) => sum + (group.standing === "moving" ? 0 : group.count), 0);
  return {
    // A note, such as that the trace is cut, means that something may have been missed.
    tone: catalogue.data.notes.length > 0 ? "plain" : "good",
    title: "No findings",
    detail: waiting > 0 ? `${plural(waiting, "goroutine")} waiting, but not proven stuck` : "Nothing was proven stuck",
  };
}

/**
 * @param {CheckSummary} summary
 * @returns {Verdict}
 */
function offlineVerdict(summary) {
  if (summary.findings > 0) {
    const title = plural(summary.findings, "possible finding");
    return { tone: "possible", title, detail: "From runs of the model, not of the program" };
  }
  const { held, failed, unknown } = summary.fragments;
  const verdicts = Object.values(summary.properties);
  if (held + failed === 0 && (unknown > 0 || verdicts.every((verdict) => verdict === "unknown"))) {
    return { tone: "suspected", title: "Inconclusive", detail: "No fragment was decided, so nothing is ruled out" };
  }
  if (unknown === 0 && verdicts.every((verdict) => verdict === "holds")) {
    return { tone: "good", title: "No findings", detail: "Every property holds" };
  }
  const detail = unknown > 0 ? `${plural(unknown, "fragment")} could not be decided` : "Not every property holds";
  return { tone: "plain", title: "No findings", detail };
}

/**
 * @param {Catalogue} catalogue
 * @param {LiveSummary} summary
 */
function liveFigures(catalogue, summary) {
  // A stall may be about the same goroutines as a later proof.
  const pinned = total(catalogue.live, (finding) => (finding.kind === "stall" ? 0 : finding.pinned_bytes));
  return definitions("figures", [
    ["Goroutines", formatNumber(summary.goroutines)],
    ["Lingering", summary.lingering > 0 && plural(summary.lingering, "finding")],
    ["Pinned", pinned > 0 && formatBytes(pinned)],
    ["Watched", summary.watched_seconds > 0 && formatDuration(summary.watched_seconds)],
    ["Events", catalogue.data.command !== "scan" && formatNumber(summary.events)],
    ["Dropped", summary.dropped > 0 && formatNumber(summary.dropped)],
    ["Longest pause", summary.pauses > 0 && formatDuration(summary.max_pause_ms / 1000)],
    ["Model", summary.model],
  ]);
}

/** @param {CheckSummary} summary */
function offlineFigures(summary) {
  return definitions("figures", [
    ["Fragments held", formatNumber(summary.fragments.held)],
    ["Failed", formatNumber(summary.fragments.failed)],
    ["Unknown", formatNumber(summary.fragments.unknown)],
    ["States", formatNumber(summary.states)],
    ["Ignored findings", summary.ignored > 0 && formatNumber(summary.ignored)],
    ["Findings not shown", summary.hidden > 0 && formatNumber(summary.hidden)],
  ]);
}

/** @param {PageData} data */
function warningsOf({ notes, summary }) {
  const warnings = [...notes];
  if (summary?.inconclusive) warnings.unshift(`Inconclusive: ${summary.inconclusive}`);
  if (summary?.model === "differs") {
    warnings.push(`The model differs from the binary in ${plural(summary.differing_functions, "function")}.`);
  }
  return warnings;
}

/**
 * @param {Catalogue} catalogue
 * @param {HTMLElement} tabs
 */
function drawHeader(catalogue, tabs) {
  const { data } = catalogue;
  const checked = data.offline?.summary;
  const verdict = data.summary ? liveVerdict(catalogue, data.summary) : checked && offlineVerdict(checked);
  const figures = data.summary ? liveFigures(catalogue, data.summary) : checked && offlineFigures(checked);
  const warnings = warningsOf(data).map((warning) => element("li", "", warning));
  return element("header", "",
    element("div", "masthead",
      element("strong", "", "chanwatch"),
      element("code", "", `${data.command} ${shortPath(data, data.program)}`),
      element("time", "", formatTime(data.written))),
    element("div", "overview",
      verdict && element("div", `verdict ${verdict.tone}`, element("h1", "", verdict.title), hint(verdict.detail)),
      figures),
    warnings.length > 0 && element("ul", "warnings suspected", ...warnings),
    tabs);
}
