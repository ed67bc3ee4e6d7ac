// The groups of goroutines of which nothing was proved, the likeliest trouble first.

/** @param {UnprovenGroup} group */
function isFolded(group) {
  return group.standing !== "suspect" && group.standing !== "waiting";
}

/**
 * @param {PageData} data
 * @param {UnprovenGroup} group
 */
function drawGroupDetails(data, group) {
  const labels = Object.entries(group.labels).map(([key, values]) => `${key}=${values.join(", ")}`);
  return element("div", "",
    element("p", "", capitalized(group.rank_reason)),
    group.peers.length > 0 && hint(`peer ${group.peers.join(", ")}`),
    labels.length > 0 && hint(`label ${labels.join("; ")}`),
    ...group.related.map((related) => hint(`${related.message}: ${formatPlace(data, related)}`)),
    hint(`No proof: ${group.why}`),
    group.route.length > 0 && hint(`by way of ${group.route.join(" → ")}`));
}

/**
 * @param {PageData} data
 * @param {UnprovenGroup[]} groups
 */
function groupTable(data, groups) {
  return table(["Goroutines", "State", "Place", "Why it is ranked here"], groups, (group) => [
    element("div", "", `${formatNumber(group.count)} `,
      group.growth > 0 && badge("suspected", `+${formatNumber(group.growth)}`)),
    element("div", "", group.state,
      (group.waited_ms ?? 0) >= 1000 && hint(`at least ${formatDuration((group.waited_ms ?? 0) / 1000)}`)),
    element("figure", "excerpt plain", placeLabel(data, group.site), drawLines(data, group.site, 0),
      group.created_at && hint(`started at ${formatPlace(data, group.created_at)}`),
      group.stack.length > 0 && expandable("stack", "Stack", () => drawStack(data, group.stack, group.site))),
    drawGroupDetails(data, group),
  ]);
}

/**
 * @param {PageData} data
 * @param {UnprovenGroup[]} groups
 * @returns {View}
 */
function unprovenView(data, groups) {
  const root = element("main", "sheet", panel("unproven", "Waiting, but not proven stuck",
    hint("These are not findings: most waits are healthy. The likeliest trouble comes first."), groupTable(data, groups)));
  return { name: "waiting", title: "Waiting, not proven", count: groups.length, root };
}
