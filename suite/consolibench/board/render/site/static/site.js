// What every page does. boards.js has what only boards do.

const overflows = (region) => region.scrollWidth > region.clientWidth;

function newButton(text, onClick) {
  const button = document.createElement("button");
  Object.assign(button, { type: "button", className: "action", textContent: text });
  button.addEventListener("click", () => onClick(button));
  return button;
}

// A table that is wider than the screen says so.
for (const region of document.querySelectorAll(".scroll")) {
  const observer = new ResizeObserver(() => region.classList.toggle("overflows", overflows(region)));
  observer.observe(region);
  observer.observe(region.querySelector("table"));
}

// A command or an example can be copied, where the browser allows that.
for (const code of navigator.clipboard ? document.querySelectorAll("pre:not(.source) > code") : []) {
  const copy = newButton("Copy", async (button) => {
    await navigator.clipboard.writeText(code.innerText.trimEnd());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  code.parentElement.classList.add("copyable");
  code.after(copy);
}

// A picture that had to shrink can be enlarged, and then scrolls sideways.
for (const image of document.querySelectorAll("main img")) {
  const frame = Object.assign(document.createElement("span"), { className: "picture" });
  const enlarge = newButton("Enlarge", (button) => {
    button.textContent = frame.classList.toggle("enlarged") ? "Fit to the page" : "Enlarge";
  });
  image.replaceWith(frame, enlarge);
  frame.append(image);
  image.addEventListener("click", () => enlarge.hidden || enlarge.click());
  const fits = () => (image.getAttribute("width") ?? image.naturalWidth) <= frame.clientWidth;
  const offer = () => (enlarge.hidden = fits());
  new ResizeObserver(offer).observe(frame);
  image.addEventListener("load", offer);
}

// A link to something that is folded away opens it.
function openTarget() {
  const target = document.querySelector(":target");
  const folded = target?.closest("details:not([open])");
  if (folded) {
    folded.open = true;
    target.scrollIntoView();
  }
}
addEventListener("hashchange", openTarget);
addEventListener("load", openTarget);
