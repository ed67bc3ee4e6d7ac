// The largest groups of waiting goroutines of which nothing was proved.

/**
 * @param {PageData} data
 * @param {UnprovenGroup[]} groups
 * @returns {View}
 */
function unprovenView(data, groups) {
  const root = element("main", "sheet", panel("unproven", "Waiting, but not proven stuck",
    hint("These are not findings: most waits are healthy. A group that keeps growing deserves a look."),
    table(["Goroutines", "State", "Place", "Why there is no proof"], groups, (group) => [
      element("div", "", `${formatNumber(group.count)} `,
        group.growth > 0 && badge("suspected", `+${formatNumber(group.growth)}`)),
      group.state,
      element("figure", "excerpt plain", placeLabel(data, group.site), drawLines(data, group.site, 0),
        group.created_at && hint(`started at ${formatPlace(data, group.created_at)}`)),
      element("div", "", group.why, group.route.length > 0 && hint(`by way of ${group.route.join(" → ")}`)),
    ])));
  return { name: "waiting", title: "Waiting, not proven", count: groups.length, root };
}
