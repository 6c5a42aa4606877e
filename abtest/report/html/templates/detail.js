// One case in a dialog: its samples and its reproducer. `#case-ID` links to it.
const dialog = byId("detail");

function timeText(seconds) {
  const units = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? units.at(-1);
  return `${Number((seconds / size).toPrecision(4))}${unit}`;
}

const deltaText = (delta) =>
  delta >= 9 ? `×${(delta + 1).toFixed(1)}` : `${delta < 0 ? "" : "+"}${(100 * delta).toFixed(1)}%`;

// A row of dots for each of `rows`, on one scale.
function strip(rows, label, interval = []) {
  const values = [...rows.flatMap((row) => row.values), ...interval];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const place = (value) => (high > low ? 2 + (96 * (value - low)) / (high - low) : 50);
  const chart = shape("svg", { class: `chart ${rows[1] ? "two" : ""}`, role: "img", "aria-label": "Samples" });
  if (interval.length) {
    const [left, right] = interval.map(place);
    chart.append(shape("rect", { class: "interval", x: `${left}%`, width: `${right - left}%`, height: "100%" }));
  }
  for (const [value, anchor] of [[low, "start"], [(low + high) / 2, "middle"], [high, "end"]]) {
    const x = `${place(value)}%`;
    chart.append(
      shape("line", { x1: x, x2: x, y2: "100%" }),
      shape("text", { x, y: "100%", dy: 15, "text-anchor": anchor }, label(value)),
    );
  }
  rows.forEach((row, index) => {
    const y = `${(100 * (index + 0.5)) / rows.length}%`;
    const dots = row.values.map((value) =>
      shape("circle", { cx: `${place(value)}%`, cy: y, r: 5 }, shape("title", {}, label(value))));
    chart.append(
      shape("text", { x: -7, y, dy: 4, "text-anchor": "end" }, row.name),
      shape("g", { class: row.tone ?? "" }, ...dots),
    );
  });
  return chart;
}

function samplesTable(ref, changed, deltas) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { class: "number" }, cell)));
  const rows = Array.from({ length: Math.max(ref.length, changed.length) }, (_, index) =>
    row("td", [
      String(index + 1),
      ...[ref, changed].map((times) => (index < times.length ? timeText(times[index]) : "")),
      deltas.length ? deltaText(deltas[index]) : "",
    ]));
  const head = row("th", ["replicate", "ref", "new", deltas.length ? "Δ" : ""]);
  return element("details", {}, element("summary", {}, "As numbers"), element("table", {}, head, ...rows));
}

function samplesOf(each, clock) {
  const [ref, changed] = each.samples[clock];
  if (!ref.length) return [];
  const deltas = data.paired ? ref.map((seconds, index) => (seconds ? changed[index] / seconds - 1 : 0)) : [];
  const interval = clock === each.clock ? [each.numbers[1], each.numbers.at(-1)] : [];
  const note = data.paired ? "One dot for each pair of processes." : "One dot for each measurement.";
  return [
    element("h3", {}, "device" in each.samples ? `Samples, by the ${clock} clock` : "Samples"),
    element("p", { class: "dim" }, note, data.paired && interval.length && " The band is the 95% interval."),
    data.paired && strip([{ name: "Δ", values: deltas }], deltaText, interval),
    strip([{ name: "ref", values: ref, tone: "unchanged" }, { name: "new", values: changed }], timeText),
    samplesTable(ref, changed, deltas),
  ];
}

const copyable = (title, text) =>
  element("div", {},
    element("h3", {}, title, element("button", { class: "copy", type: "button" }, "Copy")),
    element("pre", {}, text));

function showCase(each) {
  const facts = [`id ${each.id}`, ...each.facts.map((number) => data.texts[number])];
  const script = each.script.map((number) => data.texts[number]).join("\n\n");
  byId("detail-body").replaceChildren(element("div", { class: each.verdict },
    element("h2", { id: "detail-title" }, each.title),
    element("p", {}, element("b", { class: "toned" }, verdictText(each)), " ", changeText(each)),
    ...each.remarks.map((remark) => element("p", {}, remark)),
    element("p", { class: "dim" }, facts.join(" · ")),
    ...Object.keys(each.samples).flatMap((clock) => samplesOf(each, clock)),
    data.again && copyable("Measure it again", data.again + each.id),
    copyable("Reproducer: run it in each environment", `${script}\n`),
  ));
  if (!dialog.open) dialog.showModal();
  setAddress(`#case-${each.id}`);
}

function setAddress(fragment) {
  try {
    history.replaceState(null, "", location.href.split("#")[0] + fragment);
  } catch {
    // A CI server may show the page in a sandbox, which has no address to change.
  }
}

function showLinkedCase() {
  const id = location.hash.match(/^#case-(\w+)$/)?.[1];
  const linked = id && cases.find((each) => each.id.startsWith(id));
  if (linked) showCase(linked);
}

async function copy(button) {
  const block = button.closest("div, details").querySelector("pre");
  try {
    await navigator.clipboard.writeText(block.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(block);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  if (target === dialog) dialog.close();
  if (target.matches(".copy")) copy(target);
});
dialog.addEventListener("close", () => dialog.open || setAddress(""));
addEventListener("hashchange", showLinkedCase);
showLinkedCase();
