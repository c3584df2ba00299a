// A click on a column's heading sorts its table, and a second click reverses it. Blank cells stay last.
const naturally = new Intl.Collator(undefined, { numeric: true }).compare;

function compare(one, other) {
  const [a, b] = [one.dataset.value, other.dataset.value];
  return a && b ? a - b : naturally(one.textContent, other.textContent);
}

function sortBy({ target }) {
  const heading = target.closest("thead th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  cells.sort((one, other) => !one.textContent - !other.textContent || sign * compare(one, other));
  body.append(...cells.map((cell) => cell.parentNode));
}

document.addEventListener("click", sortBy);
document.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(event));
