// The ranked list beside the selected finding. Only the rows in sight are in the document.

const ROW_HEIGHT = 78;
const SPARE_ROWS = 4;

/** @type {Map<string, (entry: Entry) => number>} */
const ORDERS = new Map([
  ["harm", (entry) => -entry.rank],
  ["count", (entry) => entry.finding.count],
  ["growth", (entry) => entry.finding.growth_per_minute],
  ["pinned", (entry) => entry.finding.pinned_bytes ?? -1],
]);

/**
 * @param {PageData} data
 * @param {Finding} finding
 */
function searchableText(data, finding) {
  const places = [finding.site, ...finding.stack, ...(finding.created_at ? [finding.created_at] : [])];
  return [
    finding.id, finding.kind, finding.proof, finding.operation, finding.headline, finding.message,
    ...places.map((place) => `${formatPlace(data, place)} ${place.function}`),
    ...Object.entries(finding.labels).flatMap(([key, values]) => values.map((value) => `${key}=${value}`)),
  ].join(" ").toLowerCase();
}

/**
 * @param {string} name
 * @param {[value: string, text: string][]} choices
 */
function menu(name, choices) {
  const made = element("select", "", ...choices.map(([value, text]) =>
    Object.assign(element("option", "", text), { value })));
  setAttributes(made, { name, "aria-label": capitalized(name) });
  return made;
}

/**
 * @param {"kind" | "certainty"} field
 * @param {Entry[]} entries
 */
function filterMenu(field, entries) {
  const values = [...new Set(entries.map((entry) => entry.finding[field]))].sort();
  return menu(field, ["", ...values].map((value) => [value, value || `Any ${field}`]));
}

/** @param {Finding} finding */
function harmOf(finding) {
  if (isOffline(finding)) return [finding.persistence, finding.ignored && "ignored"].filter(Boolean).join(" · ");
  const pinned = finding.pinned_bytes && formatBytes(finding.pinned_bytes);
  return [plural(finding.count, "goroutine"), formatGrowth(finding), pinned, finding.persistence]
    .filter(Boolean).join(" · ");
}

class FindingList {
  /**
   * @param {PageData} data
   * @param {Entry[]} entries
   * @param {(entry: Entry | undefined) => void} onSelect
   */
  constructor(data, entries, onSelect) {
    this.entries = entries;
    this.onSelect = onSelect;
    this.texts = entries.map((entry) => searchableText(data, entry.finding));
    this.shown = entries;
    /** @type {Entry | undefined} */
    this.selected = undefined;

    this.search = element("input", "");
    setAttributes(this.search, { type: "search", name: "filter", "aria-label": "Filter" });
    this.search.placeholder = "Filter by function, file, label or id  ( / )";
    this.kind = filterMenu("kind", entries);
    this.certainty = filterMenu("certainty", entries);
    this.order = menu("order", [...ORDERS.keys()].map((order) => [order, `By ${order}`]));
    this.tally = element("p", "tally");
    this.tally.setAttribute("role", "status");
    this.rows = element("div", "rows");
    this.viewport = element("div", "viewport", this.rows);
    setAttributes(this.viewport, { role: "listbox", tabindex: 0, "aria-label": "Findings" });
    const controls = element("div", "controls", this.search, this.kind, this.certainty, this.order);
    this.root = element("aside", "list", controls, this.viewport, this.tally);

    controls.addEventListener("input", (event) => {
      this.refilter();
      const keep = event.target !== this.order && this.selected && this.shown.includes(this.selected);
      this.select(keep ? this.selected : this.shown[0]);
    });
    this.viewport.addEventListener("scroll", () => this.drawRows());
    new ResizeObserver(() => this.drawRows()).observe(this.viewport);
    this.refilter();
  }

