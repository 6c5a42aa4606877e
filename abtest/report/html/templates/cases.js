// The cases, and what the other scripts share. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cases = data.cases.map((values) => {
  const each = Object.fromEntries(data.fields.map((field, index) => [field, values[index]]));
  each.remarks = each.remarks.map((number) => data.texts[number]);
  each.place = each.device === "cpu" ? "" : ` on ${each.device}`;
  each.title = `${each.workload}${each.place} ${each.parameters}`.trim();
  return each;
});

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const verdictText = (each) => `${data.marks[each.verdict] ?? "✕"} ${each.verdict}`;

function changeText(each) {
  const [delta, interval, , , ref, changed] = each.cells;
  return delta ? `${delta} (${interval}), ${ref} → ${changed}` : "";
}
