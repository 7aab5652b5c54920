"""A stand-in for GitHub's artifact service, on a free loopback port.

Usage: artifacts.py FOLDER. An artifact is FOLDER/ID/, and FOLDER/ID.json describes it. The server's
address is written to FOLDER/address, and each download is noted in FOLDER/downloads.
"""

import json
import shutil
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

FOLDER = Path(sys.argv[1])
ARTIFACTS = "/repos/owner/project/actions/artifacts"


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes = b"", location: str = "") -> None:
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path.startswith("/storage/"):
            self.download(FOLDER / Path(url.path).name)
        elif self.headers["Authorization"] != "Bearer reader":
            self.answer(403)
        elif url.path == ARTIFACTS:
            name = parse_qs(url.query)["name"][0]
            stored = (json.loads(path.read_text()) for path in FOLDER.glob("*.json"))
            named = [artifact for artifact in stored if artifact["name"] == name]
            self.answer(200, json.dumps({"artifacts": named}).encode())
        elif url.path.startswith(ARTIFACTS) and url.path.endswith("/zip"):
            self.answer(302, location=f"/storage/{Path(url.path).parent.name}")
        else:
            self.answer(404)

    def download(self, artifact: Path) -> None:
        with (FOLDER / "downloads").open("a") as downloads:
            downloads.write(f"{artifact.name} ")
        if artifact.is_dir():
            self.answer(
                200,
                Path(shutil.make_archive(str(artifact), "zip", artifact)).read_bytes(),
            )
        else:
            self.answer(410)


server = HTTPServer(("127.0.0.1", 0), Handler)
(FOLDER / "starting").write_text(f"http://127.0.0.1:{server.server_port}")
(FOLDER / "starting").rename(FOLDER / "address")
server.serve_forever()
