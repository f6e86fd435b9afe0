"""Who sees what on the Data page."""

import pytest
from image_sets import as_files, pictures, write
from page_visits import press, visit

from rda_core.data import uploads
from rda_core.ui.classroom import access


@pytest.fixture
def secret(home, tmp_path):
    archive = write(tmp_path / "a.zip", as_files(pictures(classes=("secret-a", "secret-b"))))
    return uploads.save_file("secret.zip", archive.read_bytes())


def shown(app):
    return " ".join(str(element.proto) for element in app.main if getattr(element, "proto", None) is not None)


def test_the_teacher_sees_an_upload_and_can_delete_it(secret):
    app = visit("data", source=str(secret))
    assert "secret-a" in shown(app) and "only the source has" in app.error[0].value
    app.button(key="data-source-delete").click().run()
    assert uploads.stored() and "secret.zip" in app.text[0].value
    press(app, "Delete this upload")
    assert not app.exception and not uploads.stored() and "secret" not in shown(app)


def test_a_set_that_is_not_here_waits_to_be_asked_for(home):
    app = visit("data", target="stl10")
    assert app.button(key="data-target-get") and not (home / "downloads").exists()


def test_a_student_gets_no_paths_uploads_or_downloads(secret, home, monkeypatch):
    monkeypatch.setattr(access, "_viewer", lambda: "a student")
    app = visit("data", source=str(secret), target="stl10")
    assert [box.value for box in app.selectbox] == ["mnist-5k", "uci-digits", "auto"]
    assert not (app.text_input or app.button or app.get("file_uploader") or app.get("button_group"))
    assert "secret" not in shown(app) and "RDA" not in shown(app) and "MNIST" in shown(app)
