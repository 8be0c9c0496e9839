// A finding beside its source lines, and the timeline that led to it.

const fileName = (path) => String(path).split("/").pop();

function locationView(place) {
  return [
    html("p", {}, html("code", { title: place.file }, `${fileName(place.file)}:${place.line}`), " ", place.label),
    place.source && html("pre", { class: "source" }, `${place.line} | ${place.source.trim()}`),
  ];
}

function eventView(event) {
  const settled = !event.culprit && (event.state ?? "done") === "done";
  const state = event.state && event.state !== "done" ? ` (${event.state})` : "";
  return html("div", { class: settled ? "event" : "event attention" },
    `${settled ? "" : "✗ "}${event.event}${state}`,
    event.line && html("div", { class: "quiet" }, `${fileName(event.file)}:${event.line}`));
}

// A column for each warp, barrier or asynchronous operation; time runs downwards.
function timelineView(events) {
  const actors = [...new Set(events.map((event) => event.actor))];
  const rows = events.map((event, index) => html("tr", {},
    html("td", {}, `${index + 1} ↓`),
    actors.map((actor) => html("td", {}, actor === event.actor && eventView(event)))));
  return html("div", { class: "scroll" }, html("table", { class: "timeline" },
    html("tr", {}, html("th", {}, "time"), actors.map((actor) => html("th", {}, actor))), rows));
}

function findingView(finding) {
  return html("div", { class: `finding ${finding.severity}` },
    html("p", {}, html("strong", {}, `${finding.severity}[${finding.kind}]`), ` ${finding.message}`,
      finding.count > 1 && html("span", { class: "quiet" }, ` (${finding.count} times)`)),
    finding.locations.map(locationView),
    finding.notes.map((note) => html("pre", { class: "wrap" }, `note: ${note}`)),
    finding.fix && html("p", {}, html("strong", {}, "fix: "), finding.fix),
    finding.timeline.length > 0 && timelineView(finding.timeline));
}
