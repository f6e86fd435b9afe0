"""Who sees what on the Data page."""

import pytest
from image_sets import as_files, pictures, write
from page_visits import press, visit, words

from rda_core.data import uploads
from rda_core.errors import LabError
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


def test_a_message_names_the_pages_controls_and_they_end_with_their_pair(secret):
    app = visit("data", source=str(secret))
    assert "class_sets" not in words(app) and "choose “Ignore the target's labels”" in words(app)
    app.radio[0].set_value("unlabelled").run()
    assert not app.error and "no accuracy will be shown" in words(app)
    app.selectbox[1].set_value("mnist-5k").run()
    assert app.radio[0].value == "equal" and app.error


def test_the_kind_is_shown_and_can_be_changed(home):
    app = visit("data")
    assert "treated as grey symbols" in " ".join(each.value for each in app.markdown)
    app.selectbox(key="linked-kind").set_value("photo").run()
    assert "kind=photo" in app.get("page_link")[0].proto.query_string


@pytest.mark.parametrize("suffix", [".zip", ".npz"])
def test_a_truncated_upload_is_not_kept_and_is_named_as_its_owner_knows_it(secret, suffix):
    with pytest.raises(LabError, match=rf"^cut\{suffix} is damaged"):
        uploads.save_file(f"cut{suffix}", secret.read_bytes()[:900])
    assert uploads.stored() == [secret]


def test_two_spellings_of_a_class_are_never_called_different(home, tmp_path):
    sides = {"source": ("four", "five"), "target": ("Four\u200b", "Five")}
    paths = {
        side: str(write(tmp_path / side, as_files(pictures(len(names[0]), classes=names))))
        for side, names in sides.items()
    }
    app = visit("data", **paths)
    assert (
        not app.error
        and not app.radio
        and "2 classes, at" in " ".join(each.value for each in app.markdown).replace("\\", "")
    )
