// What the timeline's three canvases share.

/** The columns left of the time axis. page.js makes it narrower on a small screen. */
let GUTTER = 150;
const AXIS = 16;

/** @typedef {CanvasRenderingContext2D} Context */

/** @param {number} width of the page */
function fitGutter(width) {
  GUTTER = width <= 700 ? 58 : 150;
}

/**
 * A colour of page.css, which follows the light or dark scheme.
 * @param {string} name
 */
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Maps a range of time onto the columns right of the gutter. */
class Scale {
  /** @param {number} from @param {number} to @param {number} width */
  constructor(from, to, width) {
    this.from = from;
    this.to = to;
    this.width = width;
    this.perPixel = (to - from) / width;
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + (time - this.from) / this.perPixel;
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x - GUTTER) * this.perPixel;
  }
}

/**
 * Sizes a canvas for the screen's pixels, and clears it.
 * @param {string} id
 */
function freshContext(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = /** @type {Context} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/**
 * Writes as much of a text as fits.
 * @param {Context} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function fittedText(context, text, x, y, width) {
  context.save();
  context.beginPath();
  context.rect(x, y - 8, width, 16);
  context.clip();
  context.fillText(text.slice(0, width / 3), x, y);
  context.restore();
}

/** @param {Context} context @param {Scale} scale @param {number} y its top */
function drawAxis(context, scale, y) {
  const rough = scale.perPixel * 100,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(power * ([1, 2, 5].find((factor) => factor * power >= rough) || 10), 1);
  context.fillStyle = themed("faint");
  context.fillRect(GUTTER, y, scale.width, 1);
  context.fillStyle = themed("quiet");
  for (let i = 0, tick = Math.ceil(scale.from / step) * step; i < 100 && tick <= scale.to; i++, tick += step) {
    const text = seconds(tick, step),
      x = Math.floor(scale.x(tick));
    context.fillRect(x, y, 1, AXIS - 6);
    if (x + 4 + context.measureText(text).width < GUTTER + scale.width) context.fillText(text, x + 4, y + AXIS / 2 + 1);
  }
}

/**
 * Shades losses and pauses, and draws a line at each restart.
 * @param {Context} context
 * @param {Scale} scale
 * @param {number} height
 */
function drawEvents(context, scale, height) {
  /** @type {[TimedEvent[], string][]} */
  const lists = [
    [trace.losses, "#f0443844"],
    [trace.restarts, "#b05ce6"],
  ];
  for (const [events, colour] of lists) {
    let drawn = GUTTER;
    context.fillStyle = colour;
    for (const [from, until] of events) {
      const left = Math.max(Math.floor(scale.x(from)), drawn),
        right = Math.min(scale.x(until) + 2, GUTTER + scale.width);
      if (right <= left) continue;
      context.fillRect(left, 0, right - left, height);
      drawn = Math.ceil(right);
    }
  }
}
