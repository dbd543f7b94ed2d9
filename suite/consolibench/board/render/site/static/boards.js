// Sorts the boards, and fits their columns to the screen. Without this, they scroll sideways.

// What the reader has chosen on each board. It is kept in the history, and so survives Back.
const choices = history.state ?? {};
const remember = () => history.replaceState(choices, "");
addEventListener("hashchange", remember);

// Show as many columns as fit, each in its turn. If not even the main ones do, stack the rows.
function fitColumns(board) {
  const region = board.querySelector(".scroll");
  const showAll = board.querySelector("[name=all-columns]");
  const spare = [...board.querySelectorAll("[data-turn]")];
  const show = (cells, isShown) => cells.forEach((cell) => (cell.hidden = !isShown));

  board.classList.remove("stacked");
  show(spare, true);
  showAll.parentElement.hidden = !overflows(region);
  if (showAll.checked || !overflows(region)) return;

  show(spare, false);
  if (overflows(region)) {
    board.classList.add("stacked");
    show(board.querySelectorAll(".plot"), !board.querySelector(".part"));
    return;
  }
  const turns = [...new Set(spare.map((cell) => Number(cell.dataset.turn)))].sort((a, b) => a - b);
  for (const turn of turns) {
    const column = spare.filter((cell) => Number(cell.dataset.turn) === turn);
    show(column, true);
    show(column, !overflows(region));
  }
}

// A figure stays beside its board only if that leaves room for the columns up to the cost.
function fitBoard(board) {
  board.classList.remove("figure-below");
  fitColumns(board);
  if (board.querySelector("figure") && board.querySelector("[data-key=cpu][hidden]")) {
    board.classList.add("figure-below");
    fitColumns(board);
  }
}

// References come after the entries, incomplete rows after those, and empty cells last in each.
function sortedRows(rows, heading, order) {
  const sign = order === "ascending" ? 1 : -1;
  const group = (row) => 2 * row.matches(".incomplete") + row.matches(".reference");
  const value = (row) => {
    const cell = row.cells[heading.cellIndex];
    return "value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim();
  };
  const compare = (a, b) =>
    typeof a === "string" ? sign * a.localeCompare(b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0;
  return [...rows].sort((a, b) => group(a) - group(b) || compare(value(a), value(b)));
}

// A heading puts the best first, and pressed again the worst. "rank" restores the first order.
function makeSortable(board, chosen) {
  const body = board.querySelector("tbody");
  const firstOrder = [...body.rows];
  const headings = [...board.querySelectorAll("thead th")];
  const sort = () => {
    const by = headings.find((heading) => heading.dataset.key === chosen.column);
    for (const heading of headings) heading.ariaSort = heading === by ? chosen.order : null;
    body.append(...(by ? sortedRows(firstOrder, by, chosen.order) : firstOrder));
  };
  for (const heading of headings) {
    const { key, first } = heading.dataset;
    const reversed = first === "ascending" ? "descending" : "ascending";
    heading.querySelector(".sort").addEventListener("click", () => {
      chosen.order = heading.ariaSort === first ? reversed : first;
      chosen.column = key === "rank" ? null : key;
      sort();
      remember();
    });
  }
  sort();
}

for (const board of document.querySelectorAll(".board")) {
  const chosen = (choices[board.dataset.key] ??= {});
  makeSortable(board, chosen);
  for (const box of board.querySelectorAll(".option input")) {
    box.checked = chosen[box.name] ?? false;
    box.addEventListener("change", () => {
      chosen[box.name] = box.checked;
      fitBoard(board);
      remember();
    });
  }
  fitBoard(board);
  board.closest("details")?.addEventListener("toggle", () => fitBoard(board));
  addEventListener("resize", () => fitBoard(board));
}
