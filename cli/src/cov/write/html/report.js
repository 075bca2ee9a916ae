// Sorts and groups the index, and shows one instance's counts on a file's page.
"use strict";

function setUpIndex(table) {
  const grouped = document.getElementById("grouped");
  const groups = [...table.tBodies].map((body) => ({ body, folder: body.rows[0], files: [...body.rows].slice(1) }));
  let column = 0;
  let direction = 1;

  function compare(a, b) {
    const [x, y] = [a.cells[column], b.cells[column]];
    if (column === 0) return direction * x.textContent.localeCompare(y.textContent, "en", { numeric: true });
    // A file with nothing in this column comes last either way.
    const [p, q] = [x.dataset.share, y.dataset.share];
    return p && q ? direction * (p - q) : !p - !q;
  }

  function arrange() {
    table.classList.toggle("grouped", grouped.checked);
    if (!grouped.checked) {
      for (const row of groups.flatMap((group) => group.files).sort(compare)) groups[0].body.append(row);
      return;
    }
    for (const { body, files } of groups.sort((a, b) => compare(a.folder, b.folder))) {
      for (const row of files.sort(compare)) body.append(row);
      table.tFoot.before(body);
    }
  }

  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, index) =>
    heading.addEventListener("click", () => {
      direction = index === column ? -direction : 1;
      column = index;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      arrange();
    }),
  );
  grouped.addEventListener("change", arrange);
  if (!grouped.checked) arrange();
}

function setUpInstances(details) {
  const { side, first, last } = details.dataset;
  const cells = new Map();
  for (let line = Number(first); line <= last; line++) {
    const cell = document.getElementById(`L${line}`)?.cells[side];
    if (cell) cells.set(String(line), { cell, sum: cell.textContent });
  }

  function show(button) {
    const counts = button && new Map(button.dataset.counts.split(" ").map((pair) => pair.split(":")));
    for (const other of details.querySelectorAll("button")) other.setAttribute("aria-pressed", other === button);
    for (const [line, { cell, sum }] of cells) {
      const count = counts ? (counts.get(line) ?? "") : sum;
      cell.textContent = count;
      cell.className = count === "" ? "" : count === "0" ? "missed" : "ran";
      cell.classList.toggle("instance", Boolean(counts));
    }
  }

  details.addEventListener("click", ({ target }) => {
    if (target.matches("button")) show(target.getAttribute("aria-pressed") === "true" ? null : target);
  });
  details.addEventListener("toggle", () => details.open || show(null));
}

document.querySelectorAll("#index").forEach(setUpIndex);
document.querySelectorAll("#source details").forEach(setUpInstances);
