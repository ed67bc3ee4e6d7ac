// Source excerpts, with the line in question marked.

/**
 * @param {PageData} data
 * @param {string} file
 * @param {number} line
 */
function sourceLine(data, file, line) {
  return Object.hasOwn(data.sources, file) ? data.sources[file][line]?.replaceAll("\t", "    ").trimEnd() : undefined;
}

/**
 * @param {PageData} data
 * @param {Place} place
 * @param {number} context How many lines to show on each side.
 */
function drawLines(data, place, context) {
  if (sourceLine(data, place.file, place.line) === undefined) return null;
  const lines = [];
  for (let number = place.line - context; number <= place.line + context; number++) {
    const text = sourceLine(data, place.file, number);
    if (text !== undefined) lines.push({ number, text });
  }
  const indent = Math.min(...lines.filter(({ text }) => text).map(({ text }) => text.search(/[^ ]/)));
  return element("pre", "", element("code", "", ...lines.map(({ number, text }) =>
    element("span", number === place.line ? "line marked" : "line",
      element("span", "number", String(number)), text.slice(indent)))));
}

/**
 * @param {Catalogue} catalogue
 * @param {Finding} finding
 * @param {Related} related
 */
function drawRelated(catalogue, finding, related) {
  const other = entryBlockedAt(catalogue, finding, related);
  return element("figure", "excerpt related plain",
    element("figcaption", "",
      element("span", "", related.message, " ",
        other !== undefined && other.finding !== finding && linkTo(other, `(finding ${other.rank})`)),
      placeLabel(catalogue.data, related)),
    drawLines(catalogue.data, related, related.role === "made" || related.role === "counterpart" ? 0 : 1));
}

/**
 * @param {Catalogue} catalogue
 * @param {Finding} finding
 */
function sourcePanel(catalogue, finding) {
  const { data } = catalogue;
  const { created_at: creator, site } = finding;
  return panel("source", "Source",
    element("figure", `excerpt site ${finding.certainty}`,
      element("figcaption", "", placeLabel(data, site)),
      drawLines(data, site, 3) ?? hint("The source of this line was not at hand when the report was written.")),
    paged(finding.related, 8, (page) =>
      element("div", "", ...page.map((related) => drawRelated(catalogue, finding, related)))),
    creator && element("figure", "excerpt creator plain",
      element("figcaption", "", element("span", "", "the goroutine was started here"), placeLabel(data, creator)),
      drawLines(data, creator, 0)));
}
