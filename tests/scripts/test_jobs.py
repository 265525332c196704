import pytest

from cleanwindow.scripts.jobs import job_in


@pytest.mark.parametrize(
    ("brief", "folders"),
    [
        ("Search a/, b/c/ and (d-e/).", ["a/", "b/c/", "d-e/"]),
        ("Do not search vendor/, never vendor/", ["vendor/"]),
        ("Read docs/a.md and/or https://example.org/a/b", ["."]),
    ],
)
def test_a_folder_counts_whatever_is_said_of_it(brief, folders):
    assert job_in(brief).folders == folders
