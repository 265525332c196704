from cleanwindow.views.recall_plot import SCORES, recall_plot


def test_the_plot_takes_its_ink_and_background_from_the_theme():
    html = recall_plot()._repr_html_()
    assert '<svg fill="currentColor"' in html
    assert "stroke: currentColor" in html
    assert "#000000" not in html
    assert "#ffffff" not in html


def test_its_text_form_has_every_figure():
    rows = [" ".join(line.split()) for line in repr(recall_plot()).splitlines()]
    assert rows[2:] == [" ".join([model, *map(str, row)]) for model, row in SCORES.items()]
