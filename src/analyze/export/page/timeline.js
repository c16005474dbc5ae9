// The timeline. Marks are laid out once in rows in which none overlap. A frame draws only the rows
// in sight and skips to the next pixel by binary search, so its cost does not grow with the trace.

const ROW = 18, GUTTER = 150, AXIS = 18, UNKNOWN_ID = 2147483647, NARROWEST_NS = 100;

function readMarks(numbers) {
  const size = numbers.length / 5;
  const marks = {
    size, track: new Int32Array(size), label: new Int32Array(size), detail: new Int32Array(size),
    start: new Float64Array(size), end: new Float64Array(size), instant: new Uint8Array(size),
    first: size ? Infinity : 0, last: size ? -Infinity : 1,
  };
  for (let i = 0, time = 0; i < size; i++) {
    marks.track[i] = numbers[5 * i];
    marks.label[i] = numbers[5 * i + 1];
    marks.start[i] = time += numbers[5 * i + 2];
    marks.end[i] = time + Math.max(numbers[5 * i + 3], 0);
    marks.instant[i] = numbers[5 * i + 3] < 0;
    marks.detail[i] = numbers[5 * i + 4];
    marks.first = Math.min(marks.first, time);
    marks.last = Math.max(marks.last, marks.end[i]);
  }
  return marks;
}

// A row for each depth of a track's slices, and one for its instants.
function trackRows(marks, members) {
  const depths = [], instants = [], open = [];
  members.sort((a, b) => marks.start[a] - marks.start[b] || marks.end[b] - marks.end[a]);
  for (const mark of members) {
    if (marks.instant[mark]) {
      instants.push(mark);
      continue;
    }
    while (open.length && open[open.length - 1] <= marks.start[mark]) open.pop();
    (depths[open.length] ??= []).push(mark);
    open.push(marks.end[mark]);
  }
  return instants.length ? [...depths, instants] : depths;
}

function layOut(marks, tracks) {
  const threads = tracks.map(([pid, tid, side, comm]) => ({ pid, tid, side, comm, members: [] }));
  for (let i = 0; i < marks.size; i++) threads[marks.track[i]].members.push(i);
  threads.sort((a, b) => a.pid - b.pid || a.tid - b.tid || a.side - b.side);
  const rows = [];
  let band = 0;
  for (const { pid, tid, comm, members } of threads) {
    for (const row of trackRows(marks, members)) {
      const previous = rows[rows.length - 1];
      const leads = previous?.pid !== pid || previous.tid !== tid;
      band += leads;
      rows.push({ pid, tid, band, marks: row, name: leads && `${comm} ${tid === UNKNOWN_ID ? "?" : tid}` });
    }
  }
  return rows;
}

// Sizes a canvas for the screen's pixels, and clears it.
function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

function clipped(context, x, y, width, height, draw) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  draw();
  context.restore();
}

