// A click must do what was read. While a page changes, what the pointer rests on keeps its place and its meaning.
"use strict";

const ITEMS = ".hold, .incident, .instance, .heading, tr, li[data-key], .gone";
const CONTROLS = "[data-action] button, summary.button";
const ATTENTION_MS = 120_000; // a pointer that has lain still for longer has been left there
const DOUBLE_CLICK_MS = 700;
const JITTER_PX = 4;

const pointer = {
  x: -1,
  y: -1,
  activeAt: 0,
  item: null, // under the pointer, during a change
  tops: new Map(), // of the control and all that holds it, before the change
  anchors: [], // the first of these that outlives the change stays where it was
  newcomer: null, // a control that came under the pointer by itself

  over(selector) {
    return document.elementFromPoint(this.x, this.y)?.closest(selector) ?? null;
  },

  // An item that is over leaves its room empty until the pointer has left it. Else the next one would take its place.
  keep(node) {
    if (node.matches(".gone")) return;
    const room = Object.assign(document.createElement(node.matches("li, tr") ? node.tagName : "div"), { className: "gone" });
    room.style.height = `${node.getBoundingClientRect().height}px`;
    this.anchors.push([room, this.tops.get(node)]);
    node.replaceWith(room);
  },

  steady(change, byAction) {
    const main = document.getElementById("main");
    const control = this.over(CONTROLS);
    const meaning = control && this.meaning(control);
    const item = Date.now() - this.activeAt < ATTENTION_MS ? this.over(ITEMS) : null;
    this.item = item?.matches(`.gone, :has(${CONTROLS})`) ? item : null;
    this.tops = new Map();
    for (let node = this.item && (control ?? this.item); node; node = node.parentElement) {
      this.tops.set(node, node.getBoundingClientRect().top);
    }
    this.anchors = [control, this.item].filter((node) => this.tops.has(node)).map((node) => [node, this.tops.get(node)]);
    change();
    main.style.paddingTop = main.style.minHeight = "";
    const [anchor, top] = this.anchors.find(([node]) => node.isConnected) ?? [];
    if (anchor) this.moveBack(main, anchor, top);
    this.item = null;
    const now = this.over(CONTROLS);
    if (now && this.meaning(now) !== meaning) this.newcomer = { control: now, at: Date.now(), ownDoing: byAction && now.closest(ITEMS) === item };
  },

  // By scrolling, and where the page is too short for that by making it longer.
  moveBack(main, anchor, top) {
    const shift = () => anchor.getBoundingClientRect().top - top;
    if (shift() > 0) main.style.minHeight = `${scrollY + innerHeight + shift()}px`;
    scrollBy({ top: shift(), behavior: "instant" });
    if (shift() < 0) main.style.paddingTop = `${parseFloat(getComputedStyle(main).paddingTop) - shift()}px`;
  },

  meaning(control) {
    const owner = control.closest(ITEMS)?.dataset.key;
    return [owner, control.form?.dataset.key, control.value, control.textContent].join("\n");
  },

  moved({ clientX, clientY }) {
    if (Math.hypot(clientX - this.x, clientY - this.y) <= JITTER_PX) return;
    Object.assign(this, { x: clientX, y: clientY, activeAt: Date.now() });
    if (this.newcomer && Date.now() - this.newcomer.at > DOUBLE_CLICK_MS) this.newcomer = null;
  },

  // Where a person's own action changed the button of the same item, only a double click is refused.
  refuses(event) {
    const { control, at, ownDoing } = this.newcomer ?? {};
    this.activeAt = Date.now();
    if (!event.detail || !control?.contains(event.target)) return false;
    if (ownDoing) return event.detail > 1;
    if (Date.now() - at > DOUBLE_CLICK_MS) this.newcomer = null;
    return true;
  },
};

for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, (event) => pointer.moved(event), true);
document.documentElement.addEventListener("mouseleave", () => Object.assign(pointer, { x: -1, y: -1 }));
document.addEventListener(
  "click",
  (event) => {
    if (!pointer.refuses(event)) return;
    event.preventDefault();
    event.stopPropagation();
    complain("Not done: that button had just come under the pointer. Read it, and press again.");
  },
  true,
);
