// Which marks a search or a row of a table selects.

/**
 * What a row stands for. Each member that is there must hold.
 * @typedef {object} RowChoice
 * @property {string} [kind]
 * @property {string} [key]
 * @property {string} [error]
 * @property {number} [state]
 * @property {number} [least] duration
 * @property {number} [below] duration
 *
 * @typedef {(mark: number) => boolean} MarkTest
 */

/** @type {Record<string, number>} */
const UNITS = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, sec: 1e9, m: 60e9, min: 60e9 };
const BOUND = /(?:^|\s)([<>])(=?)\s*(\d+\.?\d*|\.\d+)\s*(ns|[uµμ]s|ms|sec|s|min|m)(?=\s|$)/gi;
const THREAD_ID = /(?:^|\s)(pid|tid)\s+(\d+)(?=\s|$)/gi;
/** Spaces, underscores and line ends count as the same, also escaped. */
const GAP = String.raw`(?:[\s_]|\\[nrt])`;

/** @param {string} text */
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Finds the text in any case and however the page spells it: "lock wait" finds lock__wait, and
 * "end.rows = 1" finds rows=1. Between quotes it stands escaped.
 * @param {string} text
 */
function patternFor(text) {
  const source = text.replace(/\bend\.(?=\w+\s*=)|\s*=\s*|[\s_]+|[^]/g, (piece) => {
    if (piece === "end.") return "(?:end\\.)?";
    if (piece.includes("=")) return `${GAP}*=${GAP}*"?`;
    if (/^[\s_]/.test(piece)) return `${GAP}+`;
    return /["\\]/.test(piece) ? `\\\\?${literally(piece)}` : literally(piece);
  });
  return new RegExp(source, "i");
}

/**
 * Takes bounds such as ">10ms" and ids such as "pid 12" out of a query. The rest is its text.
 * @param {string} query
 */
function parseQuery(query) {
  /** @type {MarkTest[]} */
  const tests = [];
  for (const [, sign, orEqual, number, unit] of query.matchAll(BOUND)) {
    const bound = Number(number) * UNITS[unit.toLowerCase().replace("μ", "µ")];
    tests.push((mark) => {
      const length = marks.length[mark];
      if (!hasLength(mark) || marks.state[mark] === State.WAIT) return false;
      return length === bound ? Boolean(orEqual) : length > bound === (sign === ">");
    });
  }
  for (const [, name, id] of query.matchAll(THREAD_ID)) {
    tests.push((mark) => trace.tracks[marks.track[mark]][Number(name.toLowerCase() === "tid")] === Number(id));
  }
  return { tests, text: query.replace(BOUND, "").replace(THREAD_ID, "").trim() };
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
    stacks = among(trace.stacks),
    notes = among(trace.notes);
  const tracks = trace.tracks.map(
    ([pid, tid, , comm]) => pattern.test(`(${comm})`) || text === `${pid}` || text === `${tid}`,
  );
  const state = STATE_WORDS.indexOf(text.toLowerCase());
  const has = (/** @type {Uint8Array} */ found, /** @type {number} */ number) => number >= 0 && found[number] > 0;
  // Frames name a call by its pair and its key together, as in "gc 2".
  const [, pair, key] = /^(.+?):? (\S+)$/.exec(text) || [];
  const keyNumber = trace.keys.indexOf(key),
    namedKinds = trace.kinds.map((kind) => keyNumber >= 0 && patternFor(pair).test(kind));
  return (mark) =>
    (marks.key[mark] === keyNumber && namedKinds[marks.kind[mark]]) ||
    has(inArguments, marks.arguments[mark]) ||
    has(kinds, marks.kind[mark]) ||
    has(keys, marks.key[mark]) ||
    has(stacks, marks.stack[mark]) ||
    has(notes, marks.notes[mark]) ||
    tracks[marks.track[mark]] ||
    marks.state[mark] === state;
}

/** @param {RowChoice} choice @returns {MarkTest[]} */
function rowTests({ kind, key, error, state, least, below }) {
  /** @type {MarkTest[]} */
  const tests = [];
  const add = (/** @type {Int32Array} */ numbers, /** @type {string[]} */ texts, /** @type {string} */ text) => {
    const number = texts.indexOf(text);
    tests.push((mark) => number >= 0 && numbers[mark] === number);
  };
  if (kind !== undefined) add(marks.kind, trace.kinds, kind);
  if (key) add(marks.key, trace.keys, key);
  if (state !== undefined) tests.push((mark) => marks.state[mark] === state);
  if (error) tests.push((mark) => notesOf(mark).some(([title, text]) => title === "error" && text === error));
  if (least !== undefined && below !== undefined) {
    tests.push((mark) => isCall(mark) && marks.length[mark] >= least && marks.length[mark] < below);
  }
  return tests;
}

/** @param {RowChoice} choice */
function rowChoiceText({ kind, key, error, state, least, below }) {
  const range = least === undefined ? "" : `${duration(least)} to ${duration(below)}`;
  return [state === undefined ? "" : STATE_WORDS[state], error || key || kind, range].filter(Boolean).join(" · ");
}

/** The marks that a search and a row select together. */
class Matches {
  /** @param {string} query @param {?RowChoice} choice */
  constructor(query, choice) {
    const { text, tests } = parseQuery(query),
      words = text.split(/\s+/);
    if (choice) tests.push(...rowTests(choice));
    this.isActive = Boolean(tests.length || text);
    const among = tests.reduce((list, test) => list.filter(test), this.isActive ? [...marks.state.keys()] : []);
    this.list = text ? among.filter(textTest(text)) : among;
    /** No mark has the text as it stands, so its words are looked for one by one. */
    this.isByWords = !this.list.length && words.length > 1;
    if (this.isByWords)
      this.list = words.reduce((list, word) => (list.length ? list.filter(textTest(word)) : list), among);
    this.mistake = this.list.length ? "" : (/(?:^|\s)([<>]=?\s*\.?\d\S*|^[<>]=?$)/.exec(text) || [])[1];
    this.has = new Uint8Array(this.isActive ? marks.size : 0);
    for (const mark of this.list) this.has[mark] = 1;
    this.order = "";
    /** The match that was chosen last, from which the next step goes on; or -1. */
    this.current = -1;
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

  /**
   * Such as "12 calls", "7 of 12 calls" or "7 of 14 (4 calls, 10 waits)".
   * @param {string} order
   */
  summary(order) {
    if (this.mistake) return `“${this.mistake}” is not understood: write a time as in >10ms or <1.5s`;
    if (!this.list.length) return "no match";
    const totals = { call: 0, wait: 0, hit: 0 };
    for (const mark of this.list)
      totals[marks.state[mark] === State.WAIT ? "wait" : hasLength(mark) ? "call" : "hit"]++;
    const kinds = Object.entries(totals)
      .filter(([, total]) => total)
      .map(([noun, total]) => counted(total, noun));
    const place = this.current < 0 ? "" : `${count(this.sorted(order).indexOf(this.current) + 1)} of `;
    const all = kinds.length > 1 ? `${count(this.list.length)} (${kinds.join(", ")})` : kinds[0];
    return `${place}${all}${this.isByWords ? " with each word" : ""}`;
  }
}
