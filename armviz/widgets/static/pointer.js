// A click counts once, and for what was under the pointer when it began.

const DOUBLE_CLICK_TIME = 500;
const DOUBLE_CLICK_REACH = 4;

/** @param {EventTarget | null} target */
const controlAt = (target) =>
  /** @type {Element} */ (target).closest("button, label, [role=option], .noUi-target");

/** @param {HTMLElement} root */
export function guardClicks(root) {
  /** @type {MouseEvent | undefined} */
  let first;
  /** @type {Element | null} */
  let firstControl = null;

  /** The second half of a double click, after the first has closed a menu or moved things. @param {MouseEvent} event */
  const dropStray = (event) => {
    if (!first || controlAt(event.target) === firstControl) return;
    // A pointerdown has no count of clicks, and is what a slider acts on.
    const isSoon = event.timeStamp - first.timeStamp < DOUBLE_CLICK_TIME;
    const isNear = Math.hypot(event.x - first.x, event.y - first.y) < DOUBLE_CLICK_REACH;
    const isSecond = event.type === "pointerdown" ? isSoon && isNear : event.detail > 1;
    if (!isSecond) return;
    event.stopPropagation();
    if (event.type !== "pointerdown") event.preventDefault();
  };
  for (const type of /** @type {const} */ (["pointerdown", "mousedown", "click"]))
    root.addEventListener(type, dropStray, true);

  root.addEventListener(
    "click",
    (event) => {
      if (event.detail !== 1) return;
      [first, firstControl] = [event, controlAt(event.target)];
      const handle = firstControl?.querySelector(".noUi-handle");
      if (handle instanceof HTMLElement) handle.focus({ preventScroll: true });
    },
    true,
  );

  // Pressing leaves a text box, whose edit may move the button away before the release.
  root.addEventListener("pointerdown", ({ target, pointerId }) => {
    const pressed = /** @type {Element} */ (target).closest("button, [type=checkbox], label");
    if (root.querySelector("input[type=text]:focus")) pressed?.setPointerCapture(pointerId);
  });
}
