// Inside a notebook's frame: take on its theme, and pass its shortcuts up to it.

function joinNotebook(frame) {
  // Whichever notebook it is, light text means a dark theme.
  const followTheme = () => {
    const [red, green, blue] = parent
      .getComputedStyle(frame)
      .color.match(/[\d.]+/g)
      .map(Number);
    document.documentElement.dataset.theme = red + green + blue > 384 ? "dark" : "light";
  };
  followTheme();
  const observer = new MutationObserver(() => (frame.isConnected ? followTheme() : observer.disconnect()));
  observer.observe(frame.ownerDocument.body, { attributes: true });

  document.addEventListener("keydown", (event) => {
    const isEditing = event.target.matches("input") && /^([acvxyz]|Arrow.*|Backspace)$/i.test(event.key);
    if (!(event.ctrlKey || event.metaKey) || isEditing) return;
    if (!frame.dispatchEvent(new parent.KeyboardEvent("keydown", event))) event.preventDefault();
  });
}

// This is null outside a frame, and in one that may not see its parent.
if (window.frameElement) joinNotebook(window.frameElement);
