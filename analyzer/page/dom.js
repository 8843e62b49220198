// A log's text enters the page through these alone, and only ever as text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} text @param {() => void} action */
export function link(text, action) {
  const button = element("button", "link", text);
  button.addEventListener("click", action);
  return button;
}

/** @param {{name: string, ink: string}[]} entries */
export function legendOf(entries) {
  return entries.map(({ name, ink }) => {
    const swatch = element("i", "");
    swatch.style.background = `var(--${ink})`;
    return element("span", "", swatch, name);
  });
}

/** @param {MouseEvent} event @param {string} text  empty to hide it */
export function showTooltip(event, text) {
  const tooltip = byId("tooltip");
  tooltip.textContent = text;
  tooltip.hidden = !text;
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = event.clientY + height + 24 < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - width - 24))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - height - 8}px`;
}
