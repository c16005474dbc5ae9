// The page: what the user has chosen, which is kept in the URL, and what is said above the tables.

const LEGEND_FIRST = 24,
  WARNINGS_FIRST = 5;
/** Browsers refuse a URL that changes with every frame. */
const SAVE_DELAY_MS = 150;

const overview = new Overview(),
  latencyChart = new LatencyChart(),
  flameGraph = new FlameGraph(saveView);
const timeline = new Timeline(() => {
  overview.draw(timeline);
  latencyChart.draw(timeline);
  fieldById("range").value = `${duration(timeline.to - timeline.from)} in view`;
  updateTip();
  saveView();
});
/** @type {?RowChoice} */
let rowChoice = null;
let saveTimer = 0;

function redraw() {
  fitGutter(innerWidth);
  timeline.draw();
}

function sayFound() {
  const { matches, chosen } = timeline,
    order = fieldById("order").value;
  const place = matches.has[chosen] ? `${count(matches.sorted(order).indexOf(chosen) + 1)} of ` : "";
  fieldById("found").value = !matches.isActive
    ? ""
    : matches.list.length
      ? place + matches.summary()
      : `no match${rowChoice ? " among these" : ""}`;
  for (const id of ["next", "previous"]) fieldById(id).disabled = !matches.list.length;
}

function unmarkRows() {
  for (const row of document.querySelectorAll("[aria-current]")) row.removeAttribute("aria-current");
}

/** @param {number} mark or -1 for none @param {"pan" | "fit"} [move] how the timeline goes to it */
function choose(mark, move) {
  timeline.chosen = mark;
  if (!rowChoice) unmarkRows();
  fillPanel(mark);
  sayFound();
  if (mark >= 0 && move) {
    timeline.reveal(mark, move === "fit");
    timeline.scroller.scrollIntoView({ block: "nearest" });
  } else {
    timeline.draw();
  }
}

function findMatches() {
  const query = fieldById("search").value;
  timeline.highlight(new Matches(query, rowChoice));
  byId("chosen-row").hidden = !rowChoice;
  byId("chosen-row").textContent = rowChoice ? `✕ ${rowChoiceText(rowChoice)}` : "";
  flameGraph.text = parseQuery(query).text;
  flameGraph.draw();
  sayFound();
  timeline.draw();
}

/**
 * Goes round to the first match after the last.
 * @param {number} step 1 or -1
 */
function stepMatches(step) {
  const list = timeline.matches.sorted(fieldById("order").value),
    at = list.indexOf(timeline.chosen);
  if (list.length) choose(list[(at < 0 && step < 0 ? list.length - 1 : at + step + list.length) % list.length], "fit");
}

/**
 * Selects the calls of a row in place of any search, and chooses the first of them.
 * @param {?RowChoice} choice
 */
function selectRow(choice, query = choice ? "" : fieldById("search").value) {
  rowChoice = choice;
  fieldById("search").value = query;
  unmarkRows();
  findMatches();
  if (!choice || !timeline.matches.list.length) return;
  timeline.showAll();
  choose(timeline.matches.sorted(fieldById("order").value)[0]);
  timeline.reveal(timeline.chosen);
}

/** @param {string} query */
function searchFor(query) {
  selectRow(null, query);
}

/** What differs from the page as it opens. */
function viewParameters() {
  const { from, to, first, last, chosen, scroller } = timeline,
    isZoomed = from > first || to < last;
  const all = {
    q: fieldById("search").value || undefined,
    ...rowChoice,
    order: fieldById("order").value === "time" ? "time" : undefined,
    from: isZoomed ? Math.round(from) : undefined,
    to: isZoomed ? Math.round(to) : undefined,
    call: chosen < 0 ? undefined : chosen,
    y: Math.round(scroller.scrollTop) || undefined,
    flame: flameGraph.shown || undefined,
    frame: flameGraph.zoomed || undefined,
  };
  return new URLSearchParams(
    Object.entries(all)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => [name, `${value}`]),
  );
}

function saveView() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(() => {
    const view = `${viewParameters()}`;
    if (view !== location.hash.slice(1)) history.replaceState(null, "", `#${view}`);
  }, SAVE_DELAY_MS);
}

