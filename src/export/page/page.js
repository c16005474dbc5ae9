// The page: what the user has chosen, and what is said above the tables.

const LEGEND_FIRST = 24,
  WARNINGS_FIRST = 5;
const MASKED_NOTE = "literals are masked; --literals keep shows them";

const overview = new Overview(),
  latencyChart = new LatencyChart(),
  flameGraph = new FlameGraph();
const timeline = new Timeline(() => {
  overview.draw(timeline);
  latencyChart.draw(timeline);
  for (const range of document.querySelectorAll(".zoom output")) {
    range.textContent = `${duration(timeline.to - timeline.from)} in view`;
  }
  updateTip();
  saveViewSoon();
});
/** @type {?RowChoice} */
let rowChoice = null;

function redraw() {
  fitGutter(innerWidth);
  timeline.draw();
  flameGraph.draw();
}

function sayFound() {
  const { matches } = timeline,
    scope = rowChoice && !matches.list.length && !matches.mistake ? " among these" : "";
  fieldById("found").value = matches.isActive ? matches.summary(fieldById("order").value) + scope : "";
  for (const id of ["next", "previous"]) fieldById(id).disabled = !matches.list.length;
}

function unmarkRows() {
  for (const row of document.querySelectorAll("[aria-current]")) row.removeAttribute("aria-current");
}

/**
 * The page stays where it is, and the timeline pans only if the mark is out of its view.
 * @param {number} mark or -1 for none
 * @param {boolean} isDetour stepping through the matches then goes on from where it was
 */
function choose(mark, isDetour = false) {
  timeline.chosen = mark;
  if (timeline.matches.has[mark] && !isDetour) timeline.matches.current = mark;
  if (!rowChoice) unmarkRows();
  sayOfLink("");
  fillPanel(mark);
  sayFound();
  if (mark >= 0) timeline.reveal(mark);
  else timeline.draw();
}

/**
 * Fits the timeline to a mark, and scrolls the page to its thread.
 * @param {number} mark or -1
 */
function zoomTo(mark, fits = true) {
  if (mark < 0) return;
  timeline.reveal(mark, fits);
  timeline.scroller.scrollIntoView({ block: "nearest" });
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
  const { matches } = timeline,
    list = matches.sorted(fieldById("order").value),
    at = list.indexOf(matches.current);
  if (!list.length) return;
  choose(list[(at < 0 && step < 0 ? list.length - 1 : at + step + list.length) % list.length]);
  zoomTo(timeline.chosen);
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
}

/** @param {string} query */
function searchFor(query) {
  selectRow(null, query);
}

/** What the trace or the page lacks. */
function warnings() {
  const gaps = trace.losses.filter(([, , reason]) => reason),
    reasons = [...new Set(gaps.map(([, , reason]) => reason))];
  const lacksTexts = [marks.arguments, marks.key, marks.stack, marks.notes].some((numbers) =>
    numbers.includes(TEXT_LEFT_OUT),
  );
  return [
    !trace.hits && (trace.selection ? "No hit is in this selection." : "The trace has no hits."),
    !trace.complete && "The trace was cut short, or is still being written. This is what it holds.",
    trace.partsBefore && `This leaves out the first ${counted(trace.partsBefore, "part")} of a rotated recording.`,
    trace.lost &&
      `${count(trace.lost)} hits were lost, in the times shaded red. Calls that overlap them are not timed.`,
    trace.otherLosses && `${trace.otherLosses.slice(2)}.`,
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

/** The counts at the top. Those of failed and running calls stand out, and select them. */
function headFacts() {
  /** @type {[string, Child][]} */
  const alarms = [];
  for (const [name, state] of /** @type {["failed" | "running", number][]} */ ([
    ["failed", State.FAILED],
    ["running", State.RUNNING],
  ])) {
    const total = trace.pairs.reduce((sum, pair) => sum + pair[name], 0);
    const select = (/** @type {MouseEvent} */ event) => pick(event, () => selectRow({ state }));
    if (total) alarms.push([name, button("plain alarm", select, count(total))]);
  }
  return facts([
    ...alarms,
    ["hits", count(trace.hits)],
    ["lost", count(trace.lost)],
    ["duration", duration(trace.span)],
    ["threads", count(trace.tracks.filter(([, , kind]) => kind === TrackKind.THREAD).length)],
  ]);
}

function fillPage() {
  const line = (/** @type {string} */ className) => (/** @type {unknown} */ text) =>
    element("p", { className }, `${text}`);
  const legend = (/** @type {string} */ kind) =>
    button("plain", (event) => pick(event, () => selectRow({ kind })), swatch(colourOf(kind)), kind);
  byId("origin").append(
    [trace.host, dateAndTime(trace.wallMicroseconds), trace.commandLine, trace.isMasked && MASKED_NOTE]
      .filter(Boolean)
      .join(" · "),
  );
  byId("facts").append(...headFacts());
  byId("warnings").append(...notices().filter(Boolean).map(line("notice")));
  byId("warnings").after(fillInSteps(byId("warnings"), warnings().filter(Boolean), line("warning"), WARNINGS_FIRST));
  byId("why").append(...whyTables());
  byId("legend").after(fillInSteps(byId("legend"), trace.kinds, legend, LEGEND_FIRST));
  for (const [rank, pair] of [...trace.pairs].sort((a, b) => b.total_ns - a.total_ns).entries()) {
    byId("sections").append(pairSection(pair, rank));
  }
  byId("sections").append(countsSection());
}

fitGutter(innerWidth);
fillPage();
listenToPointers();
listenToControls();
restoreView();
