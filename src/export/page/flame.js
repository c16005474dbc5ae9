// The flame graph, root at the top: time by the nesting of calls, CPU samples under those, or hits by their stacks.

/**
 * @typedef {object} Frame
 * @property {number} id from the names on its path, so it is the same in every export
 * @property {string} name
 * @property {number} depth
 * @property {number} count
 * @property {number} own
 * @property {number} total
 * @property {string} colour
 * @property {?Frame} parent
 * @property {Frame[]} children the greatest first
 */

const FRAME_HEIGHT = 20,
  NARROWEST_FRAME = 1 / 600,
  /** In pixels. */
  NARROWEST_WITH_TIME = 110,
  /** A key of this length says enough without the name of its pair. */
  TELLING_KEY = 16;

/** @param {string} text @param {number} hash of what came before */
function hashOf(text, hash = 0) {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619) >>> 0;
  return hash;
}

/**
 * Warm colours, the same for the same name.
 * @param {string} name
 */
function warmColour(name) {
  const hash = hashOf(name);
  return `hsl(${10 + (hash % 40)} 85% ${68 + (hash % 11)}%)`;
}

/** @param {Flame} flame */
function readFrames(flame) {
  /** @type {Frame[]} */
  const path = [];
  const kinds = new Set([...trace.kinds, "queued", "shared", "unknown"]);
  const frames = flame.frames.map(([depth, name, calls, own, total]) => {
    const isKind = kinds.has(name.replace(/^\[(.*)]$/, "$1"));
    const colour = depth < 2 ? "#c5ccd8" : isKind ? colourOf(name) : warmColour(name);
    path[depth] = {
      id: depth ? hashOf(`;${name}`, path[depth - 1].id) : 0,
      name,
      depth,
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
 * "gc [2]" is shown as "gc 2". A long key stands alone, unless it lies in a call of another pair.
 * @param {Frame} frame
 */
function frameCaption({ name, parent }) {
  const [, pair, key] = /^([^[]+) \[(.*)]$/.exec(name) || [];
  if (!key) return name;
  const isPlain = parent && parent.parent && (!parent.parent.parent || parent.name.startsWith(`${pair} [`));
  return isPlain && key.length >= TELLING_KEY ? key : `${pair} ${key}`;
}

class FlameGraph {
  constructor() {
    this.graphs = [
      { name: "time", title: "time by call", flame: trace.timeFlame, isTime: true },
      { name: "cpu", title: "CPU time by stack", flame: trace.cpuFlame, isTime: true },
      { name: "hits", title: "hits by stack", flame: trace.stackFlame, isTime: false },
    ]
      .map((graph) => ({ ...graph, frames: readFrames(graph.flame) }))
      .filter((graph) => graph.frames[0].total);
    this.shown = this.graphs[0];
    /** @type {Frame[]} the frames that were zoomed to, the last of which is shown */
    this.zooms = [];
    this.text = "";
    const choice = fieldById("flame-kind");
    choice.append(...this.graphs.map((graph) => element("option", { value: graph.name }, graph.title)));
    choice.onchange = () => visit(() => this.show(choice.value, 0));
    byId("flame-back").onclick = () => this.zoomOut();
    byId("flame-section").hidden = !this.shown;
  }

  /** @returns {Frame | undefined} */
  get zoomed() {
    return this.zooms[this.zooms.length - 1];
  }

  /** @param {string | undefined} name of a graph @param {number | undefined} id of a frame */
  show(name, id) {
    if (!this.shown) return;
    this.shown = this.graphs.find((graph) => graph.name === name) || this.graphs[0];
    this.zooms = this.shown.frames.filter((frame) => id && frame.id === id).slice(0, 1);
    fieldById("flame-kind").value = this.shown.name;
    this.draw();
  }

  /** @param {Frame[]} zooms */
  zoom(zooms) {
    visit(() => {
      this.zooms = zooms;
      this.draw();
    });
    /** @type {HTMLElement} */ (byId("flame").querySelector(".top")).focus({ preventScroll: true });
  }

  zoomOut() {
    this.zoom(this.zooms.slice(0, -1));
  }

  /** @param {number} weight */
  amount(weight) {
    return this.shown.isTime ? duration(weight) : counted(weight, "hit");
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { frames, name } = this.shown;
    const calls = name === "time" && frame.count ? `, ${counted(frame.count, "call")}` : "";
    return (
      `${this.amount(frame.total)} (${percent(frame.total, frames[0].total)} of all), ` +
      `${this.amount(frame.own)} its own${calls}: ${frame.name}`
    );
  }

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width as shares of the graph */
  box(frame, depth, left, width) {
    const around = this.zooms.filter((each) => each.depth < depth);
    const made = button(
      "",
      () => this.zoom(depth ? [...around, frame] : []),
      span("", frameCaption(frame).slice(0, CAPTION_MAX)),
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
    if (!this.shown) return;
    const { frames, flame } = this.shown,
      top = this.zoomed || frames[0],
      pixels = byId("flame").clientWidth,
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
      if (width * pixels >= NARROWEST_WITH_TIME) made.append(span("time", this.amount(frame.total)));
      made.classList.toggle("top", frame === top);
      made.tabIndex = depth <= around.length + 1 ? 0 : -1;
      made.classList.toggle("dim", anyMatches && !pattern.test(frame.name));
    }
    styled(byId("flame"), { height: `${(placed[placed.length - 1].depth + 1) * FRAME_HEIGHT}px` }).replaceChildren(
      boxes,
    );
    byId("flame-back").hidden = !this.zoomed;
    byId("flame-note").replaceChildren(
      "Click a frame to zoom in. Esc goes back." +
        (flame.least > 1 ? ` Frames under ${this.amount(flame.least)} are left out.` : ""),
    );
  }
}
