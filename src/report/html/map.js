// Draws the heat map from data.js, a page of rows at a time. Names only ever become text nodes.
"use strict";
const CELLS = {
  p: ["✓", "pass"], h: ["h", "pass on the host, with no GPU"], f: ["✕", "fail"], c: ["B", "does not build"], k: ["~", "flaky"],
  n: ["K", "known issue"],
  b: ["○", "built, not run"], e: ["!", "error"], s: ["–", "skipped"], " ": ["·", "never tested"],
};
const PAGE = 200;
const HAS_SUITES = ROWS.some((row) => row.suite !== ROWS[0].suite);
const byId = (id) => document.getElementById(id);
let limit = PAGE;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text || "";
  if (className) element.className = className;
  return element;
}

// A search with * or ? is a glob for the whole name, as on the command line. Any other is part of a name.
function matcher(search) {
  const glob = [...(/[*?]/.test(search) ? search : `*${search}*`).toLowerCase()];
  return (name) => {
    const letters = [...name.toLowerCase()];
    // After a mismatch, the latest star takes one more letter.
    let [at, next, star, starAt] = [0, 0, -1, 0];
    while (at < letters.length) {
      if (glob[next] === "*") [star, starAt] = [next++, at];
      else if (glob[next] === "?" || glob[next] === letters[at]) [at, next] = [at + 1, next + 1];
      else if (star >= 0) [at, next] = [++starAt, star + 1];
      else return false;
    }
    return glob.slice(next).every((letter) => letter === "*");
  };
}

function draw() {
  const byNight = byId("axis").value === "nights";
  const columns = byNight ? NIGHTS : RELEASES;
  const cells = (row) => (byNight ? [...row.nights] : RELEASES.map((name) => row.releases[name] || " "));
  const [words, suite, target, show] = ["search", "suite", "target", "show"].map((id) => byId(id).value);
  const isWanted = matcher(words);
  const rows = ROWS.filter((row) => (isWanted(row.test) || row.test === words)
    && (!suite || row.suite === suite) && (!target || row.target === target)
    && (!show || cells(row).some((cell) => show.includes(cell))));
  const map = byId("map");
  map.replaceChildren();
  map.className = byNight || columns.length > 12 ? "narrow" : "";
  const header = add(map, "tr");
  add(header, "th", "Test");
  for (const name of columns) add(add(header, "th", "", "column"), "span", name);
  for (const row of rows.slice(0, limit)) {
    const line = add(map, "tr");
    const name = add(line, "td", "", "name");
    add(name, "a", row.test).href = row.page;
    add(name, "small", HAS_SUITES ? `${row.suite}, ${row.target}` : row.target);
    cells(row).forEach((code, at) => {
      const [mark, meaning] = CELLS[code];
      add(line, "td", mark, `cell ${code}`).title = `${columns[at]}: ${meaning}`;
    });
  }
  byId("shown").textContent = `${Math.min(limit, rows.length)} of ${rows.length} rows`;
  byId("more").hidden = rows.length <= limit;
}

// What needs attention comes first.
const isTroubled = (row) => Object.values(row.releases).some((code) => "fckne".includes(code));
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
  if (location.hash.includes("=") || location.hash === "#tests") byId("tests").scrollIntoView();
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
