// The marks, laid out once in rows in which none overlap, so that a row can be searched by time.

/**
 * @typedef {object} Row
 * @property {number} tid
 * @property {string} comm
 * @property {number} thread counts up with each thread
 * @property {boolean} isFirst of its thread
 * @property {boolean} isOutermost it has calls that lie in no other row's, or open ones
 * @property {number[]} all its marks, in the order of their times
 * @property {number[]} matching
 */

/** Past so many open calls of a thread at once, further ones are drawn as their begins alone. */
const OPEN_ROWS_MAX = 3;

/**
 * A row for each depth of a track's slices, a few for its open calls, and one for its hits.
 * @param {number[]} members
 */
function layOutTrack(members) {
  const { start, end, state } = marks;
  /** @type {number[][]} */
  const depths = [],
    open = /** @type {number[][]} */ ([]);
  /** @type {number[]} */
  const instants = [],
    ends = /** @type {number[]} */ ([]);
  members.sort((a, b) => start[a] - start[b] || end[b] - end[a] || b - a);
  for (const mark of members) {
    if (state[mark] <= State.WAIT) {
      while (ends.length && ends[ends.length - 1] <= start[mark]) ends.pop();
      if (ends.length === depths.length) depths.push([]);
      depths[ends.length].push(mark);
      ends.push(end[mark]);
    } else if (isOpen(mark) && end[mark] > start[mark]) {
      const free = open.find((row) => end[row[row.length - 1]] <= start[mark]);
      if (free) free.push(mark);
      else if (open.length < OPEN_ROWS_MAX) open.push([mark]);
      else instants.push(mark);
    } else {
      instants.push(mark);
    }
  }
  for (const mark of instants) end[mark] = start[mark];
  return [...depths, ...open, instants].filter((row) => row.length);
}

function layOutRows() {
  const tracks = trace.tracks.map(([pid, tid, kind, comm]) => ({
    pid,
    tid,
    kind,
    comm,
    members: /** @type {number[]} */ ([]),
  }));
  for (let mark = 0; mark < marks.size; mark++) tracks[marks.track[mark]].members.push(mark);
  tracks.sort((a, b) => a.pid - b.pid || a.tid - b.tid || a.kind - b.kind);
  /** @type {Row[]} */
  const laid = [];
  let thread = 0,
    previous = "";
  for (const { pid, tid, comm, members } of tracks) {
    layOutTrack(members).forEach((all, depth) => {
      const isFirst = previous !== `${pid} ${tid}`;
      const isOutermost = isCall(all[0]) ? !depth : isOpen(all[0]) && marks.end[all[0]] > marks.start[all[0]];
      previous = `${pid} ${tid}`;
      thread += Number(isFirst);
      laid.push({ tid, comm, thread, isFirst, isOutermost, all, matching: [] });
    });
  }
  return laid;
}

const rows = layOutRows();
/** The index in `rows` of each mark. */
const rowOf = new Int32Array(marks.size);
rows.forEach((row, index) => row.all.forEach((mark) => (rowOf[mark] = index)));

/**
 * The place in a row of the first mark that ends at or after the time.
 * @param {number[]} row
 * @param {number} time
 */
function seek(row, time, low = 0) {
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (marks.end[row[middle]] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The mark of a row that is nearest to a time, or -1 if none is within `slack`.
 * @param {number[]} row
 * @param {number} time
 * @param {number} slack
 */
function nearestMark(row, time, slack) {
  const at = seek(row, time);
  const after = at < row.length ? marks.start[row[at]] - time : Infinity,
    before = at ? time - marks.end[row[at - 1]] : Infinity;
  if (!row.length || Math.min(after, before) > slack) return -1;
  return row[after <= before ? at : at - 1];
}

/**
 * The marks of a thread that touch a range of time, row by row.
 * @param {number} tid
 * @param {number} from
 * @param {number} to
 */
function marksOfThread(tid, from, to) {
  const found = [];
  for (const { all } of rows.filter((row) => row.tid === (tid < 0 ? UNKNOWN_ID : tid))) {
    for (let at = seek(all, from); at < all.length && marks.start[all[at]] <= to; at++) found.push(all[at]);
  }
  return found;
}

/**
 * The mark of a call in a table or a link, or -1 if the timeline lacks it.
 * @param {{kind: string, tid: number, start: number, duration?: number}} call
 */
function findCall({ kind, tid, start, duration: length }) {
  const candidates = marksOfThread(tid, start, start).filter(
    (mark) => marks.start[mark] === start && kindOf(mark) === kind,
  );
  return [...candidates.filter((mark) => marks.length[mark] === length), ...candidates, -1][0];
}

/**
 * The calls that are drawn around a mark, outermost first.
 * @param {number} mark
 */
function callsAround(mark) {
  const track = trace.tracks[marks.track[mark]];
  return marksOfThread(track[1], marks.start[mark], marks.start[mark]).filter(
    (other) =>
      isCall(other) &&
      trace.tracks[marks.track[other]][2] === TrackKind.THREAD &&
      rowOf[other] < rowOf[mark] &&
      marks.end[other] >= marks.end[mark],
  );
}

/** @type {?Map<number, {mark: number, from: number, to: number}[]>} */
let blamedThreads = null;

/**
 * The outermost calls whose longest wait is put down to a mark, or to its thread meanwhile. The
 * slowest comes first.
 * @param {number} blocker
 */
function heldUpBy(blocker) {
  if (!blamedThreads) {
    blamedThreads = new Map();
    for (const mark of rows.flatMap((row) => (row.isOutermost ? row.all : []))) {
      for (const { tid, since, time } of (wakeOf(mark) || { wakers: [] }).wakers) {
        const waits = blamedThreads.get(tid) || [];
        blamedThreads.set(tid, waits);
        waits.push({ mark, from: since, to: time });
      }
    }
  }
  const waits = (marks.state[blocker] === State.WAIT ? [] : blamedThreads.get(tidOf(blocker))) || [];
  const during = waits.filter(({ from, to }) => marks.end[blocker] >= from && marks.start[blocker] <= to);
  return [...new Set(during.map(({ mark }) => mark))].sort((a, b) => marks.length[b] - marks.length[a]);
}

/**
 * The calls before a mark in its row, newest first.
 * @param {number} mark or -1
 */
function callsBefore(mark) {
  const row = mark < 0 ? [] : rows[rowOf[mark]].all,
    at = row.indexOf(mark);
  return row.slice(0, Math.max(at, 0)).reverse();
}
