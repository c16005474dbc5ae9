// Mouse, touch and keyboard.

/** A pointer that moves less than this many pixels has tapped. */
const TAP_SLOP = 5,
  TOUCH_REACH = 16,
  TIP_SIZE_MAX = 600;

/**
 * @typedef {object} Gestures
 * @property {(at: MouseEvent, reach: number | undefined) => void} tap
 * @property {(now: PointerEvent, last: PointerEvent, first: PointerEvent) => void} drag
 * @property {(now: PointerEvent, first: PointerEvent) => void} [drop]
 */

/** @param {{clientX: number}} pointer */
const columnOf = (pointer) => pointer.clientX - timeline.canvas.getBoundingClientRect().left;

/**
 * Two fingers always zoom.
 * @param {HTMLElement} target
 * @param {Gestures} gestures
 */
function onGestures(target, { tap, drag, drop }) {
  /** @type {Map<number, {first: PointerEvent, last: PointerEvent}>} */
  const down = new Map();
  let gesture = "tap",
    isTouch = false;
  // Not on "pointerup": the click that follows that would press whatever the tap has put under the finger.
  target.addEventListener("click", (at) => gesture === "tap" && tap(at, isTouch ? TOUCH_REACH : undefined));
  target.addEventListener("pointerdown", (first) => {
    if (first.button) return;
    down.set(first.pointerId, { first, last: first });
    isTouch = first.pointerType === "touch";
    gesture = down.size > 1 ? "pinch" : "tap";
  });
  addEventListener("pointermove", (now) => {
    const pointer = down.get(now.pointerId),
      other = [...down.values()].find((each) => each !== pointer);
    if (!pointer) return;
    if (gesture === "tap" && Math.abs(now.clientX - pointer.first.clientX) < TAP_SLOP) return;
    if (other) {
      const distance = (/** @type {PointerEvent} */ event) =>
        Math.max(Math.abs(event.clientX - other.last.clientX), TOUCH_REACH);
      timeline.zoom(distance(pointer.last) / distance(now), timeline.scale.time(columnOf(other.last)));
    } else if (gesture !== "pinch") {
      gesture = "drag";
      drag(now, pointer.last, pointer.first);
    }
    pointer.last = now;
  });
  addEventListener("pointerup", (now) => {
    const pointer = down.get(now.pointerId);
    if (!pointer) return;
    down.delete(now.pointerId);
    if (gesture === "drag" && drop) drop(now, pointer.first);
  });
  addEventListener("pointercancel", (now) => down.delete(now.pointerId));
}

/** @param {Scale} scale @param {PointerEvent} one @param {PointerEvent} other */
function showBetween(scale, one, other) {
  const [from, to] = [one, other].map((pointer) => scale.time(columnOf(pointer))).sort((a, b) => a - b);
  if (to - from >= TAP_SLOP * scale.perPixel) timeline.show(from, to);
}

/**
 * Moves the view there. If all is in view, it zooms to a tenth.
 * @param {MouseEvent} pointer
 */
function tapOverview(pointer) {
  const whole = timeline.wholeScale,
    time = whole.time(columnOf(pointer)),
    span = timeline.to - timeline.from;
  const half = (span < whole.to - whole.from ? span : span / 10) / 2;
  timeline.show(time - half, time + half);
}

/** @param {PointerEvent} now @param {PointerEvent} _ @param {PointerEvent} first */
function shadeLatencyRange(now, _, first) {
  latencyChart.draw(timeline);
  const context = /** @type {Context} */ (/** @type {HTMLCanvasElement} */ (byId("latency")).getContext("2d"));
  context.fillStyle = "#7fa8ee44";
  context.fillRect(columnOf(first), 0, now.clientX - first.clientX, byId("latency").clientHeight - AXIS);
}

/**
 * The mouse, while it is over a canvas that has tips.
 * @type {?PointerEvent}
 */
let hovering = null;

/** Is called after each frame too, since another mark may be under the mouse by then. */
function updateTip() {
  const tip = byId("tip"),
    mark = !hovering ? -1 : (hovering.target === timeline.canvas ? timeline : latencyChart).markAt(hovering);
  tip.hidden = mark < 0;
  if (!hovering || mark < 0) return;
  const words = [kindOf(mark), STATE_WORDS[marks.state[mark]], hasLength(mark) ? duration(marks.length[mark]) : ""];
  const text = argumentsOf(mark);
  tip.replaceChildren(
    element("strong", {}, words.filter(Boolean).join(" ")),
    ` at ${seconds(marks.start[mark])}\n${text.length > TIP_SIZE_MAX ? `${text.slice(0, TIP_SIZE_MAX)}…` : text}`,
  );
  tip.style.left = "0";
  const below = hovering.clientY + 16 + tip.offsetHeight < innerHeight;
  styled(tip, {
    left: `${clamp(hovering.clientX + 12, 0, innerWidth - tip.offsetWidth - 20)}px`,
    top: `${below ? hovering.clientY + 16 : hovering.clientY - tip.offsetHeight - 8}px`,
  });
}

/** @param {?PointerEvent} pointer */
function hover(pointer) {
  hovering = pointer && pointer.pointerType !== "touch" ? pointer : null;
  updateTip();
}

/** The mark that the last click chose, or -1. */
let picked = -1;

/**
 * For a click or a key that chooses a call. The key leads to the panel; the panel does not hide
 * what was clicked.
 * @param {UIEvent} event @param {() => void} act
 */
