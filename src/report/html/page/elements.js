// The page's building blocks. Text only ever becomes a text node, so it can never be markup.

/** @typedef {any} Content A node, a text, a list of those, or something false for nothing. */
/** @typedef {Record<string, string|number|null>} Attributes */

/** @type {<T extends Element>(element: T, attributes: Attributes, content: Content[]) => T} */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes))
    if (value !== null) element.setAttribute(name, String(value));
  for (const child of content.flat(Infinity))
    if (child) element.append(child instanceof Node ? child : visible(String(child)));
  return element;
}

/** @type {(tag: string, attributes: Attributes, ...content: Content[]) => HTMLElement} */
const html = (tag, attributes, ...content) =>
    fill(document.createElement(tag), attributes, content);

/** @type {(tag: string, attributes: Attributes, ...content: Content[]) => SVGElement} */
const svg = (tag, attributes, ...content) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);

/** @type {(element: Element, ...content: Content[]) => void} */
function refill(element, ...content) {
  element.replaceChildren();
  fill(element, {}, content);
}

/** @type {(width: number, height: number, label: string, ...content: Content[]) => SVGElement} */
const drawing = (width, height, label, ...content) =>
    svg('svg', {width, height, viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': label},
        content);

/** @type {(x: number, y: number, anchor: string, text: string, kind?: string) => SVGElement} */
const label = (x, y, anchor, text, kind = 'faint') =>
    svg('text', {x, y, 'text-anchor': anchor, class: kind}, text);

/** @type {(text: string, most: number) => string} */
const shortened =
    (text, most) => [...text].length > most ? `${[...text].slice(0, most - 1).join('')}…` : text;

/** @type {(text: string) => HTMLElement} */
const estimate = text => html('span', {class: 'estimate', title: 'An estimate'}, `≈\u202f${text}`);

/** @type {(...content: Content[]) => HTMLElement} */
const about = (...content) => html('p', {class: 'about'}, content);

/** @type {(...content: Content[]) => HTMLElement} */
const absent = (...content) => html('p', {class: 'absent'}, content);

/** @type {(...content: Content[]) => HTMLElement} */
const warning = (...content) => html('p', {class: 'warning'}, content);

/**
 * @type {(id: string, title: string, explanation: Content, ...content: Content[]) => HTMLElement}
 */
const section = (id, title, explanation, ...content) =>
    html('section', {id}, html('h2', {}, title), explanation && about(explanation), content);

/** @type {(name: string, value: Content, meaning: Content) => HTMLElement} */
const tile = (name, value, meaning) => html(
    'div', {}, html('dt', {}, name),
    html('dd', {}, html('span', {class: 'value'}, value), html('small', {}, meaning)));

/** @type {(text: string, action: () => void) => HTMLElement} */
function button(text, action) {
  const element = html('button', {type: 'button'}, text);
  element.addEventListener('click', action);
  return element;
}

/** @type {(colour: string, text: string) => HTMLElement} */
const swatch = (colour, text) =>
    html('span', {}, html('span', {class: 'swatch', style: `background:${colour}`}), text);

/** @type {(...content: Content[]) => HTMLElement} */
const legend = (...content) => html('div', {class: 'legend'}, content);

/** @type {(parts: string[]) => HTMLElement} */
const partLegend = parts => legend(parts.map(part => swatch(partColour(part), partName(part))));

/** @type {(text: string|null) => Content} What is between backticks is shown as code. */
const prose = text =>
    text?.split(/`([^`]+)`/).map((piece, index) => index % 2 ? html('code', {}, piece) : piece);

const LONGEST_UNBROKEN = 20;

/**
 * Only a cell with a long word may break within words. On a narrow screen a cell shows its heading.
 * @type {(heading: string, kind: string|null, content: Content) => HTMLElement}
 */
function tableCell(heading, kind, content) {
  const element = html('td', {class: kind, 'data-heading': heading || null}, content);
  if (element.textContent?.split(' ').some(word => word.length > LONGEST_UNBROKEN))
    element.classList.add('long');
  return element;
}

/**
 * Each column is a heading, and the class of its cells.
 * @type {(columns: string[][], rows: Content[][], rowClasses?: string[]) => HTMLElement}
 */
const table = (columns, rows, rowClasses = []) => html(
    'div', {class: 'scroll'},
    html(
        'table', {},
        html(
            'thead', {},
            html(
                'tr', {},
                columns.map(
                    ([title, kind]) => html('th', {scope: 'col', class: kind ?? null}, title)))),
        html(
            'tbody', {},
            rows.map(
                (cells, row) => html(
                    'tr', {class: rowClasses[row] ?? null},
                    cells.map(
                        (content, column) => tableCell(
                            columns[column][0], columns[column][1] ?? null, content)))))));

const tip = html('div', {id: 'tip', role: 'status', hidden: ''});
/** @type {Element|null} What the tip is about. It has the class `inspected`. */
let tipOwner = null;

/** @type {(owner: Element, x: number, y: number, lines: Content[]) => void} */
function showTip(owner, x, y, lines) {
  hideTip(tipOwner);
  tipOwner = owner;
  owner.classList.add('inspected');
  refill(tip, lines.filter(Boolean).map(line => html('div', {}, line)));
  tip.style.left = '0';
  tip.hidden = false;
  const fits = x + 16 + tip.offsetWidth < document.documentElement.clientWidth;
  const isLow = y + 12 + tip.offsetHeight > innerHeight;
  tip.style.left = `${scrollX + Math.max(fits ? x + 16 : x - 16 - tip.offsetWidth, 0)}px`;
  tip.style.top = `${scrollY + Math.max(isLow ? y - 12 - tip.offsetHeight : y + 12, 0)}px`;
}

/** @param {Element|null} owner */
function hideTip(owner) {
  if (owner !== tipOwner) return;
  owner?.classList.remove('inspected');
  tipOwner = null;
  tip.hidden = true;
}

/**
 * Calls `inspect` while a pointer is over the element. A finger leaves as soon as it is lifted, so
 * after a tap the tip stays until the next one.
 * @type {(element: HTMLElement, inspect: (event: PointerEvent) => void) => void}
 */
function onPointing(element, inspect) {
  element.addEventListener('pointerdown', inspect);
  element.addEventListener('pointermove', inspect);
  element.addEventListener('pointerleave', event => {
    if (event.pointerType === 'mouse') hideTip(element);
  });
  for (const name of ['pointercancel', 'blur'])
    element.addEventListener(name, () => hideTip(element));
}

/** @param {PointerEvent} event A browser shows a title only under a mouse. */
function showTitle(event) {
  const element = /** @type {Element} */ (event.target).closest('[title], g');
  const title = element?.getAttribute('title') ?? element?.querySelector('title')?.textContent;
  if (element && title && event.pointerType !== 'mouse')
    showTip(element, event.clientX, event.clientY, [title]);
}

/** @type {(name: string, action: (query: string) => void) => HTMLInputElement} */
function searchField(name, action) {
  const field = fill(
      document.createElement('input'),
      {type: 'search', placeholder: name, 'aria-label': name, autocapitalize: 'off'}, []);
  field.addEventListener('input', () => action(field.value));
  return field;
}

function themeButton() {
  const root = document.documentElement, prefersDark = matchMedia('(prefers-color-scheme: dark)');
  const element = button('', () => choose(root.dataset.theme !== 'dark'));

  /** @param {boolean} isDark */
  function choose(isDark) {
    root.dataset.theme = isDark ? 'dark' : 'light';
    element.textContent = isDark ? 'Light' : 'Dark';
  }

  choose(prefersDark.matches);
  prefersDark.addEventListener('change', () => choose(prefersDark.matches));
  element.id = 'theme';
  return element;
}

/**
 * @type {(links: string[][], ...content: Content[]) => void} Each link is an id and a text, and is
 *     left out if its section is.
 */
function showPage(links, ...content) {
  const main = html(
      'main', {},
      html(
          'nav', {}, html('b', {}, 'whorl'),
          links.map(([id, text]) => html('a', {href: `#${id}`}, text)), themeButton()),
      content,
      html(
          'footer', {}, estimate('Italics'),
          ` mark an estimate, from samples or a model. Other figures are counted. Made by whorl ${
              data.version}.`));
  for (const link of main.querySelectorAll('a'))
    if (!main.querySelector(link.hash)) link.remove();
  document.querySelector('main')?.replaceWith(main, tip);
  addEventListener('pointerdown', () => hideTip(tipOwner), {capture: true});
  addEventListener('pointerup', showTitle);
  addEventListener(
      'beforeprint', () => main.querySelectorAll('details').forEach(item => item.open = true));
}

/** The browser looked for the address's section before those above it had their full height. */
function finishPage() {
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  document.body.dataset.drawn = '';
}
