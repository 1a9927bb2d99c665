// Searches by words and by globs.

/** @type {Record<string, string>} */
const NAMED_CLASSES = {
  alpha: 'A-Za-z',
  digit: '0-9',
  alnum: 'A-Za-z0-9',
  upper: 'A-Z',
  lower: 'a-z',
  xdigit: '0-9A-Fa-f',
  space: '\\s',
};
const GLOB_TOKEN = /\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]|\\?./gsu;

/** @type {(letter: string) => string} */
const literal = letter => `\\u{${letter.codePointAt(0)?.toString(16)}}`;

/** @type {(token: string) => string} A regular expression for one character. */
function globLetter(token) {
  if (token === '?') return '.';
  if (token[0] !== '[' || token === '[') return literal([...token].pop() ?? '');
  const [, negation, members] = token.match(/^\[([!^]?)(.*)\]$/s) ?? [];
  return `[${negation && '^'}${
      members.replace(
          /\[:(\w+):\]|[^-]/gsu,
          (letter, name) => name ? NAMED_CLASSES[name] ?? '' : literal(letter))}]`;
}

/**
 * As for `whorl files --path`: a star also matches a slash, a pattern without a leading slash may
 * start at any component, and a directory stands for all that is below it.
 * @type {(glob: string) => RegExp|null}
 */
function globExpression(glob) {
  if (!/[*?[\\]/.test(glob)) return null;
  const pieces = [''];
  for (const token of glob.replace(/^\.\/|(?<=.)\/+$/g, '').match(GLOB_TOKEN) ?? [])
    if (token === '*')
      pieces.push('');
    else
      pieces[pieces.length - 1] += globLetter(token);
  // The first match of a middle piece is always the best, and a lookahead is never tried again.
  const source = pieces.map(
      (piece, index) => !index      ? piece :
          index < pieces.length - 1 ? `(?=(.*?${piece}))\\${index}` :
                                      `.*${piece}`);
  try {
    return new RegExp(`${/^[/*]/.test(glob) ? '^' : '(?:^|/)'}${source.join('')}(?:/|$)`, 'su');
  } catch {
    return null;  // a range that runs backwards
  }
}

/**
 * A row matches if each word is in one of its texts, in either case, or is a glob that matches one.
 * The whole query may also be one glob with spaces in it.
 * @type {(query: string) => ((texts: string[]) => boolean)|null} Null for an empty query.
 */
function searchFor(query) {
      const words = query.split(' ').filter(Boolean).map(
          word => ({plain: word.toLowerCase(), glob: globExpression(word)}));
      const whole = words.length > 1 ? globExpression(query.trim()) : null;
      if (!words.length) return null;
      return texts => texts.some(text => whole?.test(text)) ||
          words.every(
              ({plain, glob}) =>
                  texts.some(text => text.toLowerCase().includes(plain) || glob?.test(text)));
}