// Calls `move` with each position and the one before it, for as long as the button is down.
function onDrag(target, move) {
  target.addEventListener("pointerdown", (down) => {
    let last = down;
    const stop = new AbortController();
    addEventListener("pointermove", (now) => (move(now, last, down), (last = now)), { signal: stop.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => stop.abort(), { signal: stop.signal });
  });
}

class Timeline {
  constructor(trace, marks, colourOf) {
    Object.assign(this, { trace, marks, rows: layOut(marks, trace.tracks) });
    this.colours = trace.labels.map(colourOf);
    this.canvas = byId("tracks");
    this.overview = byId("overview");
    this.scroller = byId("scroller");
    this.first = marks.first;
    this.last = Math.max(marks.last, marks.first + NARROWEST_NS);
    byId("spacer").style.height = `${this.rows.length * ROW}px`;
    this.listen();
    this.show(this.first, this.last);
  }

  get width() { return Math.max(this.canvas.clientWidth - GUTTER, 1); }
  x(time) { return GUTTER + ((time - this.from) / (this.to - this.from)) * this.width; }
  time(x) { return this.from + ((x - GUTTER) / this.width) * (this.to - this.from); }

  show(from, to) {
    const span = Math.min(Math.max(to - from, NARROWEST_NS), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - span);
    this.to = this.from + span;
    this.draw();
  }

  zoom(factor, at = (this.from + this.to) / 2) {
    this.show(at - (at - this.from) * factor, at + (this.to - at) * factor);
  }

  pan(share) {
    const by = (this.to - this.from) * share;
    this.show(this.from + by, this.to + by);
  }

  // Brings a call of a thread into sight, with a little room around it.
  reveal(from, to, tid) {
    this.scroller.scrollTop = (this.rows.findIndex((row) => row.tid === tid) - 1) * ROW;
    this.show(from - (to - from) / 5, to + (to - from) / 5);
  }

  // The place in a row of the first mark that ends at or after the time.
  seek(row, time, low = 0) {
    for (let high = row.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.marks.end[row[middle]] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  markAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect(), x = clientX - box.left;
    const row = this.rows[Math.floor((clientY - box.top + this.scroller.scrollTop) / ROW)]?.marks;
    for (const slack of row && x >= GUTTER ? [0, 3] : []) {
      const mark = row[this.seek(row, this.time(x - slack))];
      if (this.marks.start[mark] <= this.time(x + slack)) return mark;
    }
  }

  detail(mark) {
    return this.trace.details[this.marks.detail[mark]] ?? "(arguments left out to keep the page small)";
  }

  // The texts among a slice's arguments say most in little room. Without any, its kind does.
  caption(mark) {
    const texts = this.detail(mark).match(/"(?:[^"\\]|\\.)*"/g) ?? [];
    return texts.map((text) => text.slice(1, -1)).join(" ") || this.trace.labels[this.marks.label[mark]].replace(/^[^:]*:/, "");
  }

  drawRow(context, row, y) {
    const { start, end, label, instant } = this.marks, width = this.width;
    const perPixel = (this.to - this.from) / width;
    for (let at = this.seek(row, this.from); at < row.length && start[row[at]] <= this.to; ) {
      const mark = row[at];
      const left = Math.max(Math.floor((start[mark] - this.from) / perPixel), 0);
      const right = Math.max(Math.min(Math.floor((end[mark] - this.from) / perPixel), width), left + 1);
      context.fillStyle = this.colours[label[mark]];
      if (instant[mark]) context.fillRect(GUTTER + left - 1, y + 4, 3, ROW - 8);
      else context.fillRect(GUTTER + left, y + 1, right - left - (right - left > 3), ROW - 2);
      if (right - left > 30) {
        const text = this.caption(mark);
        context.fillStyle = "#10151f";
        clipped(context, GUTTER + left, y, right - left - 3, ROW,
          () => context.fillText(text.slice(0, (right - left) / 3), GUTTER + left + 4, y + ROW / 2 + 1));
      }
      at = this.seek(row, this.from + right * perPixel, at + 1);
    }
  }

  drawLosses(context, x, height) {
    let drawn = GUTTER;
    context.fillStyle = "#f0443855";
    for (const [from, until] of this.trace.losses) {
      const left = Math.max(Math.floor(x(from)), drawn), right = Math.min(x(until) + 1, GUTTER + this.width);
      if (right <= left) continue;
      context.fillRect(left, 0, right - left, height);
      drawn = Math.ceil(right);
    }
  }

  drawTracks(colour) {
    const top = this.scroller.scrollTop, height = this.scroller.clientHeight;
    this.canvas.style.height = `${height}px`;
    const context = freshContext(this.canvas), firstRow = Math.floor(top / ROW);
    for (let index = firstRow; index < this.rows.length && index * ROW < top + height; index++) {
      const row = this.rows[index], y = index * ROW - top;
      context.fillStyle = colour(row.band % 2 ? "stripe" : "card");
      context.fillRect(0, y, GUTTER + this.width, ROW);
      context.fillStyle = colour("ink");
      if (row.name) context.fillText(row.name, 4, y + ROW / 2 + 1, GUTTER - 12);
      this.drawRow(context, row.marks, y);
    }
    this.drawLosses(context, (time) => this.x(time), height);
  }

  // How many marks start in each few pixels of the whole recording.
  density(bins) {
    if (this.bins?.length !== bins) {
      this.bins = new Uint32Array(bins);
      const scale = bins / (this.last - this.first + 1);
      for (const start of this.marks.start) this.bins[Math.floor((start - this.first) * scale)]++;
    }
    return this.bins;
  }

  drawOverview(colour) {
    const context = freshContext(this.overview), height = this.overview.clientHeight - AXIS - 4;
    const x = (time) => GUTTER + ((time - this.first) / (this.last - this.first)) * this.width;
    const bins = this.density(Math.ceil(this.width / 4)), tallest = Math.max(...bins);
    bins.forEach((marks, i) => {
      const left = GUTTER + 4 * i, tall = Math.ceil((marks / tallest) * height);
      context.fillStyle = colour(left + 4 >= x(this.from) && left <= x(this.to) ? "accent" : "rule");
      context.fillRect(left, height - tall, 3, tall);
    });
    this.drawLosses(context, x, height);
    context.fillStyle = colour("quiet");
    context.fillText("whole recording", 4, height / 2);
    const rough = ((this.to - this.from) * 110) / this.width, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(power * [1, 2, 5, 10].find((factor) => factor * power >= rough), 1);
    for (let i = 0, tick = Math.ceil(this.from / step) * step; i < 100 && tick <= this.to; i++, tick += step) {
      const text = seconds(tick, step), left = Math.floor(this.x(tick));
      context.fillRect(left, height + 8, 1, AXIS - 4);
      if (left + 4 + context.measureText(text).width < GUTTER + this.width) context.fillText(text, left + 4, height + 14);
    }
  }

  draw() {
    const style = getComputedStyle(document.body), colour = (name) => style.getPropertyValue(`--${name}`);
    this.drawTracks(colour);
    this.drawOverview(colour);
    byId("range").value = `${duration(this.to - this.from)} in view`;
  }

  showTip(event) {
    const tip = byId("tip"), mark = this.markAt(event), { start, end, label, instant } = this.marks;
    tip.hidden = mark === undefined;
    if (tip.hidden) return;
    const length = instant[mark] ? "" : ` ${duration(end[mark] - start[mark])}`;
    tip.replaceChildren(element("b", {}, this.trace.labels[label[mark]] + length),
      ` at ${seconds(start[mark])}\n${this.detail(mark)}`);
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }

  listen() {
    const { canvas, overview, scroller, marks } = this;
    const offset = (event) => event.clientX - canvas.getBoundingClientRect().left;
    const overall = (event) => this.first + ((offset(event) - GUTTER) / this.width) * (this.last - this.first);
    const keys = { w: () => this.zoom(0.5), s: () => this.zoom(2), a: () => this.pan(-0.2), d: () => this.pan(0.2) };

    byId("zoom-in").onclick = keys.w;
    byId("zoom-out").onclick = keys.s;
    byId("zoom-all").onclick = () => this.show(this.first, this.last);
    addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || keys[event.key]?.());
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = scroller.onscroll = () => this.draw();
    canvas.onpointermove = (event) => this.showTip(event);
    canvas.onpointerleave = () => (byId("tip").hidden = true);
    canvas.ondblclick = (event) => {
      const mark = this.markAt(event);
      if (mark !== undefined && !marks.instant[mark]) this.show(marks.start[mark], marks.end[mark]);
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 300), this.time(offset(event)));
    };
    onDrag(canvas, (now, last) => this.pan((last.clientX - now.clientX) / this.width));
    onDrag(overview, (now, _, down) => this.show(...[overall(down), overall(now)].sort((a, b) => a - b)));
  }
}

