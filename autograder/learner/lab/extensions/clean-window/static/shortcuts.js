// A widget's text box keeps every key from JupyterLab, so Ctrl+S there would save the web page.
export function saveFromWidgets(app) {
  const onKey = (event) => {
    const isSave = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s";
    if (isSave && event.target.matches(".jupyter-widgets input")) {
      app.commands.processKeydownEvent(event);
    }
  };
  document.addEventListener("keydown", onKey, { capture: true });
}
