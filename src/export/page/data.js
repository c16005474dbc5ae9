// What the exporter wrote into the page. Times are nanoseconds since the recording began.

/**
 * @template Row
 * @typedef {{total: number, rows: (Row & {key: string})[]}} Table `total` also counts the rows that are left out
 */

/**
 * @typedef {{kind: string, start: number, duration: number, tid: number}} CallPlace
 * @typedef {{summary: string, hot: string, causes: {name: string, total: number}[]}} Explained
 * @typedef {CallPlace & Explained & {text: string, badge: string}} ListedCall
 * @typedef {{slowest: ListedCall[], longestRunning: ListedCall[], longestWithoutEnd: ListedCall[]}} CallLists
 * @typedef {{waits: number, total: number, how?: number, text?: string, context?: string, call?: CallPlace}} Blocker
 * @typedef {{kind: string, count: number, failed: number, guessed: number, running: number, untimed: number,
 *   unmatched_begins: number, unmatched_ends: number, spanning_loss: number, total_ns: number, p50_ns: ?number,
 *   p99_ns: ?number, max_ns: ?number}} Figures as in the JSON of `sdt report`
 * @typedef {Figures & CallLists & {begin: string, end: string, isPart: boolean, by: string, notes: string,
 *   histogram: {from: number, to: number, count: number}[], keys: Table<Figures>,
 *   errors: Table<{hits: number, slowest: ListedCall[]}>}} Pair
 * @typedef {[depth: number, name: string, count: number, own: number, total: number]} FlameFrame
 * @typedef {{least: number, frames: FlameFrame[]}} Flame each frame comes before those in it
 * @typedef {[from: number, until: number, text: string]} TimedEvent
 *
 * @typedef {object} Trace
 * @property {boolean} complete
 * @property {boolean} hasWaits
 * @property {string} host
 * @property {string} commandLine
 * @property {boolean} isMasked literals and secrets are "?"
 * @property {string} selection the flags that the export was made with
 * @property {number} partsBefore of a rotated recording, which are not in the page
 * @property {number} wallMicroseconds
 * @property {number} from the start of the selected time
 * @property {number} span
 * @property {number} hits
 * @property {number} lost
 * @property {string} otherLosses such as ", 3 samples lost"
 * @property {{slowerThan: number, count: number, total: number}} omitted by `record --slower-than`
 * @property {TimedEvent[]} losses the text is the reason of one whose hits nobody counted
 * @property {number} lossCount
 * @property {TimedEvent[]} restarts
 * @property {number} restartCount
 * @property {string[]} warnings
 * @property {number} warningCount
 * @property {number} drawn the number of marks
 * @property {number} undrawn
 * @property {[pid: number, tid: number, kind: number, comm: string][]} tracks
 * @property {string[]} kinds marks have numbers into this list and the next six
 * @property {string[]} arguments
 * @property {string[]} keys
 * @property {string[]} stacks
 * @property {string[]} notes each line is a title, a tab and a text
 * @property {string[]} parts
 * @property {string[]} wakers
 * @property {Pair[]} pairs
 * @property {Table<{hits: number}>} counts
 * @property {string} countsBy
 * @property {CallLists & {keys: Table<Figures & Explained>, blockers: Blocker[], blockerCount: number,
 *   threads: Table<Explained & {hits: number}>, hints: string}} why
 * @property {Flame} timeFlame
 * @property {Flame} cpuFlame
 * @property {Flame} stackFlame
 */

/** What a mark is. Those up to NO_END have a length. As enum mark_state in html/marks.c. */
const State = Object.freeze({
  CALL: 0,
  GUESSED: 1,
  FAILED: 2,
  WAIT: 3,
  RUNNING: 4,
  NO_END: 5,
  HIT: 6,
  NO_BEGIN: 7,
  SPANS_LOSS: 8,
});
const STATE_WORDS = ["", "guessed", "failed", "", "running", "no end", "", "no begin", "spans a loss"];
const TrackKind = Object.freeze({ THREAD: 0, OVERLAPS: 1, WAITS: 2 });
const UNKNOWN_ID = 2147483647,
  TEXT_LEFT_OUT = -2,
  PART_NUMBERS = 4,
  WAKER_NUMBERS = 6;
const PALETTE = ["#7fa8ee", "#f2b265", "#7cc9a0", "#c9a0e8", "#ee9ac0", "#72c8d8", "#cfc86c", "#d0a58a"];

/** @param {string} id */
const readBlock = (id) => JSON.parse(byId(id).textContent || "");

/**
 * A mark is a call, a hit or a wait, and is known by its index in these arrays. In the page it is
 * nine numbers, in the order below, and then its parts and its wakers. Its start counts from the
 * start of the mark before it.
 * @param {number[]} numbers @param {number} size
 */
