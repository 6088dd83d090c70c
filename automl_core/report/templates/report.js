// Sorts a leaderboard by the heading that was clicked. Blank cells stay last, either way.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const a = first.cells[heading.cellIndex];
    const b = second.cells[heading.cellIndex];
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    if (a.dataset.number) return sign * (a.dataset.number - b.dataset.number);
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  });
  table.tBodies[0].append(...rows);
}

// Keeps the candidates that hold every typed word.
function filterBy(text) {
  const words = text.toLowerCase().split(/\s+/);
  const rows = [...document.querySelectorAll("#leaderboard tbody tr")];
  for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  document.querySelector("#shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

for (const heading of document.querySelectorAll(".board th")) heading.addEventListener("click", () => sortBy(heading));
document.querySelector("#filter").addEventListener("input", (event) => filterBy(event.target.value));
