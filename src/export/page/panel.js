// The panel of the chosen call: its arguments to copy, where its time went, and who woke it.

/** @type {Record<number, string>} */
const STATE_NOTES = {
  [State.FAILED]: "The program said that it failed.",
  [State.RUNNING]: "It had not ended when the recording did.",
  [State.NO_END]: "Its thread or the call around it ended first.",
  [State.NO_BEGIN]: "This is an end whose begin is not in the trace.",
  [State.SPANS_LOSS]: "Hits were lost during this call, so it is not timed.",
};
/** How a thread held another up, in the order of enum blame in src/calls: for a wait, and further down its chain. */
const BLAMES = [
  ["woken by", "waited for"],
  ["held by", "waited for"],
  ["may be held by", "may have waited for"],
];
/** Of a list of calls, before "and 12 more". */
const FIRST_LINES = 5;

/**
 * A button that chooses a mark; plain text if that is -1.
 * @param {number} mark
 * @param {string} text
 */
function markLink(mark, text) {
  return mark < 0
    ? span("", text)
    : button("plain link", (event) => pick(event, () => choose(mark, true)), span("clamp", text));
}

/** @param {number[]} calls */
function callLines(calls, className = "") {
  const list = div(className);
  const line = (/** @type {number} */ mark) =>
    div("", markLink(mark, `${duration(marks.length[mark])} ${caption(mark)}`));
  return calls.length ? [list, fillInSteps(list, calls, line, FIRST_LINES)] : [];
}

/**
 * A text with a button that copies it.
 * @param {string} title
 * @param {string} text
 */
function copyable(title, text) {
  return div(
    "argument",
    div(
      "bar",
      element("h3", {}, title),
      copyButton("copy", () => text),
    ),
    element("pre", {}, text),
  );
}

/**
 * Texts get a box each, and the short values share one. Those that describe the thread stand in its note.
 * @param {number} mark
 */
function argumentBoxes(mark) {
  const line = argumentsOf(mark),
    described = textOf(trace.notes, marks.notes[mark]),
    found = splitArguments(line),
    all = found.filter(({ name, value }) => !described.includes(`${name}="${value}"`));
  const values = all
    .filter(({ isText }) => !isText)
    .map(({ name, value, ofEnd }) => `${ofEnd ? "end." : ""}${name} = ${value}`);
  return [
    ...all
      .filter(({ isText }) => isText)
      .map(({ name, value, ofEnd, isCut }) =>
        copyable(`${ofEnd ? "end." : ""}${name}${isCut ? " (cut short when it was recorded)" : ""}`, value),
      ),
    ...(values.length || (line && !found.length) ? [copyable("arguments", values.join("\n") || line)] : []),
  ];
}

/** @param {number} mark */
function partLines(mark) {
  const all = partsOf(mark)
    .filter(({ total, tid }) => total || tid)
    .sort((a, b) => b.total - a.total);
  const whole = marks.length[mark];
  const groups = [...new Set(all.map(({ name }) => name))].map((name) => {
    const states = all.filter((part) => part.name === name);
    return { name, states, total: states.reduce((sum, part) => sum + part.total, 0) };
  });
  return groups
    .sort((a, b) => b.total - a.total)
    .map(({ name, states, total }) => {
      const longest = states.find((part) => part.tid),
        inner = longest ? findCall({ ...longest, kind: name }) : -1,
        colour = colourOf(name === "self" ? kindOf(mark) : name);
      return div(
        "part",
        div("bar", markLink(inner, name), span("time", `${duration(total)} · ${percent(total, whole)}`)),
        meter(
          states.map((part) => [part.state && part.state !== "on CPU" ? colourOf(part.state) : colour, part.total]),
          whole,
        ),
        inner < 0 ? "" : code(caption(inner)),
        div(
          "quiet",
          name === "queued"
            ? ""
            : states
                .filter((part) => part.state && part.total)
                .map((part) => `${part.state} ${duration(part.total)}`)
                .join(", "),
        ),
      );
    });
}

