// Tables, a section for each pair, and the counts. A row selects its calls.

const FIRST_ROWS = 20,
  /** How much of a long key is shown at its start, and before the place where it differs. */
  KEY_CONTEXT = 20;

/** @param {string} text @param {string} mark for a badge before it */
const code = (text, mark = "") => element("div", { className: "code", title: text }, badge(mark), text);

/** @param {[string, Child][]} pairs */
function facts(pairs) {
  return pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

/**
 * A row that does something on a click or on Enter, but not when its text is being selected.
 * @param {Child[]} cells @param {() => void} [act]
 */
function tableRow(cells, act) {
  const made = element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  if (!act) return made;
  const activate = (/** @type {UIEvent} */ event) => {
    pick(event, act);
    unmarkRows();
    made.setAttribute("aria-current", "true");
  };
  made.className = "link";
  made.tabIndex = 0;
  made.onclick = (event) => {
    const selection = /** @type {Selection} */ (getSelection());
    if (selection.isCollapsed || !selection.containsNode(made, true)) activate(event);
  };
  made.onkeydown = (event) => {
    if (event.key === "Enter") activate(event);
  };
  return made;
}

/**
 * Shows the first rows, and says how many more there are.
 * @template Item
 * @param {{className: string, heading: string[], first?: number, total?: number}} shape
 *   `total` counts also the items that the exporter left out
 * @param {Item[]} items @param {(item: Item) => HTMLElement} rowOfItem
 */
function table({ className, heading, first = FIRST_ROWS, total = 0 }, items, rowOfItem) {
  const classOf = (/** @type {number} */ column) => (heading[column] === "where the time went" ? "of-causes" : "");
  const head = element("tr", {}, ...heading.map((name, column) => element("th", { className: classOf(column) }, name)));
  const named = (/** @type {Item} */ item) => {
    const row = rowOfItem(item);
    for (const [column, cell] of [...row.children].slice(0, -1).entries()) {
      if (classOf(column)) cell.classList.add(classOf(column));
      else cell.setAttribute("data-name", heading[column]);
    }
    return row;
  };
  const body = element("tbody", {}),
    more = fillInSteps(body, items, named, first, Math.max(total - items.length, 0));
  return div("", element("table", { className }, element("thead", {}, head), body), more);
}

/** @param {CallPlace} call */
const showCall = (call) => () => {
  const mark = findCall(call);
  choose(mark);
  if (mark < 0) sayOfLink("That call is not on the timeline: it is outside the selection, or past the page's limit.");
};

/**
 * Gives a cell for each of the keys. Of long ones that start alike, it shows where they differ.
 * @param {{key: string}[]} rows
 */
function keyCells(rows) {
  const sorted = [...new Set(rows.map((row) => row.key))].sort();
  const common = sorted.map((key, i) => {
    let size = 0;
    while (i && size < key.length && key[size] === sorted[i - 1][size]) size++;
    return size;
  });
  const shared = new Map(sorted.map((key, i) => [key, Math.max(common[i], common[i + 1] || 0)]));
  return (/** @type {string} */ key, before = "") => {
    const size = shared.get(key) || 0;
    const shown = size > 3 * KEY_CONTEXT ? `${key.slice(0, KEY_CONTEXT)} … ${key.slice(size - KEY_CONTEXT)}` : key;
    return Object.assign(code(before + shown), { title: key });
  };
}

/** @param {Pair} pair */
function histogram({ kind, histogram: bars }) {
  const tallest = Math.max(...bars.map((bar) => bar.count));
  /** @type {Pair["histogram"]} */
  const filled = [];
  bars.forEach((bar, i) => {
    for (let from = i ? bars[i - 1].to : 0; from && from < bar.from; from *= 2)
      filled.push({ from, to: 2 * from, count: 0 });
    filled.push(bar);
  });
  return table({ className: "histogram", heading: ["from", "to", "calls", ""], first: Infinity }, filled, (bar) => {
    const drawn = styled(div(""), {
      background: colourOf(kind),
      width: `max(${(100 * bar.count) / tallest}%, ${bar.count ? 2 : 0}px)`,
    });
    return tableRow(
      [duration(bar.from), duration(bar.to), count(bar.count), drawn],
      bar.count ? () => selectRow({ kind, least: bar.from, below: bar.to || 1 }) : undefined,
    );
  });
}

/** @param {string} className @param {string} title @param {ListedCall[]} calls */
function callsTable(className, title, calls) {
  return table({ className, heading: [title, "at", "tid", "call"] }, calls, (call) =>
    tableRow(
      [duration(call.duration), seconds(call.start), idText(call.tid), code(call.text, call.badge)],
      showCall(call),
    ),
  );
}

/** @param {Figures} of @returns {[string, string][]} */
function spread(of) {
  return [
    ["calls", count(of.count)],
    ["total", duration(of.count ? of.total_ns : null)],
    ["p50", duration(of.p50_ns)],
    ["p99", duration(of.p99_ns)],
    ["max", duration(of.max_ns)],
    ["not timed", count(of.running + of.untimed)],
  ];
}

/**
 * Buttons for the calls of a pair that failed, have no time or are in doubt.
 * @param {Pair} pair
 */
function untimedLinks(pair) {
  /** @type {[number, number, string][]} */
  const kinds = [
    [pair.failed, State.FAILED, "failed"],
    [pair.running, State.RUNNING, "still running"],
    [pair.unmatched_begins - pair.running, State.NO_END, "without an end"],
    [pair.unmatched_ends, State.NO_BEGIN, "without a begin"],
    [pair.spanning_loss, State.SPANS_LOSS, "during a loss"],
    [pair.guessed, State.GUESSED, "paired by a guess"],
  ];
  return kinds
    .filter(([total]) => total)
    .map(([total, state, words]) =>
      button("", (event) => pick(event, () => selectRow({ kind: pair.kind, state })), `${count(total)} ${words}`),
    );
}

/** @param {Pair} pair @param {number} rank */
function pairSection(pair, rank) {
  const { kind, keys } = pair,
    longestOpen = [...pair.longestRunning, ...pair.longestWithoutEnd],
    links = untimedLinks(pair),
    keyCell = keyCells(keys.rows);
  const across = [
    links.length ? div("steps untimed", ...links) : null,
    longestOpen.length ? callsTable("open", "open for at least", longestOpen) : null,
    pair.by
      ? table(
          { className: "wide", heading: [...spread(pair).map(([name]) => name), pair.by], total: keys.total },
          keys.rows,
          (row) =>
            tableRow([...spread(row).map(([, value]) => value), keyCell(row.key)], () =>
              selectRow({ kind, key: row.key }),
            ),
        )
      : null,
  ];
  const columns = div(
    "columns",
    ...(pair.count ? [histogram(pair), callsTable("slowest", "slowest", pair.slowest)] : []),
  );
  for (const part of across) if (part) columns.appendChild(part).classList.add("across");
  const title = element("h2", { title: `${pair.begin} to ${pair.end}` }, swatch(colourOf(kind)), kind);
  return element(
    "details",
    { className: "latency", open: !rank },
    element("summary", {}, div("bar", title, element("dl", {}, ...facts(spread(pair))))),
    columns,
  );
}

function countsSection() {
  const rate = (/** @type {number} */ hits) =>
    trace.span ? count(Number(((hits * 1e9) / trace.span).toPrecision(3))) : "-";
  const shape = { className: "", heading: ["hits", "per second", trace.countsBy], total: trace.counts.total };
  const keys = new Set(trace.keys),
    keyCell = keyCells(trace.counts.rows);
  return element(
    "section",
    { id: "counts" },
    element("h2", {}, "Most frequent hits"),
    table(shape, trace.counts.rows, ({ hits, key }) =>
      tableRow([count(hits), rate(hits), keyCell(key)], () => (keys.has(key) ? selectRow({ key }) : searchFor(key))),
    ),
  );
}
