// The keys and the focus of the whole explorer, the form included.

/** What a JupyterLab user expects to work anywhere: saving, running the cell, and the app's menus. */
const HOST_KEYS = ["Ctrl s", "Ctrl Shift s", "Shift enter", "Ctrl enter", "Ctrl Shift c", "Ctrl b"];
/** @type {Record<string, string>} */
const HISTORY_KEYS = { "Ctrl z": "undo", "Ctrl Shift z": "redo", "Ctrl y": "redo" };

const NATIVE_VALUE = /** @type {PropertyDescriptor} */ (
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value")
);

/** @param {KeyboardEvent} event */
function chordOf({ ctrlKey, metaKey, altKey, shiftKey, key = "" }) {
  const held = [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift"];
  return [...held.filter(Boolean), key.toLowerCase()].join(" ");
}

/** @param {EventTarget | null} target @returns {target is HTMLInputElement} */
const isTextBox = (target) => target instanceof HTMLInputElement && target.type === "text";

/** A box from its first keystroke until Enter, Escape or leaving it. */
class Typing {
  /** @param {HTMLInputElement} box */
  constructor(box) {
    this.box = box;
    this.pythonText = this.firstText = box.value;
    // A late answer to an earlier edit must not replace what is being typed. It waits here.
    Object.defineProperty(box, "value", {
      configurable: true,
      get: NATIVE_VALUE.get,
      set: (text) => (this.pythonText = text),
    });
  }

  get isUnchanged() {
    return this.box.value === this.firstText;
  }

  /** @param {boolean} keep Whether the typed text stays. */
  end(keep) {
    Reflect.deleteProperty(this.box, "value");
    if (!keep) this.box.value = this.pythonText;
  }
}

export class Keyboard {
  #root;
  #kernel;
  /** @type {Typing | null} */
  #typing = null;
  /** @type {HTMLElement | null} */
  #focused = null;
  /** @type {Event | null} */
  #forHost = null;
  #changes = new MutationObserver(() => this.#keepFocus());

  /** @param {HTMLElement} root @param {import("./dom.js").Kernel} kernel */
  constructor(root, kernel) {
    this.#root = root;
    this.#kernel = kernel;
    root.tabIndex = -1; // Or a click on a blank spot would give the focus to the notebook's cell.
    // Some widgets keep their keys to themselves, so ours are taken on the way down.
    root.addEventListener("keydown", (event) => this.#press(event), true);
    root.addEventListener("keydown", (event) => event === this.#forHost || event.stopPropagation());
    root.addEventListener("beforeinput", ({ target }) => {
      if (isTextBox(target)) this.#typing ??= new Typing(target);
    });
    root.addEventListener("change", () => this.#endTyping(true), true);
    // Text that is typed again as it was brings no change event.
    root.addEventListener(
      "keyup",
      ({ key }) => key === "Enter" && this.#typing?.isUnchanged && this.#endTyping(false),
    );
    root.addEventListener("focusin", ({ target }) => {
      this.#focused = /** @type {HTMLElement} */ (target);
      // Notebook 7 sees a key before we do. Its bindings on `:focus` heed no mark on an ancestor.
      this.#focused.dataset.lmSuppressShortcuts = "true";
    });
    root.addEventListener("focusout", () => document.hasFocus() && this.#endTyping(false));
    this.#changes.observe(root, { subtree: true, childList: true, attributeFilter: ["hidden"] });
    document.addEventListener("pointerdown", this.#leave, true);
    document.addEventListener("focusin", this.#leave, true);
  }

  dispose() {
    this.#changes.disconnect();
    document.removeEventListener("pointerdown", this.#leave, true);
    document.removeEventListener("focusin", this.#leave, true);
  }

  /** @param {Event} event */
  #leave = ({ target }) => {
    if (!this.#root.contains(/** @type {Node} */ (target))) this.#focused = null;
  };

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event === this.#forHost) return;
    const chord = chordOf(event);
    const { target } = event;
    const hasOwnUndo =
      this.#typing || (target instanceof HTMLInputElement && target.type === "search");
    if (chord === "escape" && this.#typing) {
      this.#endTyping(false);
      event.preventDefault(); // It is spent, and so does not also leave the full window.
    }
    if (HOST_KEYS.includes(chord)) this.#passToHost(event);
    else if (chord in HISTORY_KEYS && !hasOwnUndo) this.#kernel.send(HISTORY_KEYS[chord]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** As if pressed on the explorer's frame. Leaving a box commits it. @param {KeyboardEvent} event */
  #passToHost(event) {
    const focused = this.#focused;
    this.#root.focus({ preventScroll: true });
    delete this.#root.dataset.lmSuppressShortcuts;
    this.#root.dispatchEvent((this.#forHost = new KeyboardEvent(event.type, event)));
    this.#root.dataset.lmSuppressShortcuts = "true";
    if (document.activeElement === this.#root) focused?.focus({ preventScroll: true });
  }

  /** @param {boolean} keep */
  #endTyping(keep) {
    this.#typing?.end(keep);
    this.#typing = null;
  }

  /** When the focused element goes, the focus would fall to the page, and Ctrl + Z with it. */
  #keepFocus() {
    const lost = this.#focused;
    if (!lost || (lost.isConnected && !lost.closest("[hidden]"))) return;
    this.#endTyping(true);
    if ([lost, document.body].includes(/** @type {HTMLElement} */ (document.activeElement)))
      this.#root.focus({ preventScroll: true });
  }
}
