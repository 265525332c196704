// Runs in the formgrader's page for one submission. `notes` is the HTML of the marker's notes.

// The formgrader's number fields drop a comma or a slash, so that 2,5 is saved as 25.
const NUMBER = /^(\d+\.?\d*|\.\d+)$/;
const { save, animateSaving } = GradeUI.prototype;

GradeUI.prototype.save = function (event) {
  const most = this.model.get("max_score");
  const fields = [this.$score, this.$extra_credit];
  const [score, extra] = fields.map((field) => field.val().trim().replace(",", "."));
  const refuse = (text) => {
    this.$el.find(".refusal").remove();
    const refusal = $('<div class="refusal alert alert-danger" role="alert">').css("margin", 0);
    this.$el.children(".panel-heading").after(refusal.text(`Not saved: ${text}`));
  };
  if (score && !(NUMBER.test(score) && Number(score) <= most)) {
    refuse(`“${this.$score.val()}” is not a number from 0 to ${most}.`);
  } else if (extra && !NUMBER.test(extra)) {
    refuse(`the extra credit “${this.$extra_credit.val()}” is not a number of 0 or more.`);
  } else if (!score && !extra && event.type === "change" && this.model.get("needs_manual_grade")) {
    // The keys for the next submission save the field in use. That must not settle a review.
    this.$el.find(".refusal").remove();
    $(document).trigger("finished_saving");
  } else {
    this.$score.val(score);
    this.$extra_credit.val(extra);
    save.call(this);
  }
};

GradeUI.prototype.animateSaving = function () {
  this.$el.find(".refusal").remove();
  this.render();
  animateSaving.call(this);
};

$(document).ajaxError((_event, request, { type }) => {
  if (type !== "PUT") return;
  const text =
    request.status === 404
      ? "Not saved: this page shows work that the student has since replaced."
      : "Not saved: the server or the gradebook did not answer. Reload this page and try again.";
  const list = `${base_url}/gradebook/${assignment_id}/${notebook_id}`;
  $("#marker-warning").remove();
  $('<div id="marker-warning" class="alert alert-danger" role="alert">')
    .css({ position: "fixed", top: 60, left: "10%", right: "10%", zIndex: 2000 })
    .append($("<b>").text(text), " ", $("<a>", { href: list, text: "Back to the submissions" }))
    .appendTo("body");
});

$(document).ajaxStop(() =>
  $(".comment[placeholder*=Markdown]").attr("placeholder", "The student reads this as you type it"),
);

$(() => {
  $("#notebook-container").prepend(notes);
  $(".score, .extra-credit").attr({ type: "text", inputmode: "decimal", autocomplete: "off" });
  for (const note of $("[data-beside]")) {
    const name = note.dataset.beside;
    const field = document.getElementById(name) ?? document.getElementById(`${name}-comment`);
    const cell = $(field).closest(".nbgrader_cell");
    const body = cell.children(".panel-body");
    body.wrapInner('<div style="flex: 1; min-width: 0">').css({ display: "flex", gap: 16 });
    body.append(note);
    $(note).on("click", ".review button", ({ target }) => {
      cell.find(".score").val($(target).data("score") ?? "");
      cell.find(".extra-credit").val($(target).data("extra") ?? "");
      cell.find(".mark-graded").trigger("click");
    });
  }
});
