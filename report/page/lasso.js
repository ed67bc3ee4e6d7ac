// A run that breaks a property: each step with its line, and the variables after it.

const LASSO_LEAD = 24;

/**
 * @param {PageData} data
 * @param {Step[]} trace
 * @param {number} first
 * @param {number} end
 */
function drawRun(data, trace, first, end) {
  const names = Object.keys(trace[0].values ?? {});
  const indexes = Array.from({ length: end - first }, (_, offset) => first + offset);
  return table(["Step", "Goroutine", "Line", "What it does", ...names], indexes, (index) => {
    const step = trace[index];
    const values = names.map((name) => {
      const changed = index > 0 && trace[index - 1].values?.[name] !== step.values?.[name];
      return element("code", changed ? "value changed" : "value", step.values?.[name]);
    });
    return [
      formatNumber(index + 1),
      `g${step.goroutine}`,
      element("div", "", element("code", "", sourceLine(data, step.file, step.line)?.trim()), hint(briefPlace(step))),
      element("span", "", step.action, " ", step.operation === "fault" && badge("possible", "breaks the property")),
      ...values,
    ];
  });
}

/**
 * @param {PageData} data
 * @param {Finding} finding
 */
function lassoPanel(data, finding) {
  const { trace } = finding;
  const cycle = finding.repeats_from ?? trace.length;
  const fault = trace.findIndex((step) => step.operation === "fault");
  const earlier = Math.max((fault < 0 ? cycle : Math.min(fault, cycle)) - LASSO_LEAD, 0);
  const stem = element("div", "stem", drawRun(data, trace, earlier, cycle));
  const showAll = () => stem.replaceChildren(drawRun(data, trace, 0, cycle));
  if (earlier > 0) stem.prepend(button(`Show ${plural(earlier, "earlier step")}`, showAll));
  return panel("lasso", "Counterexample", stem, cycle < trace.length
    ? element("div", "loop", element("h3", "", "And then, for ever"), drawRun(data, trace, cycle, trace.length))
    : hint("The property is false however the run goes on."));
}