  refilter() {
    const words = this.search.value.toLowerCase().split(/\s+/);
    const weigh = ORDERS.get(this.order.value) ?? (() => 0);
    this.shown = this.entries
      .filter(({ finding }, index) => ["", finding.kind].includes(this.kind.value) &&
        ["", finding.certainty].includes(this.certainty.value) &&
        words.every((word) => this.texts[index].includes(word)))
      .sort((one, other) => weigh(other) - weigh(one));
    this.rows.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    this.tally.textContent = `${formatNumber(this.shown.length)} of ${plural(this.entries.length, "finding")}`;
  }

  /**
   * Selects a finding that a link leads to, even if the filters hide it.
   * @param {Entry} entry
   */
  reveal(entry) {
    if (!this.shown.includes(entry)) {
      this.search.value = this.kind.value = this.certainty.value = "";
      this.refilter();
    }
    this.select(entry);
  }

  /** @param {Entry | undefined} entry */
  select(entry) {
    this.selected = entry;
    if (entry) {
      const top = this.shown.indexOf(entry) * ROW_HEIGHT;
      const { scrollTop, clientHeight } = this.viewport;
      this.viewport.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    }
    this.drawRows();
    this.onSelect(entry);
  }

  drawRows() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const inSight = this.shown.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    this.rows.replaceChildren(...inSight.map((entry, offset) => this.drawRow(entry, first + offset)));
    this.viewport.setAttribute("aria-activedescendant", this.selected ? `row-${this.selected.rank}` : "");
  }

  /**
   * @param {Entry} entry
   * @param {number} position
   */
  drawRow(entry, position) {
    const { finding } = entry;
    const row = element("div", `row ${finding.certainty}`,
      element("span", "rank", String(entry.rank)),
      element("strong", "", lastSegment(finding.site.function) || finding.kind),
      badge(finding.certainty, finding.certainty),
      element("span", "where", `${finding.kind} · ${briefPlace(finding.site)}`),
      element("span", "harm", harmOf(finding)));
    setAttributes(row, {
      id: `row-${entry.rank}`,
      role: "option",
      "aria-selected": String(entry === this.selected),
      "aria-posinset": position + 1,
      "aria-setsize": this.shown.length,
    });
    Object.assign(row.style, { top: `${position * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    row.addEventListener("click", () => this.select(entry));
    return row;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement) return;
    const typing = target === this.search;
    if (key === "/" && !typing) {
      event.preventDefault();
      this.search.focus();
      return;
    }
    // Elsewhere these keys move the caret, or scroll the detail.
    const inList = target === this.viewport || target === document.body;
    const page = Math.max(Math.floor(this.viewport.clientHeight / ROW_HEIGHT), 1);
    const distance = new Map(Object.entries({
      ...(typing ? {} : { j: 1, k: -1 }),
      ...(typing || inList ? { ArrowDown: 1, ArrowUp: -1 } : {}),
      ...(inList ? { PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity } : {}),
    })).get(key);
    if (distance === undefined || !this.selected) return;
    event.preventDefault();
    const position = this.shown.indexOf(this.selected) + distance;
    this.select(this.shown[Math.max(Math.min(position, this.shown.length - 1), 0)]);
  }
}

/**
 * @param {Catalogue} catalogue
 * @param {string} name
 * @param {Entry[]} entries At least one.
 * @returns {View}
 */
function listView(catalogue, name, entries) {
  const detail = element("article", "detail");
  detail.tabIndex = 0;
  /** @type {Entry | undefined} */
  let drawn;
  const list = new FindingList(catalogue.data, entries, (entry) => {
    if (entry && entry === drawn) return;
    drawn = entry;
    detail.replaceChildren(entry ? drawDetail(catalogue, entry) : hint("No finding matches the filters."));
    detail.scrollTop = 0;
    scrollDiagramsToFocus(detail);
    if (entry) history.replaceState(null, "", entry.address);
  });
  return {
    name,
    title: capitalized(name),
    count: entries.length,
    root: element("main", "split", list.root, detail),
    show(rank) {
      // Leaving the document has reset the diagrams' scrolling.
      drawn = undefined;
      list.reveal(entries[rank - 1] ?? list.selected ?? entries[0]);
    },
    onKey: (event) => list.onKey(event),
  };
}
