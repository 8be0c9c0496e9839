// The side panel: the cases of the chosen cell.

const markOf = (result) => (result.attention ? "✗" : result.outcome === "skip" ? "–" : "✓");
const troubleFirst = (results) => [...results].sort((a, b) => b.attention - a.attention);

function caseBody(result) {
  const checks = result.checks.map((check) => html("div", {}, `${check.ok ? "✓" : "✗"} ${check.name}`));
  const figures = [...result.checks.map((check) => check.figure).filter(Boolean), ...result.figures];
  return html("div", {},
    result.reason && html("pre", { class: "wrap" }, result.reason),
    result.findings.map(findingView),
    figures.map(figureView),
    checks.length > 0 && [html("h3", {}, "Checks"), checks],
    Object.keys(result.measurements).length > 0 && [html("h3", {}, "Measurements"), factTable(result.measurements)]);
}

function caseView(result, open) {
  const view = html("details", { class: "case" }, html("summary", {},
    html("strong", { class: result.attention ? "attention" : "" }, `${markOf(result)} ${result.verdict}`),
    ` [${result.evidence}] ${describe(result.axes)}${result.control ? " (control)" : ""}`));
  const build = () => view.children.length === 1 && view.append(caseBody(result));
  view.addEventListener("toggle", build);
  view.open = open;
  if (open) build();
  return view;
}

function showCases(results) {
  const ordered = troubleFirst(results);
  const list = html("div");
  const more = paged(list, ordered, 50, (result) => caseView(result, result === ordered[0]));
  const panel = document.getElementById("details");
  const count = `${results.length} case${results.length === 1 ? "" : "s"}`;
  panel.replaceChildren(html("h2", {}, results[0].probe, " ", html("span", { class: "quiet" }, count)), list, more);
  panel.scrollTop = 0;
  return panel;
}