function pick(event, act) {
  const panel = byId("panel"),
    isInPanel = event.composedPath().includes(panel);
  visit(act);
  if (timeline.chosen < 0) return;
  if (!(event instanceof MouseEvent) || !event.detail) return focusPanel();
  picked = timeline.chosen;
  const { left, top } = panel.getBoundingClientRect();
  if (!isInPanel && event.clientX >= left) scrollBy(0, Math.max(event.clientY + 2 * ROW - top, 0));
}

/**
 * A double click zooms to what its first click chose, whatever lies under the pointer by then.
 * @param {MouseEvent} event
 */
function takeSecondClick(event) {
  if (event.detail < 2) picked = -1;
  if (picked < 0) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "click") zoomTo(picked);
}

function listenToPointers() {
  addEventListener("mousedown", takeSecondClick, true);
  addEventListener("click", takeSecondClick, true);
  const { canvas } = timeline,
    latency = byId("latency");
  onGestures(canvas, {
    tap: (at, reach) => pick(at, () => choose(timeline.markAt(at, reach))),
    drag: (now, last) => timeline.pan((last.clientX - now.clientX) / timeline.width),
  });
  onGestures(byId("overview"), {
    tap: tapOverview,
    drag: (now, _, first) => showBetween(timeline.wholeScale, first, now),
  });
  onGestures(latency, {
    tap: (at, reach) => pick(at, () => choose(latencyChart.markAt(at, reach))),
    drag: shadeLatencyRange,
    drop: (now, first) => {
      showBetween(timeline.scale, first, now);
      timeline.draw();
    },
  });
  for (const target of [canvas, latency]) {
    target.onpointermove = hover;
    target.onpointerleave = () => hover(null);
    target.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (event.ctrlKey || event.metaKey)
        timeline.zoom(Math.exp(event.deltaY / 300), timeline.scale.time(columnOf(event)));
      else timeline.pan(event.deltaX / timeline.width);
    };
  }
  addEventListener("scroll", () => hover(null));
}

/**
 * Goes from the chosen mark to the nearest in another row, or along its own.
 * @param {number} down
 * @param {number} along
 */
function walk(down, along) {
  const { chosen, scroller } = timeline;
  const row = rows[chosen < 0 ? Math.ceil(scroller.scrollTop / ROW) : rowOf[chosen] + down];
  if (!row) return;
  const next =
    chosen < 0 || down
      ? nearestMark(row.all, chosen < 0 ? timeline.from : (marks.start[chosen] + marks.end[chosen]) / 2, Infinity)
      : row.all[row.all.indexOf(chosen) + along];
  if (next !== undefined) choose(next);
}

/**
 * Esc undoes one thing: the zoom of the flame graph if that has the focus, or else the chosen call,
 * the search and that zoom, in this order.
 * @param {?EventTarget} focused
 */
function letGo(focused) {
  const isInFlame = focused instanceof Node && byId("flame-section").contains(focused);
  if (flameGraph.zoomed && (isInFlame || (timeline.chosen < 0 && !timeline.matches.isActive))) flameGraph.zoomOut();
  else visit(() => (timeline.chosen < 0 ? searchFor("") : choose(-1)));
}

/**
 * What a key does, if anything.
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function actionOf({ key, shiftKey, target }) {
  const step = key === "ArrowLeft" ? -1 : 1,
    fit = () => zoomTo(timeline.chosen);
  if (target === byId("search")) return key === "Enter" ? () => stepMatches(shiftKey ? -1 : 1) : undefined;
  if (target instanceof HTMLSelectElement) return undefined;
  if (key === "ArrowLeft" || key === "ArrowRight") return shiftKey ? () => walk(0, step) : () => timeline.pan(step / 5);
  if (target === timeline.scroller) {
    if (key === "ArrowUp" || key === "ArrowDown") return () => walk(key === "ArrowUp" ? -1 : 1, 0);
    if (key === "Enter" && timeline.chosen >= 0) return focusPanel;
  }
  const zoomIn = () => timeline.zoom(0.5),
    zoomOut = () => timeline.zoom(2);
  /** @type {Record<string, () => void>} */
  const actions = {
    "+": zoomIn,
    "=": zoomIn,
    w: zoomIn,
    "-": zoomOut,
    s: zoomOut,
    0: () => timeline.showAll(),
    a: () => timeline.pan(-0.2),
    d: () => timeline.pan(0.2),
    f: fit,
    n: () => stepMatches(1),
    p: () => stepMatches(-1),
    "/": () => fieldById("search").select(),
    escape: () => letGo(target),
  };
  return actions[key.toLowerCase()];
}

function listenToControls() {
  addEventListener("keydown", (event) => {
    const act = event.ctrlKey || event.metaKey || event.altKey ? undefined : actionOf(event);
    if (!act) return;
    event.preventDefault();
    act();
  });
  for (const bar of document.querySelectorAll(".zoom")) {
    bar.append(
      element("output", { className: "quiet" }),
      element("button", { ariaLabel: "Zoom in", onclick: () => timeline.zoom(0.5) }, "+"),
      element("button", { ariaLabel: "Zoom out", onclick: () => timeline.zoom(2) }, "−"),
      button("", () => timeline.showAll(), "All"),
    );
  }
  byId("next").onclick = () => stepMatches(1);
  byId("previous").onclick = () => stepMatches(-1);
  byId("search").oninput = () => findMatches();
  byId("order").onchange = sayFound;
  byId("chosen-row").onclick = () => visit(() => selectRow(null));
  addEventListener("popstate", restoreView);
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  timeline.scroller.onscroll = () => timeline.draw();
}