/** What makes no sense in the URL is passed over. */
function restoreView() {
  const view = new URLSearchParams(location.hash.slice(1));
  const text = (/** @type {string} */ name) => view.get(name) || undefined;
  const number = (/** @type {string} */ name) =>
    /^-?\d{1,20}$/.test(view.get(name) || "") ? Number(view.get(name)) : undefined;
  const [from = timeline.first, to = timeline.last, call = -1, y = 0, flame = 0, frame = 0] = [
    "from",
    "to",
    "call",
    "y",
    "flame",
    "frame",
  ].map(number);
  const choice = {
    kind: text("kind"),
    key: text("key"),
    state: number("state"),
    least: number("least"),
    below: number("below"),
  };
  rowChoice = choice.kind || choice.key ? choice : null;
  fieldById("search").value = text("q") || "";
  fieldById("order").value = text("order") === "time" ? "time" : "slowest";
  findMatches();
  flameGraph.zoom(flame, frame);
  timeline.scroller.scrollTop = y;
  timeline.show(from, to);
  choose(call < marks.size ? Math.max(call, -1) : -1);
}

/** What the trace or the page lacks. */
function warnings() {
  const gaps = trace.losses.filter(([, , reason]) => reason),
    reasons = [...new Set(gaps.map(([, , reason]) => reason))];
  const lacksTexts = [marks.arguments, marks.key, marks.stack].some((numbers) => numbers.includes(TEXT_LEFT_OUT));
  return [
    !trace.hits && (trace.selection ? "No hit is in this selection." : "The trace has no hits."),
    !trace.complete && "The trace was cut short, or is still being written. This is what it holds.",
    trace.partsBefore && `This leaves out the first ${counted(trace.partsBefore, "part")} of a rotated recording.`,
    trace.lost &&
      `${count(trace.lost)} hits were lost, in the times shaded red. Calls that overlap them are not timed.`,
    gaps.length &&
      `The recording has ${counted(gaps.length, "gap")}, shaded red, ` +
        `in which nobody counted the hits: ${reasons.join("; ")}.`,
    trace.lossCount > trace.losses.length &&
      `Only the first ${count(trace.losses.length)} of ${count(trace.lossCount)} losses are shaded.`,
    trace.undrawn &&
      `The timeline and the search leave out the last ${count(trace.undrawn)} calls, hits and waits; ` +
        "the tables count them. Export a part with --since.",
    lacksTexts &&
      "The texts of later calls are left out to keep the page small, and search does not find them. " +
        "Export a part with --since.",
    ...trace.warnings,
    trace.warningCount > trace.warnings.length &&
      `'sdt show' lists all ${count(trace.warningCount)} warnings of the recording.`,
  ];
}

/** What the page is a selection of, and what happened to the target. */
function notices() {
  const { omitted, restarts } = trace,
    times = restarts
      .slice(0, 5)
      .map(([time]) => seconds(time, 1e6))
      .join(", ");
  return [
    trace.selection && `This page shows a selection: ${trace.selection}`,
    omitted.slowerThan &&
      `The recording kept only calls slower than ${duration(omitted.slowerThan)}. ` +
        `It left out ${counted(omitted.count, "call")} of ${duration(omitted.total)} in all.`,
    restarts.length &&
      `${restarts[0][2]} restarted ${counted(trace.restartCount, "time")}, at the violet lines: ` +
        `${times}${restarts.length > 5 ? ", …" : ""}`,
  ];
}

/**
 * Appends the first items, and a button for the others.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} items
 * @param {number} first
 */
function appendSome(parent, items, first) {
  const more = button(
    "plain link",
    () => {
      more.remove();
      appendSome(parent, items.slice(first), MORE_ROWS);
    },
    `and ${count(items.length - first)} more`,
  );
  parent.append(...items.slice(0, first), items.length > first ? more : "");
}

function fillPage() {
  const lines = (/** @type {string} */ className, /** @type {unknown[]} */ texts) =>
    texts.filter(Boolean).map((text) => element("p", { className }, `${text}`));
  byId("origin").append(
    [trace.host, dateAndTime(trace.wallMicroseconds), trace.commandLine].filter(Boolean).join(" · "),
  );
  byId("facts").append(
    ...facts([
      ["hits", count(trace.hits)],
      ["lost", count(trace.lost)],
      ["duration", duration(trace.span)],
      ["threads", count(trace.tracks.filter(([, , kind]) => kind === TrackKind.THREAD).length)],
    ]),
  );
  byId("warnings").append(...lines("notice", notices()));
  appendSome(byId("warnings"), lines("warning", warnings()), WARNINGS_FIRST);
  byId("why").append(...whyTables());
  appendSome(
    byId("legend"),
    trace.kinds.map((kind) => button("plain", () => selectRow({ kind }), swatch(colourOf(kind)), kind)),
    LEGEND_FIRST,
  );
  for (const [rank, pair] of [...trace.pairs].sort((a, b) => (b.total || 0) - (a.total || 0)).entries()) {
    byId("sections").append(pairSection(pair, rank));
  }
  byId("sections").append(countsSection());
}

fitGutter(innerWidth);
fillPage();
listenToPointers();
listenToControls();
restoreView();
