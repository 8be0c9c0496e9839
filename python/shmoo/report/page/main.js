function controlsView(controls, first) {
  const planted = (control) =>
    describe(Object.fromEntries(Object.entries(control.axes).filter(([name, value]) => first?.axes[name] !== value)));
  const cells = html("div", { class: "controls" });
  const more = paged(cells, troubleFirst(controls), 40, (control) => cellView([control], planted(control)));
  return [html("h3", {}, "Controls ", html("span", { class: "quiet" }, "broken on purpose")), cells, more];
}

function probeView(name, results) {
  const swept = results.filter((result) => !result.control);
  const controls = results.filter((result) => result.control);
  const trouble = results.filter((result) => result.attention);
  return html("section", {},
    html("h2", {}, name, " ", trouble.length > 0 &&
      html("button", { class: "attention", click: () => showCases(trouble) }, `✗ ${trouble.length} not as expected`)),
    swept.length > 0 && sweepView(swept),
    controls.length > 0 && controlsView(controls, swept[0]));
}

const run = JSON.parse(document.getElementById("data").textContent);
document.getElementById("environment").append(factTable(run.environment));
for (const [name, results] of groupBy(run.cases, (result) => result.probe))
  document.getElementById("probes").append(probeView(name, results));

const firstOfNote = run.cases.find((result) => result.attention) ?? (run.cases.length === 1 && run.cases[0]);
if (firstOfNote) showCases([firstOfNote]);
