// The charts' points: the one nearest the pointer is named, and a click opens it.
const REACH_PX = 18;
const tip = byId("tip");

function nearest(chart, points, { clientX, clientY }) {
  const box = chart.getBoundingClientRect();
  let [best, least] = [null, REACH_PX];
  for (const point of points) {
    const across = box.left + (box.width * point[1]) / 1000 - clientX;
    const distance = Math.hypot(across, box.top + (box.height * point[2]) / 1000 - clientY);
    if (distance < least) [best, least] = [point, distance];
  }
  return best;
}

function pointAt(chart, point, event) {
  const ring = chart.querySelector(".ring");
  tip.hidden = !point;
  chart.style.cursor = point ? "pointer" : "";
  ring.setAttribute("visibility", point ? "visible" : "hidden");
  if (!point) return;
  const [number, x, y] = point;
  filled(ring, { cx: `${x / 10}%`, cy: `${y / 10}%` }, []);
  tip.textContent = `${cases[number].title}\n${verdictText(cases[number])} ${changeText(cases[number])}`;
  tip.style.left = "0"; // So that it is measured with all the room it wants.
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

document.querySelectorAll(".panel .chart").forEach((chart, index) => {
  const under = (event) => nearest(chart, data.points[index], event);
  chart.addEventListener("pointermove", (event) => pointAt(chart, under(event), event));
  chart.addEventListener("pointerleave", () => pointAt(chart, null));
  chart.addEventListener("click", (event) => {
    const point = under(event);
    pointAt(chart, null);
    if (point) showCase(cases[point[0]]);
  });
});
