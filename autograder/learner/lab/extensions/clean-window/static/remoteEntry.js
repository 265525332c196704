// A check rewrites the course map, but JupyterLab reads an open file only once.
// This reads the map again, while it is in view, whenever its file has changed.
(() => {
  const MAP_PAGE = "course-map.md";

  async function refresh(app) {
    for (const { context, isVisible } of app.shell.widgets("main")) {
      if (isVisible && context?.path === MAP_PAGE && context.isReady && !context.model.dirty) {
        const file = await app.serviceManager.contents.get(MAP_PAGE, { content: false });
        if (file.last_modified !== context.contentsModel.last_modified) await context.revert();
      }
    }
  }

  const plugin = {
    id: "clean-window:map",
    autoStart: true,
    activate(app) {
      const look = () => refresh(app).catch(console.debug); // The server may have stopped.
      app.shell.currentChanged?.connect(look);
      setInterval(look, 2000);
    },
  };

  // JupyterLab loads an extension as a module federation container. One that imports nothing
  // needs no build: https://webpack.js.org/concepts/module-federation/#dynamic-remote-containers
  (window._JUPYTERLAB ??= {})["clean-window"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
