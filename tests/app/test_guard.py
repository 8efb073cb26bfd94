"""Only the page that was opened at the printed address gets anything, and only the listed images."""

import io
from pathlib import Path

import pytest
from PIL import Image

from fsl.app.serving import listen
from fsl.errors import UserError
from tests.labelling_page import HOST, TOKEN

READS = ["/", "/state", "/static/label.js", "/images/0/large", "/galleries/labelled/10"]
STRANGERS = [
    ("", {}),
    ("?token=", {}),
    ("?token=secre", {}),
    ("?token=s%C3%A9cret", {}),
    (f"?token={TOKEN}", {"Host": "clinic.example:8000"}),
    (f"?token={TOKEN}", {"Host": "127.0.0.1:8001"}),
    (f"?token={TOKEN}", {"Origin": "http://clinic.example"}),
    (f"?token={TOKEN}", {"Origin": "http://127.0.0.1:8001"}),
    (f"?token={TOKEN}", {"Origin": "null"}),
]


def test_a_request_without_the_token_or_from_elsewhere_gets_nothing(start):
    tab = start()
    for path in READS:
        with tab.get(path) as response:
            assert response.status_code == 200
    for query, headers in STRANGERS:
        request = {"base_url": f"http://{HOST}", "headers": headers}
        responses = [tab.client.get(path + query, **request) for path in READS]
        responses.append(tab.client.post(f"/classes{query}", json={"name": "mole"}, **request))
        for response in responses:
            assert response.status_code == 403
            assert response.text.startswith("Open the whole address")
    assert tab.state()["classes"] == []


def test_only_listed_images_are_served(start, photos):
    (photos / "notes.txt").write_text("private")
    Image.new("RGB", (8, 8)).save("outside.png")
    tab = start()
    for path in ("24", "-1", "red_0.png", "notes.txt", "../outside.png", "..%2Foutside.png"):
        assert tab.get(f"/images/{path}/large").status_code == 404
    for path in ("/images/0/notes.txt", "/photos/red_0.png", "/static/../guard.py", "/out/labels.csv"):
        assert tab.get(path).status_code == 404


def test_a_served_image_has_no_tags_and_is_not_cached(start, photos):
    exif = Image.Exif()
    exif[0x010E] = "Surname"
    Image.new("RGB", (700, 600)).save(photos / "a.jpg", exif=exif, comment="Surname")
    before = Path(photos / "a.jpg").read_bytes()
    response = start().get("/images/0/large")
    assert Image.open(io.BytesIO(response.data)).size == (700, 600)
    assert b"Surname" not in response.data
    assert response.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert Path(photos / "a.jpg").read_bytes() == before


def test_it_listens_on_the_loopback_address_and_refuses_a_taken_port():
    with listen(0) as listener:
        address, port = listener.getsockname()
        assert address == "127.0.0.1"
        with pytest.raises(UserError, match="in use"):
            listen(port)
