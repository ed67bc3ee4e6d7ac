// How a finding's count rose.

/** @param {Finding} finding */
function growthChart({ counts }) {
  if (counts.length < 2) return null;
  const [width, height, top, bottom] = [360, 104, 18, 86];
  const [start, end] = [counts[0][0], counts[counts.length - 1][0]];
  const peak = counts.reduce((most, [, count]) => Math.max(most, count), 1);
  // A margin on the right gives the last count a step of its own.
  const xOf = (/** @type {number} */ seconds) => ((seconds - start) / (end - start || 1)) * (width - 16);
  const yOf = (/** @type {number} */ count) => bottom - (count / peak) * (bottom - top);
  const steps = counts.map(([seconds, count]) => `H${xOf(seconds)}V${yOf(count)}`).join("");
  const outline = `M0 ${yOf(counts[0][1])}${steps}H${width}`;
  return diagram("growth", "The count over time", { width, height },
    shape("path", { class: "area", d: `${outline}V${bottom}H0Z` }),
    shape("path", { class: "outline", d: outline }),
    shape("text", { class: "faint end", x: width, y: 8 }, formatNumber(peak)),
    shape("text", { class: "faint", x: 0, y: bottom + 11 }, formatDuration(start)),
    shape("text", { class: "faint end", x: width, y: bottom + 11 }, formatDuration(end)));
}
