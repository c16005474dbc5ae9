// The two charts above the threads: all activity at a glance, and latency over the time in view.

const BIN = 4;

/** Draws how many marks start in each few pixels of the whole recording, and which part is in view. */
class Overview {
  constructor() {
    this.all = new Uint32Array(0);
    this.matching = new Uint32Array(0);
    /** @type {?Matches} */
    this.matches = null;
  }

  /** @param {Scale} scale @param {Matches} matches */
  countBins(scale, matches) {
    const bins = Math.ceil(scale.width / BIN);
    if (bins === this.all.length && matches === this.matches) return;
    const binOf = (/** @type {number} */ mark) =>
      Math.min(Math.floor((marks.start[mark] - scale.from) / scale.perPixel / BIN), bins - 1);
    this.matches = matches;
    this.all = new Uint32Array(bins);
    this.matching = new Uint32Array(bins);
    for (let mark = 0; mark < marks.size; mark++) this.all[binOf(mark)]++;
    for (const mark of matches.list) this.matching[binOf(mark)]++;
  }

  /** @param {Timeline} view */
  draw(view) {
    const context = freshContext("overview"),
      height = byId("overview").clientHeight - AXIS,
      scale = view.wholeScale;
    const left = scale.x(view.from),
      width = Math.max(scale.x(view.to) - left, 2);
    this.countBins(scale, view.matches);
    context.fillStyle = themed("accent-back");
    context.fillRect(left, 0, width, height);
    const tallest = Math.max(...this.all);
    /** @type {[Uint32Array, string, number][]} */
    const series = [
      [this.all, "faint", 1],
      [this.matching, "match", 5],
    ];
    for (const [bins, colour, shortest] of series) {
      context.fillStyle = themed(colour);
      bins.forEach((total, i) => {
        const tall = Math.max((total / tallest) * (height - 3), shortest);
        if (total) context.fillRect(GUTTER + BIN * i, height - tall, BIN - 1, tall);
      });
    }
    drawEvents(context, scale, height);
    context.strokeStyle = themed("accent");
    context.strokeRect(left + 0.5, 0.5, width - 1, height - 1);
    drawAxis(context, scale, height);
    context.fillText(GUTTER < 100 ? "all" : "whole recording", 4, height / 2);
  }
}

const LEVELS = 28;

/**
 * A dot for each cell of time and duration in which calls begin: the outermost ones, or the matches.
 * The more time its calls took together, the darker it is, so one slow call outweighs many quick ones.
 */
class LatencyChart {
  constructor() {
    let least = Infinity,
      most = 0;
    for (const row of rows.filter((each) => each.isOutermost)) {
      for (const mark of row.all) {
        least = Math.min(least, marks.length[mark]);
        most = Math.max(most, marks.length[mark]);
      }
    }
    /** Powers of ten, for the bottom and the top. Shorter calls lie on the bottom line. */
    this.low = Math.floor(Math.log10(clamp(least, 1, Math.max(most, 1))));
    this.high = Math.max(Math.ceil(Math.log10(most + 1)), this.low + 1);
    this.level = Uint8Array.from(marks.length, (length) =>
      clamp(Math.floor(((Math.log10(length) - this.low) / (this.high - this.low)) * LEVELS), 0, LEVELS - 1),
    );
    this.totals = new Float64Array(0);
    /** Of each cell: a call that failed, or else its slowest; or -1. */
    this.chief = new Int32Array(0);
  }

  /** @param {Scale} scale @param {boolean} ofMatches */
  countCells(scale, ofMatches) {
    const columns = Math.ceil(scale.width / BIN),
      { start, length } = marks,
      perColumn = scale.perPixel * BIN;
    const totals = (this.totals = new Float64Array(columns * LEVELS)),
      chief = (this.chief = new Int32Array(totals.length).fill(-1));
    const rank = (/** @type {number} */ mark) => length[mark] * (marks.state[mark] === State.FAILED ? 1e9 : 1);
    for (const { matching, all, isOutermost } of rows) {
      const row = ofMatches ? matching : isOutermost ? all : [];
      for (let at = seek(row, scale.from); at < row.length && start[row[at]] <= scale.to; at++) {
        const mark = row[at];
        if (!hasLength(mark) || start[mark] < scale.from || (!ofMatches && partKinds[marks.kind[mark]])) continue;
        const column = Math.min(Math.floor((start[mark] - scale.from) / perColumn), columns - 1),
          cell = column * LEVELS + this.level[mark];
        totals[cell] += length[mark];
        if (chief[cell] < 0 || rank(mark) > rank(chief[cell])) chief[cell] = mark;
      }
    }
  }

