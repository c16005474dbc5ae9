// The view in the URL: for Back and Forward, and for links that hold in every export of a recording.

/** Browsers refuse a URL that changes with every frame. */
const SAVE_DELAY_MS = 150;
let saveTimer = 0;

/**
 * Such as "1234@56000:app:query": its thread, its start and its kind.
 * @param {number} mark or -1
 */
const markName = (mark) => (mark < 0 ? undefined : `${tidOf(mark)}@${marks.start[mark]}:${kindOf(mark)}`);

/** @param {string | undefined} name */
function markNamed(name) {
  const [, tid, start, kind] = /^(\d+)@(-?\d+):(.*)$/s.exec(name || "") || [];
  return tid ? findCall({ tid: Number(tid), start: Number(start), kind }) : -1;
}

/** @param {Record<string, string | number | undefined>} view */
function fragmentOf(view) {
  const given = Object.entries(view).filter(([, value]) => value !== undefined);
  return `${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
}

/** @param {number} mark */
const linkTo = (mark) => `${location.href.split("#")[0]}#${fragmentOf({ call: markName(mark) })}`;

/** What differs from the page as it opens. */
function currentView() {
  const { from, to, first, last, chosen, scroller, matches } = timeline,
    { shown, graphs, zoomed } = flameGraph,
    isZoomed = from > first || to < last;
  return fragmentOf({
    q: fieldById("search").value || undefined,
    ...rowChoice,
    order: fieldById("order").value === "time" ? "time" : undefined,
    from: isZoomed ? Math.round(from) : undefined,
    to: isZoomed ? Math.round(to) : undefined,
    call: markName(chosen),
    match: matches.current === chosen ? undefined : markName(matches.current),
    y: Math.round(scroller.scrollTop) || undefined,
    flame: shown === graphs[0] ? undefined : shown.name,
    frame: zoomed && zoomed.id,
  });
}

/** An entry of the history has a state once the page has shown it. One without is a link just opened. */
function saveView() {
  clearTimeout(saveTimer);
  const view = currentView();
  if (view !== location.hash.slice(1) || !history.state) history.replaceState("seen", "", `#${view}`);
}

function saveViewSoon() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveView, SAVE_DELAY_MS);
}

/**
 * Does something that Back undoes. Panning, zooming, typing and stepping are not such.
 * @param {() => void} act
 */
function visit(act) {
  saveView();
  act();
  const view = currentView();
  if (view !== location.hash.slice(1)) history.pushState("seen", "", `#${view}`);
}

/** @param {string} text why a link leads nowhere, or "" */
function sayOfLink(text) {
  byId("link-note").textContent = text;
  byId("link-note").hidden = !text;
}

/** What makes no sense in the URL is passed over. */
function restoreView() {
  const view = new URLSearchParams(location.hash.slice(1));
  const text = (/** @type {string} */ name) => view.get(name) || undefined;
  const number = (/** @type {string} */ name) =>
    /^-?\d{1,20}$/.test(text(name) || "") ? Number(text(name)) : undefined;
  const [state, least, below, from = timeline.first, to = timeline.last, y = 0] = [
    "state",
    "least",
    "below",
    "from",
    "to",
    "y",
  ].map(number);
  const [call, match] = [text("call"), text("match")].map(markNamed);
  const choice = { kind: text("kind"), key: text("key"), error: text("error"), state, least, below };
  rowChoice = choice.kind || choice.key || state !== undefined ? choice : null;
  fieldById("search").value = text("q") || "";
  fieldById("order").value = text("order") === "time" ? "time" : "slowest";
  unmarkRows();
  findMatches();
  flameGraph.show(text("flame"), number("frame"));
  if (timeline.matches.has[match]) timeline.matches.current = match;
  choose(call, match >= 0);
  timeline.scroller.scrollTop = y;
  timeline.show(from, to);
  if (!history.state) zoomTo(call, !view.has("from"));
  if (view.has("call") && call < 0) {
    sayOfLink("The call of this link is not in this page. It is of another recording, or outside this selection.");
  }
}
