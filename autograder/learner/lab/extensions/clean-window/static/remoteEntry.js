// JupyterLab loads an extension as a module federation container. One that is written by hand
// needs no build: https://webpack.js.org/concepts/module-federation/#dynamic-remote-containers
(() => {
  const here = document.currentScript.src;

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["clean-window"] = {
    init() {},
    async get() {
      const { keepSavedText } = await import(new URL("saving.js", here));
      const { saveFromWidgets } = await import(new URL("shortcuts.js", here));
      const plugins = [
        { id: "clean-window:saving", autoStart: true, activate: keepSavedText },
        { id: "clean-window:shortcuts", autoStart: true, activate: saveFromWidgets },
      ];
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
