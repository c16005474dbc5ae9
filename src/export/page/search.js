// Which marks a search or a row of a table selects.

/**
 * What a row stands for. Each member that is there must hold.
 * @typedef {object} RowChoice
 * @property {string} [kind]
 * @property {string} [key]
 * @property {number} [state]
 * @property {number} [least] duration
 * @property {number} [below] duration
 *
 * @typedef {(mark: number) => boolean} MarkTest
 */

/** @param {string} text */
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Finds the text in any case, also as it stands escaped between quotes.
 * @param {string} text
 */
function patternFor(text) {
  const escaped = JSON.stringify(text).slice(1, -1);
  return new RegExp(`${literally(text)}|${literally(escaped)}`, "i");
}

/**
 * Splits "select >10ms" into its text and the duration to exceed, which is -1 without one.
 * @param {string} query
 */
function parseQuery(query) {
  const found = /(?:^|\s)>\s*(\d+\.?\d*)\s*(ns|us|µs|ms|s)\s*$/.exec(query);
  /** @type {Record<string, number>} */
  const units = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9 };
  return found
    ? { text: query.slice(0, found.index).trim(), slowerThan: Number(found[1]) * units[found[2]] }
    : { text: query.trim(), slowerThan: -1 };
}

/**
 * Each distinct text is searched once, however many marks have it.
 * @param {string} text
 * @returns {MarkTest}
 */
function textTest(text) {
  const pattern = patternFor(text);
  const among = (/** @type {string[]} */ texts) => Uint8Array.from(texts, (each) => Number(pattern.test(each)));
  const probes = new Map(trace.pairs.map((pair) => [pair.kind, `${pair.begin} ${pair.end}`]));
  const kinds = among(trace.kinds.map((kind) => `${kind} ${probes.get(kind) || ""}`));
  const inArguments = among(trace.arguments),
    keys = among(trace.keys),
    stacks = among(trace.stacks);
  const tracks = trace.tracks.map(([pid, tid, , comm]) => pattern.test(comm) || text === `${pid}` || text === `${tid}`);
  const state = STATE_WORDS.indexOf(text.toLowerCase());
  const has = (/** @type {Uint8Array} */ found, /** @type {number} */ number) => number >= 0 && found[number] > 0;
  return (mark) =>
    has(inArguments, marks.arguments[mark]) ||
    has(kinds, marks.kind[mark]) ||
    has(keys, marks.key[mark]) ||
    has(stacks, marks.stack[mark]) ||
    tracks[marks.track[mark]] ||
    marks.state[mark] === state;
}

/** @param {RowChoice} choice @returns {MarkTest[]} */
function rowTests({ kind, key, state, least, below }) {
  /** @type {MarkTest[]} */
  const tests = [];
  const add = (/** @type {Int32Array} */ numbers, /** @type {string[]} */ texts, /** @type {string} */ text) => {
    const number = texts.indexOf(text);
    tests.push((mark) => number >= 0 && numbers[mark] === number);
  };
  if (kind !== undefined) add(marks.kind, trace.kinds, kind);
  if (key) add(marks.key, trace.keys, key);
  if (state !== undefined) tests.push((mark) => marks.state[mark] === state);
  if (least !== undefined && below !== undefined) {
    tests.push(
      (mark) => marks.state[mark] <= State.GUESSED && marks.length[mark] >= least && marks.length[mark] < below,
    );
  }
  return tests;
}

/** @param {RowChoice} choice */
function rowChoiceText({ kind, key, state, least, below }) {
  const range = least === undefined ? "" : `${duration(least)} to ${duration(below)}`;
  return [state === undefined ? "" : STATE_WORDS[state], key || kind, range].filter(Boolean).join(" · ");
}

/** The marks that a search and a row select together. */
class Matches {
  /** @param {string} query @param {?RowChoice} choice */
  constructor(query, choice) {
    const { text, slowerThan } = parseQuery(query),
      tests = choice ? rowTests(choice) : [];
    if (slowerThan >= 0) tests.push((mark) => marks.state[mark] !== State.WAIT && marks.length[mark] > slowerThan);
    if (text) tests.push(textTest(text));
    this.isActive = tests.length > 0;
    this.has = new Uint8Array(this.isActive ? marks.size : 0);
    /** @type {number[]} */
    this.list = this.isActive ? [...Array(marks.size).keys()] : [];
    for (const test of tests) this.list = this.list.filter(test);
    for (const mark of this.list) this.has[mark] = 1;
    this.order = "";
  }

  /**
   * Sorting waits until someone steps through them.
   * @param {string} order "time" or "slowest"
   */
  sorted(order) {
    const { start, length } = marks;
    if (order !== this.order) {
      this.list.sort(
        order === "time"
          ? (a, b) => start[a] - start[b] || length[b] - length[a]
          : (a, b) => length[b] - length[a] || start[a] - start[b],
      );
    }
    this.order = order;
    return this.list;
  }

  /** Such as "12 calls, 3 hits". */
  summary() {
    const totals = { call: 0, wait: 0, hit: 0 };
    for (const mark of this.list)
      totals[marks.state[mark] === State.WAIT ? "wait" : hasLength(mark) ? "call" : "hit"]++;
    return Object.entries(totals)
      .filter(([, total]) => total)
      .map(([noun, total]) => counted(total, noun))
      .join(", ");
  }
}
