// Every string enters the document through these functions, and so as text.

const LONGEST_TEXT = 2000;
const INVISIBLE_CHARACTERS = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/**
 * Spells out the characters that would hide or reorder text, and cuts what is too long to read.
 * @param {string} text
 */
function printable(text) {
  const kept = text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
  return kept.replace(INVISIBLE_CHARACTERS, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const digits = code.toString(16);
    if (code < 0x80) return `\\x${digits.padStart(2, "0")}`;
    return code <= 0xffff ? `\\u${digits.padStart(4, "0")}` : `\\U${digits.padStart(8, "0")}`;
  });
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function addChildren(parent, children) {
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? printable(child) : child);
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  addChildren(made, children);
  return made;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes Never text from the data.
 * @param {Child[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(made, attributes);
  addChildren(made, children);
  return made;
}

/**
 * @param {Element} target
 * @param {Record<string, string | number>} attributes
 */
function setAttributes(target, attributes) {
  for (const [key, value] of Object.entries(attributes)) target.setAttribute(key, String(value));
}

/**
 * @param {Entry} entry
 * @param {Child[]} children
 */
function linkTo(entry, ...children) {
  const link = element("a", "", ...children);
  link.href = entry.address;
  return link;
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
function badge(tone, text) {
  return element("span", `badge ${tone}`, text);
}

/** @param {string} text */
function hint(text) {
  return element("p", "hint", text);
}

/**
 * @param {string} className
 * @param {string} title
 * @param {Child[]} children
 */
function panel(className, title, ...children) {
  return element("section", `panel ${className}`, element("h3", "", title), ...children);
}

/**
 * @param {string} className
 * @param {string} title
 * @param {() => Node} draw Called when it is first opened.
 */
function expandable(className, title, draw) {
  const made = element("details", className, element("summary", "", title));
  made.addEventListener("toggle", () => {
    made.append(draw());
    scrollDiagramsToFocus(made);
  }, { once: true });
  return made;
}

/**
 * @param {string} text
 * @param {() => void} onClick
 */
function button(text, onClick) {
  const made = element("button", "", text);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Leaves out the terms that have no value.
 * @param {string} className
 * @param {[string, Child][]} pairs
 */
function definitions(className, pairs) {
  const given = pairs.filter(([, value]) => value);
  return element("dl", className, ...given.map(([term, value]) =>
    element("div", "", element("dt", "", term), element("dd", "", value))));
}

/**
 * Draws one page of the items at a time, which bounds the document however many there are.
 * @template Item
 * @param {Item[]} items
 * @param {number} pageSize
 * @param {(page: Item[]) => Node} draw
 */
function paged(items, pageSize, draw) {
  const content = element("div", "", draw(items.slice(0, pageSize)));
  if (items.length <= pageSize) return content;
  const lastPage = Math.ceil(items.length / pageSize) - 1;
  const range = element("span", "");
  const [first, previous] = [button("First", () => turnTo(0)), button("Previous", () => turnTo(current - 1))];
  const [next, last] = [button("Next", () => turnTo(current + 1)), button("Last", () => turnTo(lastPage))];
  let current = 0;

  /** @param {number} page */
  function turnTo(page) {
    current = page;
    const end = Math.min((page + 1) * pageSize, items.length);
    content.replaceChildren(draw(items.slice(page * pageSize, end)));
    range.textContent = `${formatNumber(page * pageSize + 1)}–${formatNumber(end)} of ${formatNumber(items.length)}`;
    first.disabled = previous.disabled = page === 0;
    next.disabled = last.disabled = page === lastPage;
  }

  turnTo(0);
  return element("div", "", content, element("div", "pager", range, first, previous, next, last));
}

/**
 * @template Item
 * @param {string[]} headings
 * @param {Item[]} items
 * @param {(item: Item) => Child[]} cellsOf
 */
function table(headings, items, cellsOf) {
  return paged(items, 50, (page) => element("table", "",
    element("thead", "", element("tr", "", ...headings.map((heading) => element("th", "", heading)))),
    element("tbody", "", ...page.map((item) =>
      element("tr", "", ...cellsOf(item).map((cell) => element("td", "", cell)))))));
}
