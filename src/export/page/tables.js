// The tables: what `sdt why` says, a section for each pair, and the counts. A row selects its calls.

const FIRST_ROWS = 20,
  FIRST_WHY_ROWS = 5;

/** @param {string} text */
const code = (text) => element("div", { className: "code", title: text }, text);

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

/** @param {ListedCall} call */
const showCall = (call) => () => {
  const mark = findCall(call);
  choose(mark);
  if (mark < 0) sayOfLink("The timeline leaves this call out. Export a part with --since.");
};

/** @param {Explained} explained @param {string} kind @param {number} total */
function causesCell({ summary, causes }, kind, total) {
  return element(
    "div",
    { className: "causes", title: summary },
    element("span", {}, summary),
    meter(
      causes.map((cause) => [colourOf(cause.name === "self" ? kind : cause.name), cause.total]),
      total,
    ),
  );
}

/** @param {Blocker} blocker */
function blockerRow({ pid, tid, comm, waits, total, inCall, call }) {
  const who = tid === null ? "all other threads" : threadText(pid, tid, comm);
  const what = call ? `, ${inCall ? "in" : "after"} ${call.text || call.kind}` : ", whose calls are not in the trace";
  const before = callsBefore(call ? findCall(call) : -1);
  const earlier = [...before.slice(0, FIRST_LINES).map(caption), ...(before.length > FIRST_LINES ? ["…"] : [])].join(
    " ← ",
  );
  return tableRow(
    [duration(total), count(waits), code(who + what + (earlier && `, and before that: ${earlier}`))],
    call && showCall(call),
  );
}

function whyTables() {
  const { rows: whyRows, rowCount, slowest, blockers, blockerCount, hints } = trace.why;
  if (!whyRows.length)
    return [element("p", { className: "quiet" }, "No call has both its begin and its end in this selection.")];
  const anyFailed = whyRows.some((row) => row.failed);
  const failed = (/** @type {Child} */ cell) => (anyFailed ? [cell] : []);
  // Rows with failures are shown at first too, however little time they took.
  const failing = whyRows
    .slice(FIRST_WHY_ROWS)
    .filter((row) => row.failed)
    .sort((a, b) => b.failed - a.failed)
    .slice(0, FIRST_WHY_ROWS);
  const ordered = [...new Set([...whyRows.slice(0, FIRST_WHY_ROWS), ...failing, ...whyRows])],
    first = FIRST_WHY_ROWS + failing.length;
  return [
    table(
      {
        className: "keys",
        heading: ["calls", ...(anyFailed ? ["failed"] : []), "total", "max", "where the time went", "outermost call"],
        first,
        total: rowCount,
      },
      ordered,
      (row) =>
        tableRow(
          [
            count(row.count),
            ...failed(span(row.failed ? "alarm" : "quiet", count(row.failed))),
            duration(row.total),
            duration(row.max),
            causesCell(row, row.kind, row.total),
            code(row.key && row.kind !== whyRows[0].kind ? `${shortKind(row.kind)}: ${row.key}` : row.key || row.kind),
          ],
          () => selectRow({ kind: row.kind, key: row.key }),
        ),
    ),
    table(
      { className: "calls", heading: ["slowest", "tid", "where the time went", "arguments"], first: 3 },
      slowest,
      (call) =>
        tableRow(
          [
            duration(call.duration),
            `${call.tid}`,
            causesCell(call, call.kind, call.duration),
            code(call.text || call.kind),
          ],
          showCall(call),
        ),
    ),
    blockers.length
      ? table(
          { className: "blockers", heading: ["others waited", "waits", "for"], first: 3, total: blockerCount },
          blockers,
          blockerRow,
        )
      : "",
    ...hints
      .split("\n")
      .filter(Boolean)
      .map((hint) => element("p", { className: "quiet help" }, hint)),
  ];
}

/** @param {Pair} pair */
function histogram({ kind, bars }) {
  const tallest = Math.max(...bars.map((bar) => bar.count));
  /** @type {Pair["bars"]} */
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
  return table({ className, heading: [title, "at", "tid", "arguments"] }, calls, (call) =>
    tableRow(
      [duration(call.duration), seconds(call.start), call.tid < 0 ? "?" : `${call.tid}`, code(call.text)],
      showCall(call),
    ),
  );
}

/** @param {Spread} of @returns {[string, string][]} */
function spread(of) {
  return [
    ["calls", count(of.count)],
    ["total", duration(of.total)],
    ["p50", duration(of.p50)],
    ["p99", duration(of.p99)],
    ["max", duration(of.max)],
    ["not timed", count(of.failed + of.open + of.noBegin + of.spansLoss)],
  ];
}

/**
 * Buttons for the calls that the numbers of a pair leave out, or that are in doubt.
 * @param {Pair} pair
 */
function untimedLinks(pair) {
  /** @type {[number, number, string][]} */
  const kinds = [
    [pair.failed, State.FAILED, "failed"],
    [pair.open, State.OPEN, "open, without an end"],
    [pair.noBegin, State.NO_BEGIN, "without a begin"],
    [pair.spansLoss, State.SPANS_LOSS, "during a loss"],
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
  const { kind, keys, longestOpen } = pair,
    links = untimedLinks(pair);
  const across = [
    links.length ? div("steps untimed", ...links) : null,
    longestOpen.length ? callsTable("open", "open for at least", longestOpen) : null,
    keys.length
      ? table(
          { className: "wide", heading: [...spread(pair).map(([name]) => name), pair.by], total: pair.keyCount },
          keys,
          (row) =>
            tableRow([...spread(row).map(([, value]) => value), code(row.key)], () =>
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
  const shape = { className: "", heading: ["hits", "per second", trace.countsBy], total: trace.countsKeyCount };
  const keys = new Set(trace.keys);
  return element(
    "section",
    { id: "counts" },
    element("h2", {}, "Most frequent hits"),
    table(shape, trace.counts, ({ count: hits, key }) =>
      tableRow([count(hits), rate(hits), code(key)], () => (keys.has(key) ? selectRow({ key }) : searchFor(key))),
    ),
  );
}
