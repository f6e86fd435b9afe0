"""Bringing two image sets through the Data page."""

from image_sets import as_files, pictures, write
from playwright.sync_api import expect

MARKUP = "![x](y) &amp; $a$"


def test_uploads_are_shown_matched_and_handed_to_the_form(serve, page, home, tmp_path):
    files = as_files(pictures(0, classes=("auto", MARKUP, "frog"))) | {"frog/bad.png": b"?"}
    source = write(tmp_path / "shop.zip", files)
    target = write(tmp_path / "street", as_files(pictures(1, classes=("car", MARKUP))))
    page.goto(f"{serve(home)}/data")
    expect(page.get_by_text("5,000 images in 10 classes. They look like grey symbols.")).to_be_visible()

    page.get_by_role("radiogroup", name="Where the source is").get_by_text("Upload a file").click()
    page.locator("input[type=file]").set_input_files(source)
    expect(page.get_by_text("12 images in 3 classes.")).to_be_visible()
    expect(page.get_by_text("Skipped frog/bad.png (corrupt).")).to_be_visible()
    page.get_by_role("radiogroup", name="Where the target is").get_by_text("Upload a folder").click()
    page.locator("input[type=file][webkitdirectory]").set_input_files(target)
    expect(page.get_by_text("8 images in 2 classes.")).to_be_visible()
    expect(page.get_by_text("only the source has auto, frog; only the target has car")).to_be_visible()
    expect(page.locator("figcaption").first).to_have_text(MARKUP)

    page.get_by_label("Rename classes", exact=True).fill("auto=car")
    page.keyboard.press("Enter")
    expect(page.get_by_text("only the source has frog;")).to_be_visible()
    page.get_by_text("Keep the shared classes only", exact=True).click()
    expect(
        page.get_by_text("2 classes, at 28×28 pixels, treated as coloured symbols (kind colour). Source images: 8.")
    ).to_be_visible()
    page.get_by_text("Audit the source as it is").click()
    expect(page.get_by_text("Source: shop.zip")).to_be_visible()
    expect(page.get_by_text("The one block gets about 4 source images per class.")).to_be_visible()
