// The pass/fail grid over any two axes, with the others as filters.

const GRID_ROWS = 60, GRID_COLUMNS = 30;
const ABSENT = "(none)";
const valueOn = (result, axis) => (Object.hasOwn(result.axes, axis) ? String(result.axes[axis]) : ABSENT);

function valuesOf(results, axis) {
  const values = [...new Set(results.map((result) => valueOn(result, axis)))];
  return values.every((value) => Number.isFinite(Number(value))) ? values.sort((a, b) => a - b) : values;
}

function cellView(results, caption) {
  const kinds = groupBy(troubleFirst(results), (result) => `${result.verdict} ${result.evidence}`);
  const lines = [...kinds.values()].map((alike) => [
    html("span", {}, `${markOf(alike[0])} ${results.length > 1 ? `${alike.length} ` : ""}${alike[0].verdict}`),
    html("small", {}, alike[0].evidence),
  ]);
  const mood = results.some((result) => result.attention) ? "attention"
    : results.every((result) => result.outcome === "skip") ? "skipped" : "";
  const click = (event) => {
    document.querySelector(".cell.chosen")?.classList.remove("chosen");
    event.currentTarget.classList.add("chosen");
    showCases(results).scrollIntoView({ block: "nearest" });
  };
  return html("button", { class: `cell ${mood}`, click }, caption && html("small", {}, caption), lines);
}

function gridView(results, down, across, mostColumns = GRID_COLUMNS) {
  const allColumns = valuesOf(results, across), columns = allColumns.slice(0, mostColumns);
  const byRow = groupBy(results, (result) => valueOn(result, down));
  const label = (axis, value) => (axis ? value : "");
  const body = html("tbody");
  const moreRows = paged(body, valuesOf(results, down), GRID_ROWS, (row) => {
    const cells = groupBy(byRow.get(row), (result) => valueOn(result, across));
    return html("tr", {}, html("th", { scope: "row" }, label(down, row)),
      columns.map((column) => html("td", {}, cells.has(column) && cellView(cells.get(column)))));
  });
  const head = html("tr", {}, html("th", { class: "quiet" }, [down, across].filter(Boolean).join(" \\ ")),
    columns.map((column) => html("th", { scope: "col" }, label(across, column))));
  const widen = () => view.replaceWith(gridView(results, down, across, 2 * mostColumns));
  const view = html("div", { class: "scroll" },
    html("table", { class: "grid" }, html("thead", {}, head), body),
    moreRows,
    allColumns.length > mostColumns &&
      html("button", { click: widen }, `More columns (${allColumns.length - mostColumns} left)`));
  return view;
}

// The empty value stands for `blank`: no axis, or no filter.
function choice(label, values, chosen, blank) {
  const select = html("select", { "aria-label": label },
    html("option", { value: "" }, blank), values.map((value) => html("option", { value }, value)));
  select.value = chosen ?? "";
  return { select, view: html("label", {}, `${label} `, select) };
}

function sweepView(results) {
  const axes = [...new Set(results.flatMap((result) => Object.keys(result.axes)))];
  const varying = axes.filter((axis) => valuesOf(results, axis).length > 1);
  const ranked = [...new Set([...varying.filter((axis) => axis === "node"), ...varying, ...axes])];
  const down = choice("rows", axes, ranked[0], "none"), across = choice("columns", axes, ranked[1], "none");
  const filters = varying.map((axis) => ({ axis, ...choice(axis, valuesOf(results, axis), "", "all") }));
  const output = html("div");
  function update() {
    const kept = results.filter((result) =>
      filters.every(({ axis, select }) => !select.value || valueOn(result, axis) === select.value));
    output.replaceChildren(kept.length
      ? html("div", {}, gridView(kept, down.select.value, across.select.value), plotsView(kept))
      : html("p", { class: "quiet" }, "No case has these values."));
  }
  update();
  const choices = [down, across, ...filters].map(({ view }) => view);
  return [axes.length > 0 && html("div", { class: "choices", change: update }, choices), output];
}
