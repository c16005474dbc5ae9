// The flame graph, root at the top: time by the nesting of calls, or hits by their recorded stacks.

/**
 * @typedef {object} Frame
 * @property {number} index in the exporter's list
 * @property {string} name
 * @property {number} count
 * @property {number} own
 * @property {number} total
 * @property {string} colour
 * @property {?Frame} parent
 * @property {Frame[]} children the greatest first
 */

const FRAME_HEIGHT = 20,
  NARROWEST_FRAME = 1 / 600;

/**
 * Warm colours, the same for the same name.
 * @param {string} name
 */
function warmColour(name) {
  let hash = 0;
  for (const letter of name.slice(0, 100)) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  return `hsl(${10 + (hash % 40)} 85% ${68 + (hash % 11)}%)`;
}

/** @param {Flame} flame */
function readFrames(flame) {
  /** @type {Frame[]} */
  const path = [];
  const kinds = new Set(trace.kinds);
  const frames = flame.frames.map(([depth, name, calls, own, total], index) => {
    const isKind = kinds.has(name.replace(/^\[(.*)]$/, "$1"));
    const colour = depth < 2 ? "#c5ccd8" : isKind ? colourOf(name) : warmColour(name);
    path[depth] = {
      index,
      name,
      count: calls,
      own,
      total,
      colour,
      parent: depth ? path[depth - 1] : null,
      children: [],
    };
    if (depth) path[depth - 1].children.push(path[depth]);
    return path[depth];
  });
  for (const frame of frames) frame.children.sort((a, b) => b.total - a.total);
  return frames;
}

/**
 * "query [select ?]" is shown as its key alone, unless it lies in a call of another pair.
 * @param {Frame} frame
 */
function frameCaption({ name, parent }) {
  const [, pair, key] = /^([^[]+ \[)(.*)]$/.exec(name) || [];
  const isPlain = key && parent && parent.parent && (!parent.parent.parent || parent.name.startsWith(pair));
  return isPlain ? key : name;
}

class FlameGraph {
  /** @param {() => void} onChange is called when the user has zoomed */
  constructor(onChange) {
    this.onChange = onChange;
    this.graphs = [
      { title: "time by call", flame: trace.timeFlame, isTime: true },
      { title: "hits by stack", flame: trace.stackFlame, isTime: false },
    ]
      .map((graph) => ({ ...graph, frames: readFrames(graph.flame) }))
      .filter((graph) => graph.frames[0].total);
    this.shown = 0;
    this.zoomed = 0;
    this.text = "";
    const choice = fieldById("flame-kind");
    choice.append(...this.graphs.map((graph, value) => element("option", { value }, graph.title)));
    choice.onchange = () => this.zoom(Number(choice.value), 0);
    byId("flame-section").hidden = !this.graphs.length;
  }

  /** @param {number} graph @param {number} frame */
  zoom(graph, frame) {
    this.shown = this.graphs[graph] ? graph : 0;
    this.zoomed = this.graphs.length && this.graphs[this.shown].frames[frame] ? frame : 0;
    fieldById("flame-kind").value = `${this.shown}`;
    this.draw();
    this.onChange();
  }

  /** @param {number} weight */
  amount(weight) {
    return this.graphs[this.shown].isTime ? duration(weight) : counted(weight, "hit");
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { frames, isTime } = this.graphs[this.shown];
    const calls = isTime && frame.count ? `, ${counted(frame.count, "call")}` : "";
    return (
      `${this.amount(frame.total)} (${percent(frame.total, frames[0].total)} of all), ` +
      `${this.amount(frame.own)} its own${calls}: ${frame.name}`
    );
  }

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width as shares of the graph */
  box(frame, depth, left, width) {
    const made = button(
      "",
      () => {
        this.zoom(this.shown, frame.index);
        /** @type {HTMLElement} */ (byId("flame").children[depth]).focus({ preventScroll: true });
      },
      frameCaption(frame).slice(0, 400),
    );
    made.title = this.describe(frame);
    made.onfocus = made.onpointerenter = () => byId("flame-note").replaceChildren(div("clamp", made.title));
    return styled(made, {
      top: `${depth * FRAME_HEIGHT}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      background: frame.colour,
    });
  }

  /** The zoomed frame and those around it fill the width. Tab reaches them, and the frames directly in it. */
  draw() {
    if (!this.graphs.length) return;
    const { frames, flame } = this.graphs[this.shown],
      top = frames[this.zoomed],
      pattern = patternFor(this.text);
    const around = [];
    for (let frame = top.parent; frame; frame = frame.parent) around.unshift(frame);
    const placed = [...around, top].map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
    for (let at = around.length; at < placed.length; at++) {
      let { left } = placed[at];
      for (const frame of placed[at].frame.children) {
        const width = frame.total / top.total;
        if (width >= NARROWEST_FRAME) placed.push({ frame, depth: placed[at].depth + 1, left, width });
        left += width;
      }
    }
    const anyMatches = placed.some(({ frame }) => pattern.test(frame.name)),
      boxes = document.createDocumentFragment();
    for (const { frame, depth, left, width } of placed) {
      const made = boxes.appendChild(this.box(frame, depth, left, width));
      made.tabIndex = depth <= around.length + 1 ? 0 : -1;
      made.classList.toggle("dim", anyMatches && !pattern.test(frame.name));
    }
    styled(byId("flame"), { height: `${(placed[placed.length - 1].depth + 1) * FRAME_HEIGHT}px` }).replaceChildren(
      boxes,
    );
    byId("flame-note").replaceChildren(
      "Click a frame to zoom in, and one above it to zoom out." +
        (flame.least > 1 ? ` Frames under ${this.amount(flame.least)} are left out.` : ""),
    );
  }
}
