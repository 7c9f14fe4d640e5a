"""Where S3 requests go, and what becomes of them on a slow or broken line."""

import socket
import ssl
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from lab.s3 import use_server

import sweepstore.s3
from sweepstore.backend import open_backend
from sweepstore.errors import StoreError

PIECE, PIECES = bytes(range(256)) * 1024, 128  # far more than the kernel's buffers hold


class Handler(BaseHTTPRequestHandler):
    """Each request takes the server's next behaviour, and `whole` when there is none left."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append(self)
        self.close_connection = True
        (self.server.behaviours.pop(0) if self.server.behaviours else whole)(self)

    do_PUT = do_GET

    def begin(self, length, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, *_):
        pass


def whole(request):
    answer(request, 200, b"whole" if request.command == "GET" else b"")


def answer(request, status, reply):
    request.body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
    request.begin(len(reply), status)
    request.wfile.write(reply)


def refusal(status, code):
    def behaviour(request):
        echo = request.headers["Authorization"]
        reply = f"<Error><Code>{code}</Code><Message>{echo}</Message></Error>"
        answer(request, status, reply.encode())

    return behaviour


def cut_short(request):
    request.begin(5)
    request.wfile.write(b"wh")


def silent(request):
    request.server.closing.wait()


def silent_half_way(request):
    cut_short(request)
    silent(request)


class Server(ThreadingHTTPServer):
    def __init__(self, authority=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, len(PIECE))
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.behaviours, self.closing = [], [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *authority: stack.enter_context(Server(*authority))


@pytest.fixture
def server(serve, monkeypatch, tmp_path):
    server = serve()
    use_server(monkeypatch, server.url, tmp_path)
    return server


def store(patience=0):
    return open_backend("s3://sweeps/store", patience)


@pytest.mark.parametrize("profile", ["default", "profile lab"])
def test_the_endpoint_and_region_of_a_services_section(
    server, serve, profile, monkeypatch, tmp_path
):
    meant = serve()
    (tmp_path / "aws-config").write_text(
        f"[{profile}]\nendpoint_url = {server.url}\nservices = campus\nregion = north-7\n"
        f"[services campus]\ns3 =\n  endpoint_url = {meant.url}/gateway\n"
    )
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_PROFILE", profile.split()[-1])
    assert store().get("key") == b"whole"
    assert not server.requests
    assert meant.requests[0].path == "/gateway/sweeps/store/key"
    assert "/north-7/s3/" in meant.requests[0].headers["Authorization"]


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_the_endpoint_and_region_of_the_environment(server, serve, variable, monkeypatch):
    meant = serve()
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", meant.url)
    monkeypatch.setenv(variable, "south-2")
    store().get("key")
    assert not server.requests
    assert "/south-2/s3/" in meant.requests[0].headers["Authorization"]


@pytest.mark.parametrize(
    ("style", "url"),
    [("path", "localhost:{}/sweeps/store/key"), ("virtual", "sweeps.localhost:{}/store/key")],
)
def test_the_addressing_style(server, style, url, monkeypatch, tmp_path):
    (tmp_path / "aws-config").write_text(f"[default]\ns3 =\n  addressing_style = {style}\n")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://localhost:{server.server_port}")
    monkeypatch.setenv("http_proxy", server.url)  # so that no name has to be resolved
    store().get("key")
    assert server.requests[0].path == f"http://{url.format(server.server_port)}"


@pytest.mark.parametrize("place", ["environment", "profile"])
def test_a_private_certificate_authority(serve, place, monkeypatch, tmp_path):
    server = serve(authority := trustme.CA())
    use_server(monkeypatch, server.url, tmp_path)
    with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
        store(patience=float("inf")).get("key")
    assert not server.requests

    authority.cert_pem.write_to_path(bundle := tmp_path / "ca.pem")
    if place == "environment":
        monkeypatch.setenv("AWS_CA_BUNDLE", str(bundle))
    else:
        (tmp_path / "aws-config").write_text(f"[default]\nca_bundle = {bundle}\n")
    store().put("key", b"plain")
    assert server.requests[0].body == b"plain"  # with no checksum trailer


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AWS_PROFILE", "misspelt", "misspelt"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:1", "Invalid endpoint"),
        ("AWS_REGION", "north 7", "north 7"),
        ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_a_mistaken_setting_is_named(server, variable, value, cause, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(StoreError, match=cause):
        store()


def test_a_missing_ca_bundle_is_not_waited_for(serve, monkeypatch, tmp_path):
    use_server(monkeypatch, serve(trustme.CA()).url, tmp_path)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "missing.pem"))
    with pytest.raises(StoreError, match=r"missing\.pem"):
        store(patience=float("inf")).get("key")


@pytest.mark.parametrize("path", ["a//b", "a/./b", "a/../b"])
def test_a_path_that_servers_read_differently_is_refused(server, path):
    with pytest.raises(ValueError, match="empty part"):
        open_backend(f"s3://sweeps/{path}")


def test_failures_that_may_pass_are_tried_again(server):
    server.behaviours = [refusal(503, "SlowDown"), cut_short, refusal(400, "RequestTimeout")]
    assert store(patience=60).get("key") == b"whole"
    assert len(server.requests) == 4


def test_a_refusal_is_final_and_its_echo_is_not_repeated(server):
    server.behaviours = [refusal(403, "AccessDenied")]
    with pytest.raises(StoreError, match=r"^Cannot use the store s3://sweeps/store: AccessDenied$"):
        store(patience=60).get("key")


def test_a_race_is_lost_even_if_the_winner_has_deleted_its_object(server):
    server.behaviours = [refusal(412, "PreconditionFailed"), refusal(404, "NoSuchKey")]
    assert not store().create("key", b"mine")


def test_a_conflict_that_nobody_won_is_tried_again(server):
    server.behaviours = [refusal(409, "ConditionalRequestConflict"), refusal(404, "NoSuchKey")]
    assert store().create("key", b"mine")
    assert server.requests[-1].headers["If-None-Match"] == "*"


@pytest.mark.parametrize(
    "silence", [0.5, pytest.param(sweepstore.s3.SILENCE_SECONDS, marks=pytest.mark.slow)]
)
def test_a_transfer_may_take_longer_than_a_silence(server, silence, monkeypatch):
    def slowly(step):
        for _ in range(PIECES):
            time.sleep(1.3 * silence / PIECES)
            yield step()

    def slow_line(request):
        if request.command == "GET":
            request.begin(len(PIECE) * PIECES)
            list(slowly(lambda: request.wfile.write(PIECE)))
        else:
            request.pieces = set(slowly(lambda: request.rfile.read(len(PIECE))))
            request.begin(0)

    monkeypatch.setattr(sweepstore.s3, "SILENCE_SECONDS", silence)
    server.behaviours = [slow_line] * 4  # also for the second tries
    store().put("key", PIECE * PIECES)
    assert server.requests[-1].pieces == {PIECE}
    assert store().get("key") == PIECE * PIECES


@pytest.mark.parametrize(
    ("death", "upload"), [(silent, False), (silent_half_way, False), (silent, True)]
)
def test_a_dead_connection_is_noticed(server, death, upload, monkeypatch):
    monkeypatch.setattr(sweepstore.s3, "SILENCE_SECONDS", 0.2)
    server.behaviours = [death] * 2
    with pytest.raises(StoreError, match="Cannot use the store"):
        store().put("key", PIECE * PIECES) if upload else store().get("key")
