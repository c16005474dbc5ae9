// The threads of the timeline. A frame draws only the rows in sight and skips to the next pixel by
// binary search, so its cost does not grow with the trace.

const ROW = 18,
  NARROWEST_NS = 100,
  CAPTION_MAX = 400;

/**
 * The texts among a mark's arguments say most in little room. Without any, its kind and numbers do.
 * @param {number} mark
 */
function caption(mark) {
  const [, quoted = "", cut = ""] = /"((?:[^"\\]|\\.)*)"?(\.\.\.)?/.exec(argumentsOf(mark)) || [];
  const text = quoted.length > CAPTION_MAX ? `${quoted.slice(0, CAPTION_MAX)}…` : quoted + cut;
  const plain = `${shortKind(kindOf(mark))} ${argumentsOf(mark).slice(0, CAPTION_MAX)}`;
  return `${STATE_WORDS[marks.state[mark]]} ${text || plain}`.trim();
}

class Timeline {
  /** @param {() => void} onChange is called after each frame */
  constructor(onChange) {
    this.onChange = onChange;
    this.canvas = byId("tracks");
    this.scroller = byId("scroller");
    this.first = marks.first;
    this.last = Math.max(marks.last, marks.first + NARROWEST_NS);
    this.from = this.first;
    this.to = this.last;
    this.chosen = -1;
    this.ink = "";
    this.matches = new Matches("", null);
    byId("spacer").style.height = `${rows.length * ROW}px`;
  }

  get width() {
    return Math.max(this.canvas.clientWidth - GUTTER, 1);
  }

  get scale() {
    return new Scale(this.from, this.to, this.width);
  }

  get wholeScale() {
    return new Scale(this.first, this.last, this.width);
  }

  /** @param {Matches} matches */
  highlight(matches) {
    this.matches = matches;
    for (const row of rows) row.matching = matches.isActive ? row.all.filter((mark) => matches.has[mark]) : [];
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const span = clamp(to - from, NARROWEST_NS, this.last - this.first);
    this.from = clamp(from, this.first, this.last - span);
    this.to = this.from + span;
    this.draw();
  }

  showAll() {
    this.show(this.first, this.last);
  }

  /** @param {number} factor by which the time in view grows */
  zoom(factor, at = this.anchor()) {
    this.show(at - (at - this.from) * factor, at + (this.to - at) * factor);
  }

  /** A zoom keeps the chosen mark in place, if that is in view. */
  anchor() {
    const middle = this.chosen < 0 ? NaN : (marks.start[this.chosen] + marks.end[this.chosen]) / 2;
    return middle >= this.from && middle <= this.to ? middle : (this.from + this.to) / 2;
  }

  /** @param {number} share of the time in view */
  pan(share) {
    const by = (this.to - this.from) * share;
    this.show(this.from + by, this.to + by);
  }

  /**
   * Shows a range with a little room around it.
   * @param {number} from
   * @param {number} to
   */
  fit(from, to) {
    this.show(from - (to - from) / 5, to + (to - from) / 5);
  }

  /**
   * Scrolls and pans to a mark if it is out of sight. With `fits`, zooms to its length.
   * @param {number} mark
   */
  reveal(mark, fits = false) {
    const { scroller } = this,
      y = rowOf[mark] * ROW,
      start = marks.start[mark],
      end = marks.end[mark];
    const span = this.to - this.from;
    if (y < scroller.scrollTop || y + ROW > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = y - scroller.clientHeight / 3;
    }
    if (fits && end > start) this.fit(start, end);
    else if (end < this.from || start > this.to) this.show(start - span / 2, start + span / 2);
    else this.draw();
  }

  /**
   * The mark under a pointer or within `reach` pixels of it, matches first; or -1.
   * @param {{clientX: number, clientY: number}} pointer
   */
  markAt({ clientX, clientY }, reach = 3) {
    const box = this.canvas.getBoundingClientRect(),
      { scale } = this,
      x = clientX - box.left;
    const row = rows[Math.floor((clientY - box.top + this.scroller.scrollTop) / ROW)];
    if (!row || x < GUTTER) return -1;
    const match = nearestMark(row.matching, scale.time(x), 2 * scale.perPixel);
    return match >= 0 ? match : nearestMark(row.all, scale.time(x), reach * scale.perPixel);
  }

