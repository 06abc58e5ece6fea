// Small helpers over the DOM. Text only ever enters the page as text nodes.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, className, ...children) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children);
  return created;
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {string} key What finds its successor, to give the keyboard's focus back once the page is redrawn.
 * @returns {HTMLElement}
 */
export function button(label, action, key = label) {
  const created = element("button", "", label);
  created.dataset.key = key;
  created.addEventListener("click", action);
  return created;
}

/**
 * @param {string} color
 * @returns {HTMLElement}
 */
export function swatch(color) {
  const created = element("span", "swatch");
  created.style.background = color;
  return created;
}

/**
 * @param {string} color
 * @param {string} label
 * @returns {HTMLElement}
 */
export function legendItem(color, label) {
  return element("li", "", swatch(color), label);
}

/**
 * Clears a canvas, and sizes it for the screen's density.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 * @returns {CanvasRenderingContext2D}
 */
export function freshPen(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
  pen.textBaseline = "middle";
  // Without ligatures, which would turn the x of an address into a times sign.
  pen.textRendering = "optimizeSpeed";
  return pen;
}

/**
 * @param {string} name
 * @returns {string}
 */
export function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
