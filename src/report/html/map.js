// Draws the heat map from data.js, a page of rows at a time. Names only ever become text nodes.
"use strict";
const CELLS = {
  p: ["✓", "pass"], f: ["✕", "fail"], c: ["B", "does not build"], k: ["~", "flaky"],
  b: ["○", "built, not run"], e: ["!", "error"], s: ["–", "skipped"],
};
const PAGE = 200;
const byId = (id) => document.getElementById(id);
let limit = PAGE;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text || "";
  if (className) element.className = className;
  return element;
}

function draw() {
  const byNight = byId("axis").value === "nights";
  const columns = byNight ? NIGHTS : RELEASES;
  const cells = (row) => (byNight ? [...row.nights] : RELEASES.map((name) => row.releases[name] || " "));
  const [words, suite, target, show] = ["search", "suite", "target", "show"].map((id) => byId(id).value);
  const rows = ROWS.filter((row) => row.test.toLowerCase().includes(words.toLowerCase())
    && (!suite || row.suite === suite) && (!target || row.target === target)
    && (!show || cells(row).some((cell) => show.includes(cell))));
  const map = byId("map");
  map.replaceChildren();
  map.className = byNight || columns.length > 12 ? "narrow" : "";
  const header = add(map, "tr");
  for (const name of ["Test", "Suite", "Target"]) add(header, "th", name);
  for (const name of columns) add(add(header, "th", "", "column"), "span", name);
  for (const row of rows.slice(0, limit)) {
    const line = add(map, "tr");
    add(add(line, "td", "", "name"), "a", row.test).href = row.page;
    add(line, "td", row.suite);
    add(line, "td", row.target);
    cells(row).forEach((code, at) => {
      const [mark, meaning] = CELLS[code] || ["", "no result"];
      add(line, "td", mark, `cell ${code}`).title = `${columns[at]}: ${meaning}`;
    });
  }
  byId("shown").textContent = `${Math.min(limit, rows.length)} of ${rows.length} rows`;
  byId("more").hidden = rows.length <= limit;
}

// What needs attention comes first.
const isTroubled = (row) => Object.values(row.releases).some((code) => "fcke".includes(code));
ROWS.sort((a, b) => isTroubled(b) - isTroubled(a));
for (const [code, [mark, meaning]] of Object.entries(CELLS)) add(byId("legend"), "span", `${mark} ${meaning}`, `badge ${code}`);
for (const field of ["suite", "target"]) {
  for (const name of [...new Set(ROWS.map((row) => row[field]))].sort()) add(byId(field), "option", name).value = name;
}

// The filters live in the address, so that a view can be shared and survives a reload.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const field of byId("filters").elements) field.value = given.get(field.name) || "";
  draw();
}
function writeAddress() {
  const chosen = [...new FormData(byId("filters"))].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
}
addEventListener("hashchange", readAddress);
byId("filters").addEventListener("input", () => { limit = PAGE; writeAddress(); draw(); });
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => { limit += 5 * PAGE; draw(); });
readAddress();