function readMarks(numbers, size) {
  const integers = () => new Int32Array(size),
    times = () => new Float64Array(size);
  const read = {
    size,
    numbers,
    track: integers(),
    state: new Uint8Array(size),
    start: times(),
    length: times(),
    kind: integers(),
    arguments: integers(),
    key: integers(),
    stack: integers(),
    notes: integers(),
    partsAt: integers(),
    end: times(),
    first: trace.from,
    last: trace.from + trace.span,
  };
  for (let mark = 0, at = 0, time = 0; mark < size; mark++) {
    read.track[mark] = numbers[at++];
    read.state[mark] = numbers[at++];
    read.start[mark] = time += numbers[at++];
    read.length[mark] = numbers[at++];
    read.kind[mark] = numbers[at++];
    read.arguments[mark] = numbers[at++];
    read.key[mark] = numbers[at++];
    read.stack[mark] = numbers[at++];
    read.notes[mark] = numbers[at++];
    read.partsAt[mark] = at;
    at += 1 + PART_NUMBERS * numbers[at];
    at += numbers[at] ? 3 + WAKER_NUMBERS * numbers[at] : 1;
    read.end[mark] = time + read.length[mark];
    read.first = Math.min(read.first, time);
    read.last = Math.max(read.last, read.end[mark]);
  }
  return read;
}

/** @type {Trace} */
const trace = readBlock("trace");
const marks = readMarks(readBlock("marks"), trace.drawn);

/** @param {string[]} texts @param {number} number */
const textOf = (texts, number) =>
  number === TEXT_LEFT_OUT ? "(left out to keep the page small)" : texts[number] || "";
/** @param {number} mark */
const kindOf = (mark) => textOf(trace.kinds, marks.kind[mark]);
/**
 * Without its provider.
 * @param {string} kind
 */
const shortKind = (kind) => kind.replace(/^[^:]*:/, "");
/** @param {number} mark */
const argumentsOf = (mark) => textOf(trace.arguments, marks.arguments[mark]);
/** @param {number} mark */
const tidOf = (mark) => trace.tracks[marks.track[mark]][1];
/** @param {number} mark */
const isCall = (mark) => marks.state[mark] <= State.FAILED;
/** @param {number} mark */
const hasLength = (mark) => marks.state[mark] <= State.NO_END;
/** @param {number} mark */
const isOpen = (mark) => marks.state[mark] === State.RUNNING || marks.state[mark] === State.NO_END;

/** @param {number} id of a process or a thread */
const idText = (id) => (id < 0 || id === UNKNOWN_ID ? "?" : `${id}`);

/**
 * What else is known of a call, as titles and texts.
 * @param {number} mark
 */
const notesOf = (mark) =>
  textOf(trace.notes, marks.notes[mark])
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split("\t"));

/**
 * Where the time of a call went: an inner pair or "self", and with waits the state. `tid` and `start`
 * are those of its longest call, if `tid` is not 0.
 * @param {number} mark
 */
function partsOf(mark) {
  const { numbers } = marks,
    at = marks.partsAt[mark];
  if (!numbers[at])
    return [{ name: "self", state: trace.hasWaits ? "on CPU" : "", total: marks.length[mark], tid: 0, start: 0 }];
  return Array.from({ length: numbers[at] }, (_, i) => {
    const from = at + 1 + PART_NUMBERS * i;
    const [text, total, tid, start] = numbers.slice(from, from + PART_NUMBERS);
    const [name, state = ""] = textOf(trace.parts, text).split("\t");
    return { name, state, total, tid, start: marks.start[mark] + start };
  });
}

/**
 * The longest wait in a mark, with the thread that ended it and those behind that; or null.
 * @param {number} mark
 */
function wakeOf(mark) {
  const { numbers } = marks,
    start = marks.start[mark];
  const at = marks.partsAt[mark] + 1 + PART_NUMBERS * numbers[marks.partsAt[mark]];
  if (!numbers[at]) return null;
  const wakers = Array.from({ length: numbers[at] }, (_, i) => {
    const from = at + 3 + WAKER_NUMBERS * i;
    const [tid, how, time, linked, since, text] = numbers.slice(from, from + WAKER_NUMBERS);
    return {
      tid,
      how,
      time: start + time,
      /** The start of the call that it was in, or of its last one. */
      linked: start + linked,
      /** From when on its calls may be to blame. */
      since: start + Math.min(since, time - numbers[at + 1]),
      text: textOf(trace.wakers, text),
    };
  });
  return { length: numbers[at + 1], leftOut: numbers[at + 2], wakers };
}

/** @type {Map<string, string>} */
const colours = new Map();

/**
 * Of a pair, a probe or a state. Waits are grey, so that the work stands out.
 * @param {string} name
 */
function colourOf(name) {
  if (/^\[?blocked( in |]?$)/.test(name)) return "#9aa3b2";
  if (/^\[?(runnable|queued)]?$/.test(name)) return "#e3cfa6";
  if (/^\[?(unknown|shared)]?$/.test(name)) return "#c5ccd8";
  const colour = colours.get(name) || PALETTE[colours.size] || `hsl(${(colours.size * 137.5) % 360} 55% 72%)`;
  colours.set(name, colour);
  return colour;
}

/** By the number of a kind: whether its calls are mostly parts of others. */
const partKinds = trace.kinds.map((kind) => trace.pairs.some((pair) => pair.kind === kind && pair.isPart));
const kindColours = trace.kinds.map(colourOf);