  /** @param {Context} context @param {number} mark @param {number} x @param {number} y @param {number} width */
  drawMark(context, mark, x, y, width) {
    const state = marks.state[mark];
    context.fillStyle = kindColours[marks.kind[mark]] || "#9aa3b2";
    if (!hasLength(mark) || marks.end[mark] - marks.start[mark] < marks.length[mark])
      context.fillRect(x - 1, y + 4, 3, ROW - 8);
    else context.fillRect(x, y + 1, width - Number(width > 3), ROW - 2);
    if (state === State.FAILED || isOpen(mark)) {
      context.fillStyle = themed(state === State.FAILED ? "failed" : "open");
      context.fillRect(x, y + ROW - 4, Math.max(width - 1, 2), 3);
    }
    if (width > 30) {
      context.fillStyle = context.globalAlpha < 1 ? this.ink : "#10151f";
      fittedText(context, caption(mark), x + 4, y + ROW / 2 + 1, width - 7);
    }
  }

  /**
   * @param {Context} context @param {Scale} scale @param {number[]} row @param {number} y
   * @param {string} outline the colour that highlights each mark, or ""
   */
  drawRow(context, scale, row, y, outline) {
    const { start, end } = marks,
      { from, to, perPixel, width } = scale;
    for (let at = seek(row, from); at < row.length && start[row[at]] <= to;) {
      const mark = row[at],
        left = clamp(Math.floor((start[mark] - from) / perPixel), 0, width - 1);
      const right = clamp(Math.floor((end[mark] - from) / perPixel), left + 1, width);
      this.drawMark(context, mark, GUTTER + left, y, right - left);
      if (outline) {
        context.fillStyle = outline;
        context.fillRect(GUTTER + left, y + 1, Math.max(right - left - 1, 2), right - left > 4 ? 2 : ROW - 2);
      }
      at = seek(row, from + right * perPixel, at + 1);
    }
  }

  /**
   * A band over all threads shows what else went on meanwhile.
   * @param {Context} context
   * @param {Scale} scale
   */
  drawChosen(context, scale) {
    const { chosen } = this;
    if (chosen < 0 || marks.end[chosen] < scale.from || marks.start[chosen] > scale.to) return;
    const left = Math.max(scale.x(marks.start[chosen]), GUTTER),
      right = Math.min(scale.x(marks.end[chosen]), GUTTER + scale.width);
    const y = rowOf[chosen] * ROW - this.scroller.scrollTop;
    context.fillStyle = themed("ink");
    context.globalAlpha = 0.1;
    context.fillRect(left, 0, Math.max(right - left, 1), this.scroller.clientHeight);
    context.globalAlpha = 1;
    // Calls are light in both schemes, so the frame is a dark line inside a bright one.
    for (const [grown, colour] of /** @type {[number, string][]} */ ([
      [2, themed("chosen")],
      [0, "#10151f"],
    ])) {
      context.strokeStyle = colour;
      context.lineWidth = 2;
      context.strokeRect(
        left - 1 - grown,
        y + 1 - grown,
        Math.max(right - left, 2) + 1 + 2 * grown,
        ROW - 2 + 2 * grown,
      );
    }
  }

  draw() {
    const top = this.scroller.scrollTop,
      height = this.scroller.clientHeight,
      { scale } = this;
    this.canvas.style.height = `${height}px`;
    const context = freshContext("tracks"),
      firstRow = Math.floor(top / ROW);
    const [stripe, card, ink, match] = ["stripe", "card", "ink", "match"].map(themed);
    this.ink = ink;
    for (let index = firstRow; index < rows.length && index * ROW < top + height; index++) {
      const row = rows[index],
        y = index * ROW - top,
        id = idText(row.tid);
      context.fillStyle = row.thread % 2 ? stripe : card;
      context.fillRect(0, y, GUTTER + scale.width, ROW);
      context.fillStyle = ink;
      if (row.isFirst || index === firstRow)
        fittedText(context, GUTTER < 100 ? id : `${id} ${row.comm}`, 4, y + ROW / 2 + 1, GUTTER - 8);
      context.globalAlpha = this.matches.isActive ? 0.35 : 1;
      this.drawRow(context, scale, row.all, y, "");
      context.globalAlpha = 1;
      this.drawRow(context, scale, row.matching, y, match);
    }
    drawAxis(freshContext("axis"), scale, 0);
    drawEvents(context, scale, height);
    this.drawChosen(context, scale);
    this.onChange();
  }
}
