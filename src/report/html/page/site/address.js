// The reader's choices are kept in the address, so that Back, reloading and bookmarks keep them.

/** @typedef {Record<string, string|number|null>} Choices */

/** @type {(name: string) => string} Empty if it is not chosen. */
const chosen = name => new URLSearchParams(location.hash.slice(1)).get(name) ?? '';

/** @type {(choices: Choices, base?: string) => string} */
function addressOf(choices, base = location.hash) {
  const all = new URLSearchParams(base.slice(1));
  for (const [name, value] of Object.entries(choices))
    if (value === null || value === '')
      all.delete(name);
    else
      all.set(name, String(value));
  return `#${all}`;
}

/** @type {(choices: Choices) => void} It adds nothing to the browser's history. */
function choose(choices) {
  history.replaceState(null, '', addressOf(choices));
  dispatchEvent(new Event('hashchange'));
}

/** @type {(id: string) => void} */
function moveTo(id) {
  const element = document.getElementById(id);
  element?.setAttribute('tabindex', '-1');
  element?.focus({preventScroll: true});
  element?.scrollIntoView();
}

/**
 * Buttons of which one is pressed. Each option is a value and a text.
 * @type {(name: string, title: string, options: string[][], current: string) => HTMLElement}
 */
const choiceButtons = (name, title, options, current) => html(
    'div', {class: 'choices', role: 'group', 'aria-label': title},
    options.map(
        ([value, text]) => fill(
            button(text, () => choose({[name]: value, page: null})),
            {id: `${name}-${value}`, 'aria-pressed': String(value === current)}, [])));

/** @type {(title: string) => HTMLInputElement} */
const querySearch = title =>
    fill(searchField(title, query => choose({q: query, page: null})), {id: 'search'}, []);

/** @type {(draw: () => void) => void} Draws now, and whenever a choice or the width changes. */
function drawOnChange(draw) {
  let width = innerWidth;

  function redraw() {
    const focused = document.activeElement?.id, field = document.querySelector('input');
    draw();
    if (field && field.value !== chosen('q')) field.value = chosen('q');
    if (focused && document.activeElement === document.body)
      document.getElementById(focused)?.focus({preventScroll: true});
  }

  for (const link of document.querySelectorAll('nav a'))
    link.addEventListener('click', event => {
      event.preventDefault();
      if (chosen('job')) history.pushState(null, '', addressOf({job: null}));
      redraw();
      moveTo(link.getAttribute('href')?.slice(1) ?? '');
    });
  addEventListener('hashchange', redraw);
  addEventListener('resize', () => {
    if (width !== innerWidth) redraw();
    width = innerWidth;
  });
  redraw();
}

/**
 * The result is made again only when the key changes.
 * @type {<T>(make: () => T) => (key: string) => T}
 */
function remembered(make) {
  /** @type {[string, ReturnType<typeof make>]|null} */
  let last = null;
  return key => {
    if (last?.[0] !== key) last = [key, make()];
    return last[1];
  };
}
