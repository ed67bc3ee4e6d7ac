// Numbers, times and places as the reader sees them.

/** @param {number} value */
function formatNumber(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** @param {number} seconds */
function formatDuration(seconds) {
  if (seconds < 1) return `${formatNumber(seconds * 1000)} ms`;
  if (seconds < 120) return `${formatNumber(seconds)} s`;
  return seconds < 7200 ? `${formatNumber(seconds / 60)} min` : `${formatNumber(seconds / 3600)} h`;
}

/** @param {Finding} finding */
function formatGrowth(finding) {
  return finding.growth_per_minute > 0 ? `+${formatNumber(finding.growth_per_minute)}/min` : null;
}

/** @param {string} isoTime */
function formatTime(isoTime) {
  return isoTime.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC");
}

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {string} folder
 * @param {string} file
 */
function pathWithin(folder, file) {
  const prefix = folder.endsWith("/") ? folder : `${folder}/`;
  return prefix !== "/" && file.startsWith(prefix) ? file.slice(prefix.length) : null;
}

/**
 * @param {PageData} data
 * @param {string} file
 */
function shortPath(data, file) {
  return pathWithin(data.goroot, file)?.replace(/^src\//, "") ?? pathWithin(data.base, file) ?? file;
}

/**
 * @param {PageData} data
 * @param {Place} place
 */
function formatPlace(data, place) {
  return place.file ? `${shortPath(data, place.file)}:${place.line}` : "an unknown place";
}

/**
 * For diagrams and rows, which have no room for folders.
 * @param {Place} place
 */
function briefPlace(place) {
  return place.file ? `${lastSegment(place.file)}:${place.line}` : "";
}

/** @param {string} path A file's, or a function's with its package. */
function lastSegment(path) {
  // Type arguments may hold slashes of their own.
  const typeArguments = path.endsWith(".go") ? -1 : path.indexOf("[");
  return path.slice(path.lastIndexOf("/", typeArguments < 0 ? path.length : typeArguments) + 1);
}

/**
 * @param {PageData} data
 * @param {Place} place
 */
function placeLabel(data, place) {
  return element("span", "place", element("code", "", formatPlace(data, place)),
    place.function !== "" && element("span", "function", ` in ${place.function}`));
}
