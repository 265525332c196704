// Shows the marker's notes, from the notebook's metadata. It does nothing outside the formgrader.
if (window.submission_id) {
  const warn = (text) => {
    $("#marker-warning").remove();
    const list = `${base_url}/gradebook/${assignment_id}/${notebook_id}`;
    $('<div id="marker-warning" class="alert alert-danger" role="alert">')
      .css({ position: "fixed", top: 60, left: "10%", right: "10%", zIndex: 2000 })
      .append($("<b>").text(text), " ", $("<a>", { href: list, text: "Back to the submissions" }))
      .appendTo("body");
  };
  $(document).ajaxError((event, request, { type }) => {
    if (type !== "PUT") return;
    warn(
      request.status === 404
        ? "Not saved: this page shows work that the student has since replaced."
        : "Not saved: the server or the gradebook did not answer. Reload this page and try again."
    );
  });
  $(document).ajaxStop(() =>
    $(".comment[placeholder*=Markdown]").attr("placeholder", "The student reads this as you type it")
  );

  $(async () => {
    const response = await fetch(`${notebook_id}.ipynb`, { cache: "no-store" });
    const notes = (await response.json()).metadata.marker_notes;
    $("#notebook-container").prepend(notes.top);
    for (const [name, html] of Object.entries(notes.beside)) {
      const field = document.getElementById(name) ?? document.getElementById(`${name}-comment`);
      const body = $(field).closest(".nbgrader_cell").children(".panel-body");
      body.wrapInner('<div style="flex: 1; min-width: 0">').css({ display: "flex", gap: 16 });
      body.append(html);
    }
  });
}
