// What `sdt why` says: where the time of each key and of the slowest calls went, and who is to blame.

const FIRST_KEYS = 5,
  FIRST_CALLS = 3;

/** @param {Explained} explained @param {string} kind */
function causesCell({ summary, causes }, kind) {
  return element(
    "div",
    { className: "causes", title: summary },
    span("", summary),
    meter(
      causes.map((cause) => [colourOf(cause.name === "on CPU" ? kind : cause.name), cause.total]),
      causes.reduce((sum, cause) => sum + cause.total, 0),
    ),
  );
}

/** @param {HTMLElement} text @param {Explained} explained */
const withHot = (text, { hot }) => div("", text, hot && div("hot quiet clamp", `hot: ${hot}`));

function keysTable() {
  const { rows: keys, total } = trace.why.keys,
    keyCell = keyCells(keys);
  const outcomes = /** @type {const} */ (["failed", "running", "guessed"]).filter((name) =>
    keys.some((row) => row[name]),
  );
  // Rows with failures are shown at first too, however little time they took.
  const failing = keys
    .slice(FIRST_KEYS)
    .filter((row) => row.failed)
    .sort((a, b) => b.failed - a.failed)
    .slice(0, FIRST_KEYS);
  const [first] = trace.pairs.filter((pair) => keys.length && pair.kind === keys[0].kind);
  const heading = ["calls", ...outcomes, "total", "max", "where the time went", (first && first.by) || "call"];
  return table(
    { className: "keys", heading, first: FIRST_KEYS + failing.length, total },
    [...new Set([...keys.slice(0, FIRST_KEYS), ...failing, ...keys])],
    (row) =>
      tableRow(
        [
          count(row.count),
          ...outcomes.map((name) => span(row[name] ? "alarm" : "quiet", count(row[name]))),
          duration(row.count ? row.total_ns : null),
          duration(row.max_ns),
          causesCell(row, row.kind),
          withHot(
            row.key ? keyCell(row.key, row.kind === keys[0].kind ? "" : `${shortKind(row.kind)}: `) : code(row.kind),
            row,
          ),
        ],
        () => selectRow({ kind: row.kind, key: row.key }),
      ),
  );
}

/** @param {string} className @param {string} title @param {ListedCall[]} calls */
function explainedCalls(className, title, calls) {
  return table(
    { className, heading: [title, "tid", "where the time went", "call"], first: FIRST_CALLS },
    calls,
    (call) =>
      tableRow(
        [
          duration(call.duration),
          idText(call.tid),
          causesCell(call, call.kind),
          withHot(code(call.text, call.badge), call),
        ],
        showCall(call),
      ),
  );
}

function errorsTable() {
  const errors = trace.pairs.flatMap(({ kind, errors: { rows } }) => rows.map((row) => ({ kind, ...row })));
  const total = trace.pairs.reduce((sum, pair) => sum + pair.errors.total, 0);
  return table(
    { className: "errors", heading: ["failed", "slowest", "error"], first: FIRST_CALLS, total },
    errors.sort((a, b) => b.hits - a.hits),
    ({ kind, key, hits, slowest: [call] }) =>
      tableRow([count(hits), duration(call.duration), code(`${key}, in ${call.text}`)], () =>
        selectRow({ kind, error: key }),
      ),
  );
}

function blockersTable() {
  const { blockers, blockerCount: total } = trace.why;
  return table(
    {
      className: "blockers",
      heading: ["others waited", "waits", "blocker, and its calls before"],
      first: FIRST_CALLS,
      total,
    },
    blockers,
    ({ total: waited, waits, how = 0, text = "all other threads", context = "", call }) =>
      tableRow(
        [duration(waited), count(waits), div("", code(`${BLAMES[how][0]} ${text}`), div("quiet", context))],
        call && showCall(call),
      ),
  );
}

function threadsTable() {
  // A thread with only a handful of samples has no hot function.
  const threads = trace.why.threads.rows.filter(({ hot }) => hot);
  return table(
    { className: "threads", heading: ["samples in no call", "thread", "hot"], first: FIRST_CALLS },
    threads,
    ({ hits, key, hot }) => tableRow([count(hits), key, code(hot)]),
  );
}

function whyTables() {
  const { keys, slowest, longestRunning, hints } = trace.why;
  const lines = (/** @type {string} */ text) =>
    text
      .split("\n")
      .filter(Boolean)
      .map((line) => line.trim());
  const notes = trace.pairs.flatMap((pair) => lines(pair.notes).map((line) => `${pair.kind}: ${line}`));
  const tables = [
    keysTable(),
    explainedCalls("running", "running for at least", longestRunning),
    explainedCalls("calls", "slowest", slowest),
    errorsTable(),
    blockersTable(),
    threadsTable(),
  ];
  return [
    keys.total ? "" : element("p", { className: "quiet" }, "No call has both its begin and its end in this selection."),
    ...tables.filter((each) => each.querySelector("td")),
    ...[...notes, ...lines(hints)].map((line) => element("p", { className: "quiet help" }, line)),
  ];
}
