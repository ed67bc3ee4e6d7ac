// Finds one finding from another. Ids may collide, so findings are addressed by rank.

const WAIT_KINDS = ["partial-deadlock", "global-deadlock", "stranded", "stall"];
const FAULT_KINDS = ["send-on-closed", "double-close", "close-nil", "unlock-of-unlocked", "negative-waitgroup"];

/**
 * @param {PageData} data
 * @returns {Catalogue}
 */
function catalogueOf(data) {
  /** @type {(view: string, findings: Finding[]) => Entry[]} */
  const entriesOf = (view, findings) =>
    findings.map((finding, index) => ({ finding, rank: index + 1, address: `#${view}/${index + 1}` }));
  const live = entriesOf("findings", data.findings);
  const offline = entriesOf(data.summary ? "predictions" : "findings", data.offline?.findings ?? []);
  /** @type {Map<number, Entry>} */
  const waiters = new Map();
  for (const entry of live.filter(({ finding }) => isWait(finding))) {
    for (const goroutine of entry.finding.goroutines) {
      if (!waiters.has(goroutine)) waiters.set(goroutine, entry);
    }
  }
  return { data, live, offline, waiters };
}

/** @param {Finding} finding */
function isWait(finding) {
  return WAIT_KINDS.includes(finding.kind);
}

/** @param {Finding} finding */
function isFault(finding) {
  return FAULT_KINDS.includes(finding.kind);
}

/** @param {Finding} finding */
function isOffline(finding) {
  return finding.certainty === "possible";
}

/**
 * @param {Place} one
 * @param {Place} other
 */
function sameLine(one, other) {
  return one.line === other.line && one.file === other.file;
}

/**
 * The finding about a goroutine that another finding says is blocked.
 * @param {Catalogue} catalogue
 * @param {Finding} finding
 * @param {Related} related
 */
function entryBlockedAt(catalogue, finding, related) {
  if (related.role !== "blocked" && related.role !== "cycle") return undefined;
  // Each counterexample numbers its goroutines afresh.
  if (!isOffline(finding) && related.goroutine !== null) return catalogue.waiters.get(related.goroutine);
  return (isOffline(finding) ? catalogue.offline : catalogue.live)
    .find((entry) => isWait(entry.finding) && sameLine(entry.finding.site, related));
}

/**
 * @param {Catalogue} catalogue
 * @param {string | null | undefined} id
 */
function offlineEntry(catalogue, id) {
  return catalogue.offline.find((entry) => entry.finding.id === id);
}

/**
 * @param {Catalogue} catalogue
 * @param {string} id An offline finding's.
 */
function entriesPredictedBy(catalogue, id) {
  return catalogue.live.filter((entry) => entry.finding.predicted_by === id);
}

/**
 * @param {Entry[]} entries
 * @param {(finding: Finding) => number | null} measure
 */
function total(entries, measure) {
  return entries.reduce((sum, entry) => sum + (measure(entry.finding) ?? 0), 0);
}