  /**
   * The middle of a cell.
   * @param {number} cell
   */
  pointOf(cell) {
    return { x: GUTTER + (Math.floor(cell / LEVELS) + 0.5) * BIN, y: (LEVELS - (cell % LEVELS) - 0.5) * BIN + 2 };
  }

  /**
   * The call of the nearest dot within `reach` pixels, or -1.
   * @param {{clientX: number, clientY: number}} pointer
   */
  markAt({ clientX, clientY }, reach = 8) {
    const box = byId("latency").getBoundingClientRect();
    let found = -1;
    this.chief.forEach((mark, cell) => {
      if (mark < 0) return;
      const { x, y } = this.pointOf(cell),
        distance = Math.hypot(box.left + x - clientX, box.top + y - clientY);
      if (distance > reach) return;
      reach = distance;
      found = mark;
    });
    return found;
  }

  /** @param {Context} context @param {Scale} scale @param {boolean} ofMatches */
  drawGrid(context, scale, ofMatches) {
    const decades = this.high - this.low,
      [rule, quiet] = ["rule", "quiet"].map(themed);
    context.textAlign = "right";
    for (let power = this.high; power >= this.low; power -= Math.ceil(decades / 6)) {
      const y = Math.round(((this.high - power) / decades) * LEVELS * BIN) + 2;
      context.fillStyle = rule;
      context.fillRect(GUTTER, y, scale.width, 1);
      context.fillStyle = quiet;
      context.fillText(duration(10 ** power).replace(/\.0+/, ""), GUTTER - 6, Math.max(y, 6));
    }
    context.textAlign = "left";
    if (GUTTER < 100) return;
    context.fillText("latency of", 4, (LEVELS * BIN) / 2 - 7);
    context.fillText(ofMatches ? "the matches" : "outer calls", 4, (LEVELS * BIN) / 2 + 7);
  }

  /**
   * Dots of failed and open calls have colours of their own. Those and a spike's are larger.
   * @param {Context} context @param {string} plain the colour of the others
   */
  drawDots(context, plain) {
    const { totals, chief } = this,
      most = totals.reduce((a, b) => Math.max(a, b), 1);
    const levels = [...chief.keys()]
      .filter((cell) => chief[cell] >= 0)
      .map((cell) => cell % LEVELS)
      .sort((a, b) => a - b);
    // A spike is ten times as slow as most dots, and not ten times as quick as the slowest.
    const decade = LEVELS / (this.high - this.low),
      spike = Math.max(levels[Math.floor(levels.length * 0.9)] + decade, levels[levels.length - 1] - decade);
    /** @type {Record<number, string>} */
    const alarms = {
      [State.FAILED]: themed("failed"),
      [State.RUNNING]: themed("open"),
      [State.NO_END]: themed("open"),
    };
    for (const ofAlarms of [false, true]) {
      chief.forEach((mark, cell) => {
        if (mark < 0 || marks.state[mark] in alarms !== ofAlarms) return;
        const { x, y } = this.pointOf(cell),
          size = ofAlarms || cell % LEVELS >= spike ? 2 * BIN : BIN;
        context.fillStyle = alarms[marks.state[mark]] || plain;
        context.globalAlpha = size > BIN ? 1 : 0.4 + 0.6 * Math.sqrt(totals[cell] / most);
        context.fillRect(x - size / 2, y - size / 2, size, size);
      });
    }
    context.globalAlpha = 1;
  }

  /** @param {Timeline} view */
  draw(view) {
    const context = freshContext("latency"),
      { scale, chosen } = view,
      ofMatches = view.matches.isActive;
    this.countCells(scale, ofMatches);
    this.drawGrid(context, scale, ofMatches);
    this.drawDots(context, themed(ofMatches ? "match" : "accent"));
    drawEvents(context, scale, LEVELS * BIN + 2);
    if (chosen >= 0 && hasLength(chosen) && marks.start[chosen] >= scale.from) {
      const column = Math.floor((scale.x(marks.start[chosen]) - GUTTER) / BIN);
      const { x, y } = this.pointOf(column * LEVELS + this.level[chosen]);
      context.strokeStyle = themed("ink");
      context.lineWidth = 1.5;
      context.strokeRect(x - 6, y - 6, 12, 12);
    }
    drawAxis(context, scale, LEVELS * BIN + 2);
  }
}
