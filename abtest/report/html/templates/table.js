// The table: all cases are sorted and filtered, and one page of them is drawn.
const PAGE = 50;
const NUMBER_COLUMNS = 6;
const headers = [...document.querySelectorAll("#table th")];
const view = { sort: "verdict", descending: false, verdicts: new Set(), finding: null, start: 0 };
let sorted = cases;
let matching = cases;

function sortKey(each) {
  if (view.sort === "verdict") return data.verdicts.indexOf(each.verdict);
  // Padded, so that n=9 comes before n=10.
  if (view.sort === "case") {
    return (each.order ??= each.title.toLowerCase().replace(/\d+(,\d{3})*/g, (n) => n.replaceAll(",", "").padStart(16, "0")));
  }
  const column = Number(view.sort);
  if (column < NUMBER_COLUMNS) return each.numbers[column];
  const cell = each.optional[column - NUMBER_COLUMNS];
  return cell ? Number(cell.split("→").at(-1)) : undefined;
}

function sortCases() {
  const sign = view.descending ? -1 : 1;
  const keyed = cases.map((each) => ({ each, key: sortKey(each), size: Math.abs(each.numbers[0] ?? 0) }));
  // Cases with no such number go last either way, and ties go by the size of the change.
  keyed.sort((a, b) =>
    (a.key === undefined) - (b.key === undefined) ||
    sign * ((a.key > b.key) - (a.key < b.key)) ||
    b.size - a.size);
  sorted = keyed.map(({ each }) => each);
  for (const header of headers) {
    const order = view.descending ? "descending" : "ascending";
    header.ariaSort = header.dataset.sort === view.sort ? order : null;
  }
  filterCases();
}

function filterCases() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter((word) => word && word !== "-");
  const device = byId("device")?.value;
  const has = (each, word) => {
    each.words ??= [each.title, each.device, each.verdict, ...each.remarks].join(" ").toLowerCase();
    // Any few digits are in some id, so only a start that is long enough counts.
    return each.words.includes(word) || (word.length >= 8 && each.id.startsWith(word));
  };
  matching = sorted.filter((each) =>
    (!view.verdicts.size || view.verdicts.has(each.verdict)) &&
    (!view.finding || view.finding.has(each.id)) &&
    (!device || each.device === device) &&
    words.every((word) => (word[0] === "-" ? !has(each, word.slice(1)) : has(each, word))));
  for (const button of document.querySelectorAll("[data-verdict]")) {
    button.ariaPressed = view.verdicts.has(button.dataset.verdict);
  }
  byId("one-finding").hidden = !view.finding;
  showPage(0);
}

function rowOf(each) {
  const numbers = Array.from({ length: NUMBER_COLUMNS }, (_, index) => each.cells[index] ?? "");
  const [delta, ...rest] = [...numbers, ...each.optional];
  const row = element("tr", { class: each.verdict },
    element("td", { class: "toned" }, verdictText(each)),
    element("td", { class: "number toned bold" }, delta),
    element("td", { class: "case" },
      element("button", { class: "link bold", type: "button" }, each.workload + each.place),
      ` ${each.parameters}`,
      each.remarks.length && element("span", { class: "remark dim" }, each.remarks.join("; "))),
    ...rest.map((cell) => element("td", { class: "number" }, cell)));
  row.addEventListener("click", () => showCase(each));
  return row;
}

function showPage(start) {
  const page = matching.slice(start, start + PAGE);
  const [first, last, total] = [start + 1, start + page.length, matching.length].map((n) => n.toLocaleString("en"));
  view.start = start;
  byId("table").tBodies[0].replaceChildren(...page.map(rowOf));
  byId("count").textContent = page.length ? `${first}–${last} of ${total}` : "No case matches.";
  byId("previous").disabled = !start;
  byId("next").disabled = start + PAGE >= matching.length;
  byId("previous").hidden = byId("next").hidden = matching.length <= PAGE;
}

function onClick(selector, action) {
  for (const node of document.querySelectorAll(selector)) node.addEventListener("click", () => action(node));
}

onClick("#table th", ({ dataset: { sort } }) => {
  const smallestFirst = ["verdict", "case", "2"].includes(sort); // Column 2 is p.
  view.descending = sort === view.sort ? !view.descending : !smallestFirst;
  view.sort = sort;
  sortCases();
});
onClick("[data-verdict]", ({ dataset: { verdict } }) => {
  if (!view.verdicts.delete(verdict)) view.verdicts.add(verdict);
  filterCases();
});
onClick("[data-finding], #one-finding", ({ dataset: { finding } }) => {
  view.finding = finding ? new Set(data.findings[finding]) : null;
  view.verdicts.clear();
  for (const control of document.querySelectorAll("#search, #device")) control.value = "";
  filterCases();
  byId("cases").scrollIntoView();
});
onClick("#previous, #next", ({ id }) => {
  showPage(view.start + (id === "next" ? PAGE : -PAGE));
  byId("cases").scrollIntoView();
});
byId("filters").addEventListener("input", filterCases);
sortCases();
