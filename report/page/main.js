// Reads the data, and shows the view that the URL's fragment names, such as #findings/3.

/** @param {Catalogue} catalogue */
function viewsOf(catalogue) {
  const { data, live, offline } = catalogue;
  const findings = data.summary ? live : offline;
  const views = findings.length > 0 ? [listView(catalogue, "findings", findings)] : [];
  const answer = data.summary && answerView(data, data.summary);
  // A finding has its own chain drawn.
  const leads = data.summary?.chains.some((chain) => !chain.proven) || !findings.some(({ finding }) => finding.counted);
  if (answer) views.splice(leads ? 0 : views.length, 0, answer);
  views.push(verdictsView(catalogue));
  if (data.summary && offline.length > 0) views.push(listView(catalogue, "predictions", offline));
  if (data.summary?.unproven.length) views.push(unprovenView(data, data.summary.unproven));
  return views;
}

/** @param {View} view */
function drawTab(view) {
  const tab = element("a", "", view.title, view.count !== null && element("span", "count", formatNumber(view.count)));
  tab.href = `#${view.name}`;
  return tab;
}

function startPage() {
  /** @type {PageData} */
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const catalogue = catalogueOf(data);
  const views = viewsOf(catalogue);
  const tabs = views.map(drawTab);
  let current = views[0];
  document.title = printable(`${lastSegment(data.program)} · chanwatch ${data.command}`);
  document.body.append(drawHeader(catalogue, element("nav", "", ...tabs)), current.root);

  function followAddress() {
    const [name, rank] = location.hash.slice(1).split("/");
    const next = views.find((view) => view.name === name) ?? views[0];
    if (next !== current) current.root.replaceWith(next.root);
    current = next;
    tabs.forEach((tab, index) => tab.setAttribute("aria-current", String(views[index] === current)));
    current.show?.(Number(rank));
  }

  window.addEventListener("hashchange", followAddress);
  document.addEventListener("keydown", (event) => current.onKey?.(event));
  followAddress();
}

document.addEventListener("DOMContentLoaded", startPage);