/** @param {number} mark */
function wakerLines(mark) {
  const wake = wakeOf(mark);
  if (!wake) return [];
  const lines = wake.wakers.map((waker, i) => {
    const calls = marksOfThread(waker.tid, waker.linked, waker.linked).filter(
      (other) => isCall(other) || isOpen(other),
    );
    const target = [...calls.filter((other) => marks.start[other] === waker.linked), ...calls, -1][0];
    const isHead = i === wake.wakers.length - 1,
      skipped = wake.leftOut && isHead ? `, behind ${count(wake.leftOut)} more,` : "";
    const earlier = isHead ? callsBefore(target) : [];
    return div(
      "waker",
      div("quiet", i ? `which${skipped} ${BLAMES[waker.how][1]}` : BLAMES[waker.how][0]),
      markLink(target, waker.text),
      ...(earlier.length ? [div("quiet", "and before that"), ...callLines(earlier)] : []),
    );
  });
  return [
    element("h3", {}, marks.state[mark] === State.WAIT ? "Waker" : `Its longest wait, of ${duration(wake.length)}`),
    ...lines,
  ];
}

/** @param {number} mark */
function panelHead(mark) {
  const [pid, tid, , comm] = trace.tracks[marks.track[mark]],
    state = marks.state[mark],
    start = marks.start[mark];
  const close = button("plain", () => visit(() => choose(-1)), "✕");
  close.setAttribute("aria-label", "Close");
  const isLeast = isOpen(mark) || notesOf(mark).some(([title]) => title === "began before");
  const took = hasLength(mark) ? `${isLeast ? "at least " : ""}${duration(marks.length[mark])}` : "";
  return [
    div("bar", element("h2", {}, swatch(colourOf(kindOf(mark))), kindOf(mark)), close),
    div("took", took),
    STATE_NOTES[state] ? element("p", {}, badge(STATE_WORDS[state]), STATE_NOTES[state]) : "",
    div("quiet", `pid ${idText(pid)}${tid === pid ? "" : ` tid ${idText(tid)}`} (${comm})`),
    div("quiet", `at ${seconds(start)}, ${dateAndTime(trace.wallMicroseconds + start / 1000)}`),
  ];
}

/** @param {number} mark or -1 */
function fillPanel(mark) {
  const panel = byId("panel"),
    hadFocus = panel.contains(document.activeElement);
  panel.classList.toggle("empty", mark < 0);
  if (mark < 0) {
    panel.replaceChildren(
      element(
        "p",
        { className: "quiet" },
        "Choose a call in a table or on the timeline to see its arguments and where its time went.",
      ),
    );
  } else {
    const around = callsAround(mark),
      stack = textOf(trace.stacks, marks.stack[mark]);
    const alike = { kind: kindOf(mark), key: trace.keys[marks.key[mark]] };
    const titled = (/** @type {string} */ title, /** @type {Child[]} */ lines) =>
      lines.length ? [element("h3", {}, title), ...lines] : [];
    panel.replaceChildren(
      ...panelHead(mark),
      div(
        "steps",
        button("", () => visit(() => zoomTo(mark)), "Zoom to it"),
        button("", () => visit(() => selectRow(alike)), "Select all like it"),
        copyButton("Copy link", () => linkTo(mark), ""),
      ),
      ...argumentBoxes(mark),
      ...titled("Where its time went", isCall(mark) || isOpen(mark) ? partLines(mark) : []),
      ...notesOf(mark).map(([title, text]) => div("note", element("h3", {}, title), text)),
      ...wakerLines(mark),
      ...titled("Its thread then held up", callLines(heldUpBy(mark), "held-up")),
      ...titled("Inside", callLines(around.reverse())),
      stack ? copyable("stack, innermost first", stack) : "",
    );
    panel.scrollTop = 0;
  }
  if (hadFocus) (mark < 0 ? panelOpener : panel).focus({ preventScroll: true });
}

/** Gets the focus back when the panel closes. */
let panelOpener = byId("scroller");

function focusPanel() {
  const { activeElement } = document;
  if (activeElement instanceof HTMLElement && !byId("panel").contains(activeElement)) panelOpener = activeElement;
  byId("panel").focus({ preventScroll: true });
}
