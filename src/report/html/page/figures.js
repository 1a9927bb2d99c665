// The page's data, and formatters for its numbers.

/** @typedef {any} Json A fingerprint, or any other part of the data. */
/** @typedef {(value: number) => string} Format */

/** @type {Json} */
const data = JSON.parse(document.getElementById('data')?.textContent ?? '');
const PARTS = Object.keys(data.parts);

/** @type {(root: Json, key: string) => Json} Null where there is none. */
const at = (root, key) => key.split('.').reduce((value, name) => value?.[name], root) ?? null;

/** @type {(base64: string) => Promise<Json>} */
async function inflate(base64) {
  const letters = atob(base64), packed = new Uint8Array(letters.length);
  for (let index = 0; index < letters.length; index++) packed[index] = letters.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'));
  return JSON.parse(await new Response(stream).text());
}

/** @type {(values: number[]) => number} */
const greatest = values => values.reduce((most, value) => value > most ? value : most, 0);

/** @type {(values: number[]) => number} */
const total = values => values.reduce((sum, value) => sum + value, 0);

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {Format} */
function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  let unit = 0;
  for (; value >= 1023.5 && unit + 1 < units.length; unit++) value /= 1024;
  return `${value.toFixed(unit && value < 9.95 ? 1 : 0)} ${units[unit]}`;
}

/** @type {Format} */
function seconds(value) {
  const whole = Math.round(value), minutes = Math.round(value / 60);
  if (value === 0) return '0 s';
  if (value < 0.0009995) return `${Math.ceil(value * 1e6 - 0.01)} µs`;
  if (value < 0.9995) return `${(value * 1000).toFixed(value < 0.00995 ? 1 : 0)} ms`;
  if (value < 99.95) return `${value.toFixed(1)} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** @type {Format} */
const share = value => value > 0 && value < 0.005 ? '<1%' : `${Math.round(value * 100)}%`;

const [wholeNumbers, tenths] =
    [0, 1].map(digits => new Intl.NumberFormat('en', {maximumFractionDigits: digits}));

/** @type {Format} */
const count = value => (value < 100 ? tenths : wholeNumbers).format(value);

/** @type {Format} */
const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3}).format;

/** @type {Format} */
const energy = joules =>
    joules < 3.6e6 ? `${threeDigits(joules / 3600)} Wh` : `${count(joules / 3.6e6)} kWh`;

/** @type {(noun: string) => Format} */
const counted = noun => value => `${count(value)} ${noun}${
    count(value) === '1'   ? '' :
        noun.endsWith('s') ? 'es' :
                             's'}`;

/** @type {(part: string) => string} */
const partName = part => ({io: 'files', gpu: 'GPU', cpu_wait: 'waiting for a CPU'})[part] ?? part;

/** @type {(key: string) => string} */
const keyName = key => partName(data.labels[key] ?? key);

/** @type {(part: string) => string} */
const partColour = part => `var(--${part})`;

/**
 * Escapes control characters, and those that would reorder the text around them.
 * @type {(text: string) => string}
 */
const visible = text => text.replace(
    /[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    letter =>
        (letter < '\u0100' ? '\\x' : '\\u') + letter.charCodeAt(0).toString(16).padStart(2, '0'));

/** @type {(word: string) => string} */
const shellWord = word =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`;
