// Stepping into a row: the player, with that row and the weights as they are now.

/** Text that Python deflated and wrote in base64. */
function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

/** The player's page, whose original numbers are now these: the weights, and then a row. */
async function playerWith({ html, leaves }, given, rate) {
  const page = new DOMParser().parseFromString(await inflate(html), "text/html");
  const holder = page.getElementById("walkthrough");
  const stored = JSON.parse(holder.textContent);
  const walkthrough = typeof stored === "string" ? JSON.parse(await inflate(stored)) : stored;
  const numbers = new Numbers(walkthrough);
  numbers.edit([...leaves.map((place, leaf) => [leaf, given[place]]), [walkthrough.rate, rate]]);
  walkthrough.values = numbers.values.map((x) => (Number.isFinite(x) ? x : String(x)));
  holder.textContent = JSON.stringify(walkthrough).replaceAll("<", "\\u003c");
  return `<!DOCTYPE html>${page.documentElement.outerHTML}`;
}

/** Show the player over the page. The promise is kept when the user comes back. */
async function showPlayer(html, caption) {
  const [dialog, frame] = [byId("inside"), element("iframe", { srcdoc: html, title: "Backpropagation walkthrough" })];
  frame.onload = () => {
    const leaveOnEscape = ({ key, target }) => {
      const isPlayers =
        target.matches("input:not([type=range])") ||
        frame.contentDocument.querySelector("dialog[open], aside:not([hidden])");
      if (key === "Escape" && !isPlayers) dialog.close();
    };
    frame.contentWindow.addEventListener("keydown", leaveOnEscape, true);
    frame.focus();
  };
  byId("where").textContent = caption;
  byId("leave").onclick = () => dialog.close();
  dialog.showModal();
  dialog.append(frame);
  // The browser's Back button must come back to the run, and not leave the page and lose it.
  if (HAS_URL) history.pushState("inside", "");
  onpopstate = () => dialog.close();
  await new Promise((done) => (dialog.onclose = done));
  frame.remove();
  window.focus(); // Or the next keys would go to a notebook, where some of them delete cells.
  if (HAS_URL && history.state === "inside") history.back();
}
